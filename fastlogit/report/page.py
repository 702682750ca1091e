"""A report as text, or as HTML with its charts inline: one file, with no script and nothing to fetch."""

import os
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

from fastlogit.output import replacing
from fastlogit.report.charts import Chart, Dots
from fastlogit.report.svg import draw
from fastlogit.table import Table

_MAX_ROWS = 1000
_PAGE_ROWS = 20  # a longer table may break across printed pages

_STYLE = """
.fastlogit { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
  max-width: 1200px; margin: 0 auto; padding: 24px min(24px, 4%); overflow-wrap: anywhere }
.fastlogit h1 { font-size: 26px; margin: 0 0 6px }
.fastlogit h2, .fastlogit h3 { font-size: 16px; margin: 0 0 8px; break-after: avoid }
.fastlogit h2.chapter { font-size: 21px; margin-top: 44px; padding-top: 12px; border-top: 2px solid #1c2330 }
.fastlogit nav { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-top: 12px }
.fastlogit a { color: #0072b2 }
.fastlogit p { margin: 4px 0; color: #465062 }
.fastlogit .remark { background: #fff6e5; border-left: 4px solid #e69f00; padding: 8px 12px; margin: 10px 0 }
.fastlogit .charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr));
  gap: 28px; margin-top: 20px }
.fastlogit .tables { display: flex; flex-wrap: wrap; gap: 28px 48px; margin-top: 20px }
.fastlogit section { max-width: 100%; overflow-x: auto }
.fastlogit table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
.fastlogit th, .fastlogit td { padding: 3px 10px; border-bottom: 1px solid #e4e7ec; white-space: nowrap }
.fastlogit th { color: #465062; font-weight: 600; border-bottom-color: #8a8f98 }
.fastlogit svg { width: 100%; display: block; font-size: 12px; fill: #465062 }
.fastlogit .legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 16px; font-size: 13px }
.fastlogit .legend i { display: inline-block; width: 18px; margin-right: 6px; vertical-align: middle }
.fastlogit td[style*=left] { white-space: normal; overflow-wrap: break-word; max-width: 44em }
.fastlogit .tables section { min-width: min(170px, 100%) }
@media (max-width: 600px) {
  .fastlogit th, .fastlogit td { padding: 3px 6px }
  .fastlogit td[style*=left] { overflow-wrap: normal }
  .fastlogit .tables { gap: 24px 16px }
  .fastlogit .tables section { min-width: 0 }
}
@media print {
  .fastlogit { font-size: 12px; padding: 0; print-color-adjust: exact }
  .fastlogit nav { display: none }
  .fastlogit .charts { grid-template-columns: repeat(3, 1fr); gap: 12px }
  .fastlogit .tables { display: block }
  .fastlogit .tables section { display: inline-block; vertical-align: top; margin: 0 24px 16px 0 }
  .fastlogit .tables section.long { display: block; break-inside: auto }
  .fastlogit section, .fastlogit tr { overflow: visible; break-inside: avoid }
  .fastlogit section h2, .fastlogit h3 { font-size: 12px }
  .fastlogit h2.chapter { margin-top: 24px }
  .fastlogit p { break-after: avoid }
  .fastlogit table, .fastlogit .legend { font-size: 10px }
  .fastlogit th, .fastlogit td { padding: 2px 5px }
  .fastlogit th { white-space: normal; overflow-wrap: normal }
}
"""


class Contents(NamedTuple):
    """A report or one of its chapters, ready for print or for a page. Its main table may have no title."""

    lead: list[str]
    remarks: list[str]
    tables: dict[str, Table]
    charts: Sequence[Chart | Dots]


def as_text(contents: Contents) -> str:
    tables = [
        f"{name}\n{table}" if name else table.to_text(_MAX_ROWS) for name, table in contents.tables.items()
    ]
    return "\n\n".join(["\n".join(contents.lead + contents.remarks), *tables])


def write_page(
    path: str | os.PathLike[str],
    title: str,
    contents: Contents,
    chapters: Mapping[str, Contents] | None = None,
) -> None:
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title></head>\n"
        f'<body style="margin:0">{fragment(title, contents, chapters)}</body></html>\n'
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", "backslashreplace")


def fragment(title: str, contents: Contents, chapters: Mapping[str, Contents] | None = None) -> str:
    links, rest = [], []
    for number, (name, chapter) in enumerate((chapters or {}).items(), 1):
        links.append(f'<a href="#chapter-{number}">{escape(name)}</a>')
        rest.append(
            f'<h2 class="chapter" id="chapter-{number}">{escape(name)}</h2>{_body(chapter, "h3", True)}'
        )
    index = f"<nav>{''.join(links)}</nav>" * (len(links) > 1)
    return (
        f'<style>{_STYLE}</style><div class="fastlogit"><h1>{escape(title)}</h1>'
        f"{_body(contents, 'h2', chapters is not None)}{index}{''.join(rest)}</div>"
    )


def _table(table: Table) -> str:
    """With a dash for each number that has no value."""
    html = table.take(slice(_MAX_ROWS)).to_html(_MAX_ROWS).replace('right">nan<', 'right">&ndash;<')
    return html + f"<p>The first {_MAX_ROWS:,} of {len(table):,} rows.</p>" * (len(table) > _MAX_ROWS)


def _body(contents: Contents, heading: str, tables_first: bool) -> str:
    def section(title: str, body: str, long: bool = False) -> str:
        opening = '<section class="long">' if long else "<section>"
        return opening + f"<{heading}>{escape(title)}</{heading}>" * bool(title) + f"{body}</section>\n"

    lead = "".join(f"<p>{escape(text)}</p>" for text in contents.lead)
    remarks = "".join(f'<p class="remark">{escape(text)}</p>' for text in contents.remarks)
    blocks = {
        "charts": [section(chart.title, draw(chart)) for chart in contents.charts],
        "tables": [section(k, _table(own), len(own) > _PAGE_ROWS) for k, own in contents.tables.items()],
    }
    shown = [
        f'<div class="{kind}">{"".join(sections)}</div>' for kind, sections in blocks.items() if sections
    ]
    return lead + remarks + "".join(shown[::-1] if tables_first else shown)
