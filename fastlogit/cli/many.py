"""What `fit`, `predict` and `show` do with many fits."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

import fastlogit as fl
from fastlogit.cli import scoring
from fastlogit.cli.command import NO_ESTIMATE, on_terminal
from fastlogit.cli.printing import print_json, print_text, records
from fastlogit.cli.writer import write_tables
from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import as_arrow
from fastlogit.inputs.located import located
from fastlogit.many.scoring import known_values
from fastlogit.model.scoring import as_threshold
from fastlogit.rows.files.columns import model_columns
from fastlogit.rows.files.reader import Reader
from fastlogit.rows.files.source import FileBatch, Files
from fastlogit.training.recipe import formula_in


def arguments_for(files: Files, y: str, given: dict[str, Any]) -> dict[str, Any]:
    """The options that were set, as `fit` takes them. Labels take the type of the file's."""
    options = {name: value for name, value in given.items() if value is not None and value != []}
    target = formula.target if (formula := formula_in(y, files)) else y
    if order := options.pop("order", None):
        options["categorical"] = dict.fromkeys(options.get("categorical", ())) | {target: order}
    options = scoring.typed_labels(files, target, options)
    return options | ({"covariance": None} if "covariance" in given and not given["covariance"] else {})


def fit_groups(
    files: Files, y: str, by: list[str], given: dict[str, Any], output: Path, as_json: bool
) -> None:
    fits = fl.fit_by(files, y, by, progress=on_terminal(), **arguments_for(files, y, given))
    if "ok" not in fits.status:
        click.echo("Error: Every fit failed, so nothing was saved.", err=True)
        click.get_current_context().exit(NO_ESTIMATE)
    fits.save(output)
    show_fits(fits, as_json)


def show_fits(fits: "fl.Fits", as_json: bool) -> None:
    table = fits.coefficients() if fits.model is None else fits.intervals()
    if as_json:
        print_json(
            {"by": fits.by, "labels": fits.names, "status": fits.status, "coefficients": records(table)}
        )
    else:
        counts = ", ".join(f"{count:,} {status}" for status, count in Counter(fits.status.tolist()).items())
        print_text(f"{len(fits):,} fits by {', '.join(fits.by) or fits.kind}: {counts}.", table)


def predict_rows(
    fits: "fl.Fits",
    files: Files,
    output: Path,
    keep: list[str],
    threshold: float | None,
    missing: str,
    **options: Any,
) -> int:
    """Returns the number of rows. `options` are those of `Fits.probability`."""
    if not fits.examples or (fits.kind == "group" and not fits.by):
        lack = (
            "no column that holds the groups: fit them with by= as its name"
            if fits.examples
            else "all failed"
        )
        raise InputError(f"These fits have {lack}.")
    example, names = fits.examples[0], _output_names(fits)
    if clashes := [name for name in keep if name in names]:
        raise InputError(f"The output has its own {listing(clashes)}. Take that out of keep=.")
    if threshold is not None and "prediction" not in names[1:2]:
        raise InputError("A threshold needs fits by group, and two classes.")
    cut = 0.5 if threshold is None else as_threshold(example, threshold)
    columns = model_columns(known_values(fits, list(fits.by)), options["offset"] or example.offset_column)
    gapped = frozenset.intersection(*(model.spec.schema.gapped for model in fits.examples))
    reader = Reader(scoring.model_files(example, files), columns, verbatim=keep, gapped=gapped)
    remedy = scoring.EMPTY_SCORES if missing == "error" else None
    batches = scoring.with_progress(reader(), "Scoring")
    return write_tables((_scores(fits, batch, names, cut, remedy, options) for batch in batches), output)


def _output_names(fits: "fl.Fits") -> list[str]:
    classes = [f"_{label}" for label in fits.classes] or [""]
    if fits.kind == "group":
        return [*(f"probability{label}" for label in classes), "prediction"]
    return [f"probability_{name}{label}" for name in fits.names for label in classes]


def _scores(
    fits: "fl.Fits",
    batch: FileBatch,
    names: list[str],
    cut: float,
    remedy: str | None,
    options: dict[str, Any],
) -> pa.Table:
    """A row whose fit failed gets empty cells."""
    incomplete = scoring.incomplete_rows(batch, remedy)
    complete = np.ones(len(batch.table), bool) if incomplete is None else ~incomplete
    p = np.full((len(complete), len(names) - (fits.kind == "group")), np.nan)
    if complete.any():
        with located(batch.place()):
            rows = scoring.only(batch, None if incomplete is None else complete)
            p[complete] = fits.probability(rows.frame(), **options).reshape(-1, p.shape[1])
    columns = [pa.array(values, mask=np.isnan(values)) for values in p.T]
    if fits.kind == "group":
        example = fits.examples[0]
        classes = list(fits.classes) or sorted(example.labels, key=lambda label: label == example.pos_label)
        chosen = p.argmax(axis=1) if fits.classes else (p[:, 0] >= cut).astype(np.int64)
        columns.append(as_arrow(classes).take(pa.array(chosen, mask=np.isnan(p[:, 0]))))
    return pa.Table.from_arrays([*batch.kept.values(), *columns], [*batch.kept, *names])
