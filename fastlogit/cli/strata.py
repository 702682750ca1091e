"""The commands on strata, which read their files whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastlogit as fl
from fastlogit.cli import scoring
from fastlogit.cli.command import on_terminal
from fastlogit.cli.printing import model_facts, print_json, print_text
from fastlogit.errors import InputError
from fastlogit.rows.files.columns import Groups, Numbers
from fastlogit.rows.files.reader import Reader
from fastlogit.rows.files.source import FileBatch, Files, rereading
from fastlogit.rows.whole import joined
from fastlogit.terms.formula import Formula

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model


def fit_strata(files: Files, y: Formula | str, settings: dict[str, Any], output: Path, as_json: bool) -> None:
    target = y if isinstance(y, str) else y.target
    del settings["order"]  # it goes with --ordinal, which the fit refuses
    model = fl.fit(files, y, progress=on_terminal(), **scoring.typed_labels(files, target, settings))
    model.save(output)
    if as_json:
        print_json(model_facts(model) | {"strata": model.strata and model.strata._asdict()})
    else:
        print_text(model.summary())


def whole_batch(
    model: "Model",
    files: Files,
    columns: dict[str, Numbers],
    strata: str | None,
    keep: list[str],
    missing: str,
) -> Iterator[FileBatch]:
    """All the rows to score, with the strata's column."""
    if strata is None:
        raise InputError("This model gives each row's share of its stratum. Name their column with strata=.")
    columns.setdefault(strata, Groups())
    reader = Reader(
        scoring.model_files(model, files), columns, verbatim=keep, gapped=model.spec.schema.gapped
    )
    batches = rereading(lambda: list(scoring.with_progress(reader(), "Reading")))
    for batch in batches:  # a fault is named while the rows have their numbers
        scoring.incomplete_rows(batch, scoring.EMPTY_SCORES if missing == "error" else None)
    yield joined(batches)
