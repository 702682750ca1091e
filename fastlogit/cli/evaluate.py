"""`fastlogit evaluate`."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import fastlogit as fl
from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.cli.printing import print_json, print_text
from fastlogit.errors import FastlogitWarning, InputError, listing

if TYPE_CHECKING:
    from fastlogit.rows.files.source import FileBatch, Files


@click.command(cls=Command)
@options.target
@click.option(
    "--model", "model_path", type=options.EXISTING_FILE, help="A saved model, to score the rows with."
)
@click.option("--score", metavar="COL", help="A column of probabilities or other scores, from any model.")
@click.option("--higher-is-safer", is_flag=True, help="The scores are points: the more, the less risk.")
@options.by
@options.grades
@options.pos_label
@options.weight
@options.weight_kind
@options.threshold
@options.offset
@options.unseen
@options.missing("drop", help="What to do about a row with a missing value.")
@options.html
@options.as_json
@options.data
def evaluate(
    files: "Files",
    target: str,
    model_path: Path | None,
    score: str | None,
    higher_is_safer: bool,
    by: str | None,
    grades: list[float] | None,
    pos_label: str | None,
    weight: str | None,
    weight_kind: Literal["auto", "counts", "sampling"],
    threshold: float | None,
    offset: str | None,
    unseen: str,
    missing: str,
    html: Path | None,
    as_json: bool,
) -> None:
    """Measure AUROC, log loss, calibration and the confusion matrix on DATA.

    \b
    Examples:
      fastlogit evaluate test.csv --target default --model model.json
      fastlogit evaluate scores.parquet --target y --score p --html report.html
    """
    if (model_path is None) == (score is None):
        raise click.UsageError("Give either --model or --score.")
    if higher_is_safer and score is None:
        raise click.UsageError("--higher-is-safer is for a column of points. Name it with --score.")
    from fastlogit.cli import scoring
    from fastlogit.inputs.arrays import as_vector
    from fastlogit.loading import load_model
    from fastlogit.rows.files.columns import Groups, KnownLevels, Numbers, Target
    from fastlogit.rows.files.reader import Reader
    from fastlogit.rows.files.source import rereading

    options.check_outputs([html], [model_path, *files.paths()])
    model = None if model_path is None else load_model(model_path)
    if model is None:
        columns: dict[str, Numbers] = {str(score): Numbers(shares=True), target: Target()}
    else:
        model = model if threshold is None else model.with_threshold(threshold)
        files, columns = scoring.model_files(model, files), scoring.model_columns(model, offset, unseen)
        columns[target] = KnownLevels(model.classes.tolist(), partial(_refuse_label, model))
    if weight is not None:
        columns.setdefault(weight, Numbers())

    gapped = model.spec.schema.gapped - {target, weight} if model else frozenset()
    if by is not None and by not in columns:
        columns[by], gapped = Groups(), gapped | {by}

    def score_of(batch: "FileBatch") -> Any:
        return (
            scoring.probability(model, batch, offset, unseen)
            if model
            else as_vector(batch.table[score], str(score))
        )

    def read() -> tuple[scoring.Outcomes, int]:
        outcomes, rows = scoring.Outcomes(target, weight, score_of, by), 0
        for column in columns.values():
            if isinstance(column, KnownLevels):
                column.unseen_rows = 0  # the files may be read again
        for batch in scoring.with_progress(Reader(files, columns, gapped=gapped)(), "Scoring"):
            outcomes.add(scoring.only(batch, scoring.complete_rows(batch, missing, weight)))
            rows += len(batch.table)
        return outcomes, rows

    outcomes, rows = rereading(read)
    labels, scores, weights = outcomes.joined
    scoring.count_unseen(columns, unseen)
    if left_out := rows - len(scores):
        warnings.warn(f"Rows left out for missing values: {left_out:,}.", FastlogitWarning, stacklevel=1)

    positive = scoring.read_label(pos_label, labels)
    if model is not None and positive not in (None, model.pos_label):
        raise InputError(f"The model's positive class is {model.pos_label!r}. Leave out pos_label=.")
    arguments = {"pos_label": positive} if model is None else scoring.metric_arguments(model)
    if threshold is not None:
        arguments["threshold"] = threshold
    arguments |= {"by": outcomes.segments, "grades": grades, "higher_is_safer": higher_is_safer}
    report = fl.evaluate(labels, scores, sample_weight=weights, weight_kind=weight_kind, **arguments)
    if html:
        report.to_html(html)
    if as_json:
        print_json(report.to_dict())
    else:
        print_text(report)


def _refuse_label(model: "fl.Model", label: Any) -> None:
    known = listing(model.classes.tolist())
    raise ValueError(
        f"the model knows {known}, but not {label!r}. The labels must be those it was fitted on."
    )
