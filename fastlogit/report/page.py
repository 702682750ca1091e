"""A report as HTML with its charts as inline SVG: one file, with no script and nothing to fetch."""

import math
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.inputs.arrays import Array
from fastlogit.report.charts import COLOURS, GREY, Chart, Line
from fastlogit.table import Table

_LEFT, _TOP, _WIDTH, _HEIGHT = 62, 10, 320, 270
_MAX_ROWS = 1000

_STYLE = """
.fastlogit { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
  max-width: 1200px; margin: 0 auto; padding: 24px min(24px, 4%); overflow-wrap: anywhere }
.fastlogit h1 { font-size: 26px; margin: 0 0 6px }
.fastlogit h2 { font-size: 16px; margin: 0 0 8px }
.fastlogit p { margin: 4px 0; color: #465062 }
.fastlogit .remark { background: #fff6e5; border-left: 4px solid #e69f00; padding: 8px 12px; margin: 10px 0 }
.fastlogit .charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr));
  gap: 28px; margin-top: 28px }
.fastlogit .tables { display: flex; flex-wrap: wrap; gap: 28px 48px; margin-top: 28px }
.fastlogit section { max-width: 100%; overflow-x: auto }
.fastlogit table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
.fastlogit th, .fastlogit td { padding: 3px 10px; border-bottom: 1px solid #e4e7ec; white-space: nowrap }
.fastlogit th { color: #465062; font-weight: 600; border-bottom-color: #8a8f98 }
.fastlogit svg { width: 100%; display: block; font-size: 12px; fill: #465062 }
.fastlogit .legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 16px; font-size: 13px }
.fastlogit .legend i { display: inline-block; width: 18px; margin-right: 6px; vertical-align: middle }
"""


class Contents(NamedTuple):
    """A report, ready for print or for a page."""

    lead: list[str]
    remarks: list[str]
    tables: dict[str, Table]
    charts: list[Chart]


def document(title: str, contents: Contents) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title></head>\n"
        f'<body style="margin:0">{fragment(title, contents)}</body></html>\n'
    )


def fragment(title: str, contents: Contents) -> str:
    lead = "".join(f"<p>{escape(text)}</p>" for text in contents.lead)
    remarks = "".join(f'<p class="remark">{escape(text)}</p>' for text in contents.remarks)
    tables = [_section(name, table.to_html(_MAX_ROWS)) for name, table in contents.tables.items()]
    charts = "".join(_section(chart.title, _draw(chart)) for chart in contents.charts)
    return (
        f'<style>{_STYLE}</style><div class="fastlogit"><h1>{escape(title)}</h1>{lead}{remarks}'
        f'<div class="charts">{charts}</div><div class="tables">{"".join(tables)}</div></div>'
    )


def _section(title: str, body: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{body}</section>\n"


def _draw(chart: Chart) -> str:
    bottom, parts, legend = _TOP + _HEIGHT, [], []
    for tick in _ticks(*chart.x_range):
        x = _across(tick, chart)
        parts.append(f'<path d="M{x:.1f} {_TOP}V{bottom}" stroke="#e4e7ec"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 17}" text-anchor="middle">{tick:.6g}</text>')
    for tick in _ticks(*chart.y_range):
        y = _down(tick, chart)
        parts.append(f'<path d="M{_LEFT} {y:.1f}h{_WIDTH}" stroke="#e4e7ec"/>')
        parts.append(f'<text x="{_LEFT - 7}" y="{y + 4:.1f}" text-anchor="end">{tick:g}</text>')
    labelled = sum(line.style != "guide" for line in chart.lines) <= len(COLOURS)
    for index, line in enumerate(chart.lines):
        guide = line.style == "guide"
        colour = GREY if guide else COLOURS[index if labelled else 0]
        parts.append(_polyline(line, chart, colour))
        if line.label and (labelled or guide):
            border = f"{'1.5px dashed' if guide else '3px solid'} {colour}"
            legend.append(f'<span><i style="border-top:{border}"></i>{escape(line.label)}</span>')
    return (
        f'<svg viewBox="0 0 {_LEFT + _WIDTH + 18} {bottom + 44}" role="img" '
        f'aria-label="{escape(chart.title)}">'
        f'{"".join(parts)}<g text-anchor="middle" font-size="13">'
        f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 36}">{escape(chart.x_label)}</text>'
        f'<text transform="translate(14 {_TOP + _HEIGHT / 2}) rotate(-90)">{escape(chart.y_label)}</text>'
        f'</g></svg><div class="legend">{"".join(legend)}</div>'
    )


def _across(x: ArrayLike, chart: Chart) -> Array:
    low, high = chart.x_range
    return _LEFT + (np.asarray(x) - low) / (high - low) * _WIDTH


def _down(y: ArrayLike, chart: Chart) -> Array:
    low, high = chart.y_range
    return _TOP + (high - np.asarray(y)) / (high - low) * _HEIGHT


def _polyline(line: Line, chart: Chart, colour: str) -> str:
    xs, ys = _across(line.x, chart), _down(line.y, chart)
    points = np.column_stack([xs, ys]).round(1)
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))].tolist()
    stroke = 'stroke-dasharray="5 4"' if line.style == "guide" else 'stroke-width="2" stroke-linejoin="round"'
    path = " ".join(f"{x:g},{y:g}" for x, y in points)
    dots = [
        f'<circle cx="{x:g}" cy="{y:g}" r="3.5" fill="{colour}"/>'
        for x, y in points
        if line.style == "dotted"
    ]
    if line.bars is not None:
        ends = zip(xs, *(_down(end, chart) for end in line.bars), strict=True)
        bars = "".join(
            f"M{x:.1f} {low:.1f}V{high:.1f}m-3 0h6M{x - 3:.1f} {low:.1f}h6" for x, low, high in ends
        )
        dots.append(f'<path d="{bars}" fill="none" stroke="{colour}"/>')
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {stroke}/>{"".join(dots)}'


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers between the two."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if (high - low) / (unit * size) <= 6)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
