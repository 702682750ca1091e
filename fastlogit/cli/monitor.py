"""`fastlogit monitor`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fastlogit.cli import options
from fastlogit.cli.command import DRIFT, Command
from fastlogit.cli.printing import print_json, print_text, records

if TYPE_CHECKING:
    from fastlogit.rows.files.source import Files


@click.command(cls=Command)
@click.option(
    "--reference", required=True, metavar="DATA", help="The rows to compare with, such as the fit's."
)
@click.option(
    "--model", "model_path", type=options.EXISTING_FILE, help="Watch this model's score and columns."
)
@options.columns("--exclude", "Without a model: columns to leave out, such as an identifier.")
@options.columns("--categorical", "Without a model: columns of codes. Text always is.")
@click.option(
    "--limit",
    type=float,
    default=0.25,
    metavar="PSI",
    show_default=True,
    help="Exit with 4 above this index.",
)
@click.option("--target", metavar="COL", help="DATA's outcomes, to measure the model's performance too.")
@options.by
@options.grades
@options.weight
@options.weight_kind
@options.offset
@click.option("--html", type=options.NEW_FILE, help="Write the result as one HTML page, with plots.")
@options.as_json
@options.data
def monitor(
    files: "Files",
    reference: str,
    model_path: Path | None,
    exclude: list[str],
    categorical: list[str],
    limit: float,
    target: str | None,
    by: str | None,
    grades: list[float] | None,
    weight: str | None,
    weight_kind: str,
    offset: str | None,
    html: Path | None,
    as_json: bool,
) -> None:
    """Check DATA for drift from a reference. It needs no labels.

    \b
    Examples:
      fastlogit monitor june.csv --reference loans.csv --model model.json
      fastlogit monitor '2025/*.parquet' --reference loans.csv --model model.json \\
          --target default --by month --html drift.html

    The exit code is 4 if the population stability index of a column or of the score is above the limit.
    """
    if model_path is None and (target or offset):
        raise click.UsageError("--target and --offset need --model.")
    if target is None and (by or grades):
        raise click.UsageError("--by and --grades measure performance, so they need --target.")
    from fastlogit.inputs.options import as_number
    from fastlogit.loading import load_model
    from fastlogit.production.document_samples import drifted, left_out, performance, stability_contents
    from fastlogit.production.stability import compare
    from fastlogit.production.stability_samples import Roles, check_measurable, score_names
    from fastlogit.report.page import as_text, write_page

    as_number(limit, "limit", 0)
    before = replace(files, path=reference)
    options.check_outputs([html], [model_path, *files.paths(), *before.paths()])
    model = None if model_path is None else load_model(model_path)
    roles, report = Roles(weight, offset, target, by), None
    with ExitStack() as cleanup:
        if model and target:
            check_measurable(model, roles)
        shift, rows = compare(before, files, model, roles, cleanup, exclude, categorical)
        if model and target:
            report = performance(model, rows, grades=grades, weight_kind=weight_kind)
    remarks = left_out(shift.new.rows, report) if target else []
    contents = stability_contents(shift, limit, "reference", "new", score_names(model) if model else [])
    contents = contents._replace(remarks=contents.remarks + remarks)
    chapters = {} if report is None else {"Performance": report.contents()}
    if html:
        write_page(html, f"Stability of {files.path} against {reference}", contents, chapters)
    moved = drifted(shift, limit)
    if as_json:
        result = {
            "limit": limit,
            "drifted": moved,
            "reference_rows": shift.reference.rows,
            "rows": shift.new.rows,
            "stability": records(shift.table()),
            "remarks": contents.remarks,
        }
        print_json(result | ({"performance": report} if target else {}))
    else:
        print_text(*map(as_text, [contents, *chapters.values()]))
    if moved:
        click.get_current_context().exit(DRIFT)
