"""`fastlogit predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastlogit as fl
from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.cli.printing import print_json, print_text
from fastlogit.errors import InputError, listing

if TYPE_CHECKING:
    from fastlogit.cli.explaining import Explainer
    from fastlogit.rows.files.source import FileBatch, Files


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=options.EXISTING_FILE)
@options.table_output
@options.columns("--keep", "Columns to copy to the output, such as an identifier.")
@options.threshold
@options.offset
@click.option("--strata", metavar="COL", help="For a model with strata, their column. Default: the fit's.")
@options.unseen
@options.missing("empty", help="What a row with a missing value gets: an error, or an empty score.")
@click.option(
    "--unseen-group",
    type=click.Choice(["error", "nan"]),
    default="error",
    show_default=True,
    help="With fits by group, what a row of a new group gets: an error, or an empty score.",
)
@click.option("--points", is_flag=True, help="Add each row's scorecard points.")
@click.option(
    "--scale", type=float, nargs=3, metavar="POINTS ODDS PDO", help="Of the points. Default: 600 50 20."
)
@click.option(
    "--reasons",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Add the N columns that raise risk most.",
)
@options.as_json
@options.data
def predict(
    files: "Files",
    model_path: Path,
    output: Path,
    keep: list[str],
    threshold: float | None,
    offset: str | None,
    strata: str | None,
    unseen: str,
    missing: str,
    unseen_group: str,
    points: bool,
    scale: tuple[float, ...] | None,
    reasons: int,
    as_json: bool,
) -> None:
    """Score DATA with a saved MODEL: one output row for each input row, in order.

    The output has `probability` (with three classes or more, `probability_<class>`) and `prediction`.

    \b
    Examples:
      fastlogit predict model.json new.csv --keep id -o scores.csv
      fastlogit predict model.json 'days/*.parquet' --threshold 0.3 -o scores.parquet
    """
    from fastlogit.cli import scoring
    from fastlogit.cli.explaining import Explainer
    from fastlogit.cli.writer import write_tables
    from fastlogit.rows.files.reader import Reader

    options.check_outputs([output], [model_path, *files.paths()])
    model = fl.load(model_path)
    if strata is not None and getattr(model, "strata", None) is None:
        raise click.UsageError("--strata is for a model that was fitted with strata.")
    if not isinstance(model, fl.Model):
        from fastlogit.cli.many import predict_rows

        if points or scale or reasons:
            raise click.UsageError("--points and --reasons need one model, and this file holds many fits.")
        how = {"offset": offset, "unseen": unseen, "unseen_group": unseen_group}
        return _report(predict_rows(model, files, output, keep, threshold, missing, **how), output, as_json)
    if threshold is not None:
        model = model.with_threshold(threshold)
    explainer = Explainer(model, points, scale, reasons)
    if clashes := [name for name in keep if name in _output_names(model) + explainer.names]:
        raise InputError(f"The output has its own {listing(clashes)}. Take that out of keep=.")
    columns = scoring.model_columns(model, offset, unseen)
    reader = Reader(
        scoring.model_files(model, files), columns, verbatim=keep, gapped=model.spec.schema.gapped
    )
    batches = scoring.with_progress(reader(), "Scoring")
    if model.strata is not None:
        from fastlogit.cli.strata import whole_batch

        strata = strata or model.strata.column
        batches = whole_batch(model, files, columns, strata, keep, missing)
    tables = (_scores(model, batch, offset, missing, strata, unseen, explainer) for batch in batches)
    rows = write_tables(tables, output)
    _report(rows, output, as_json, unseen=scoring.count_unseen(columns, unseen))


def _report(rows: int, output: Path, as_json: bool, **facts: Any) -> None:
    if as_json:
        print_json({"rows": rows, "output": str(output)} | facts)
    else:
        print_text(f"Wrote {rows:,} rows to {click.format_filename(output)}.")


def _output_names(model: "fl.Model") -> list[str]:
    if len(model.classes) == 2:
        return ["probability", "prediction"]
    return [*(f"probability_{label}" for label in model.classes), "prediction"]


def _scores(
    model: "fl.Model",
    batch: "FileBatch",
    offset: str | None,
    missing: str,
    strata: str | None,
    unseen: str,
    explainer: "Explainer",
) -> Any:
    import numpy as np
    import pyarrow as pa

    from fastlogit.cli import scoring
    from fastlogit.inputs.arrays import as_arrow

    remedy = scoring.EMPTY_SCORES if missing == "error" else None
    incomplete = scoring.incomplete_rows(batch, remedy)
    complete = scoring.only(batch, None if incomplete is None else ~incomplete)
    if strata is None:
        p = scoring.probability(model, complete, offset, unseen)
    else:
        p = model.probability(complete.frame(), offset=offset, strata=strata)
    classes = sorted(model.classes.tolist(), key=lambda label: label == model.pos_label)
    chosen = (p >= model.threshold).view(np.uint8) if p.ndim == 1 else p.argmax(axis=1)
    if strata is not None:
        chosen = (model.predict(complete.frame(), offset=offset, strata=strata) == classes[1]).view(np.uint8)
    columns = [*map(as_arrow, np.atleast_2d(p.T)), as_arrow(classes).take(as_arrow(chosen))]
    columns += explainer.columns(complete)
    if incomplete is not None:
        places = pa.array(np.cumsum(~incomplete) - 1, mask=incomplete)
        columns = [column.take(places) for column in columns]
    names = [*batch.kept, *_output_names(model), *explainer.names]
    return pa.Table.from_arrays([*batch.kept.values(), *columns], names)
