"""Running a model over the batches of files."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.cli.command import on_terminal
from fastlogit.errors import FastlogitWarning, InputError, listing
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.inputs.located import located
from fastlogit.progress import progress_bar
from fastlogit.rows.files import cells, columns
from fastlogit.rows.files.columns import KnownLevels, Numbers, Target
from fastlogit.rows.files.reader import Reader
from fastlogit.rows.files.source import FileBatch, Files
from fastlogit.rows.streams import as_files

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model


EMPTY_SCORES = "give such rows an empty score with missing='empty'"
DROP_ROWS = "leave such rows out with missing='drop'"


def model_files(model: "Model", files: Files) -> Files:
    """What meant missing in the fit does so here."""
    return as_files(files, model.spec.schema.na)


def model_columns(model: "Model", offset: str | None, unseen: str) -> dict[str, Numbers]:
    """The readers of the columns that a model scores, which name the row of an unseen level."""
    readers = columns.model_columns(
        model.spec.schema.known_values, offset or model.offset_column, model.share_columns
    )
    for name in model.levels:
        category = model.spec.schema.categories[name]
        levels = category.known_values
        readers[name] = KnownLevels(levels, partial(_stand_in, levels, bool(category.pooled), unseen))
    for name, levels in model.absorbed.known_values.items() if model.absorbed else ():
        readers.setdefault(name, KnownLevels(levels))  # the model deals with unseen groups
    return readers


def _stand_in(levels: list[Any], pooled: bool, unseen: str, value: Any) -> Any:
    """The known level as which an unseen one is scored. The pooled ones come last."""
    if unseen == "baseline" or (unseen == "other" and pooled):
        return levels[0 if unseen == "baseline" else -1]
    remedy = "with the rare levels by unseen='other'" if pooled else "as the baseline with unseen='baseline'"
    lack = " This column has no pooled level (other)." * (unseen == "other")
    raise ValueError(
        f"the model knows {listing(levels)}, but not {value!r}.{lack} "
        f"Correct it or, if it is a new level, score it {remedy}."
    )


def count_unseen(readers: Mapping[str, Numbers], unseen: str) -> int:
    """Warn of each column's rows with an unseen level, and give their sum."""
    counts = {name: reader.unseen_rows for name, reader in readers.items() if isinstance(reader, KnownLevels)}
    for name, count in counts.items():
        if count:
            level = "its baseline" if unseen == "baseline" else "(other)"
            message = f"Rows with an unseen level of {name!r}, scored as {level}: {count:,}."
            warnings.warn(message, FastlogitWarning, stacklevel=1)
    return sum(counts.values())


def missing_value(remedy: str) -> str:
    return f"the value is missing. Fill it in, or {remedy}."


def probability(model: "Model", batch: FileBatch, offset: str | None, unseen: str = "error") -> Array:
    if model.strata is not None:
        raise InputError("A model with strata scores whole strata. Run predict, and evaluate its output.")
    with located(batch.place()):
        return model.probability(batch.frame(), offset=offset, unseen=unseen)


def with_progress(batches: Iterable[FileBatch], title: str) -> Iterator[FileBatch]:
    with progress_bar(on_terminal(), title, "rows") as advance:
        for batch in batches:
            yield batch
            advance(len(batch.table))


def incomplete_rows(batch: FileBatch, remedy: str | None) -> Array | None:
    """The mask of the rows with a missing value, if there are any. Given a `remedy`, they are an error."""
    incomplete = None
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        floats = pa.types.is_floating(column.type)
        if not column.null_count and (not floats or np.isfinite(pc.sum(column).as_py() or 0)):
            continue
        gaps = pc.is_null(column, nan_is_null=True).to_numpy()
        if floats and (row := pc.index(pc.is_inf(column), True).as_py()) >= 0:
            raise batch.error(row, name, "the value is infinite. Correct the cell, or empty it.")
        if name in batch.gapped:
            continue
        if remedy is not None and gaps.any():
            raise batch.error(int(gaps.argmax()), name, missing_value(remedy))
        incomplete = gaps if incomplete is None else incomplete | gaps
    return incomplete


def complete_rows(batch: FileBatch, missing: str, weight: str | None) -> Array | None:
    """The mask of the rows to use, or None for all. Checked here, while rows still have their numbers."""
    incomplete = incomplete_rows(batch, DROP_ROWS if missing != "drop" else None)
    if weight is not None and (negative := as_vector(batch.table[weight], weight) < 0).any():
        raise batch.error(int(negative.argmax()), weight, "the weight is negative. It must be 0 or more.")
    return None if incomplete is None else ~incomplete


def only(batch: FileBatch, rows: Array | None) -> FileBatch:
    return batch if rows is None else batch._replace(table=batch.table.filter(rows))


class Outcomes:
    """Scores, labels and weights: all that an evaluation keeps of the rows."""

    def __init__(
        self, target: str, weight: str | None, score: Callable[[FileBatch], Array], by: str | None = None
    ) -> None:
        self._target, self._weight, self._score, self._by = target, weight, score, by
        self._segments: list[pa.Table] = []
        self._labels: list[pa.Table] = []
        self._scores: list[Array] = []
        self._weights: list[Array] = []

    def add(self, batch: FileBatch) -> None:
        if not len(batch.table):
            return
        self._labels.append(pa.Table.from_arrays([cells.decoded(batch.table[self._target])], [self._target]))
        self._scores.append(self._score(batch))
        if self._weight is not None:
            self._weights.append(as_vector(batch.table[self._weight], self._weight))
        if self._by is not None:
            self._segments.append(pa.Table.from_arrays([cells.decoded(batch.table[self._by])], [self._by]))

    @property
    def segments(self) -> Any:
        """The column `by`, if there is one."""
        return pa.concat_tables(self._segments, promote_options="permissive")[0] if self._segments else None

    @cached_property
    def joined(self) -> tuple[Any, Array, Array | None]:
        """The labels, scores and weights. The pieces are let go."""
        if not self._scores:
            raise InputError("No rows are left to evaluate.")
        labels = pa.concat_tables(self._labels, promote_options="permissive").column(0)
        weights = np.concatenate(self._weights) if self._weights else None
        scores = np.concatenate(self._scores)
        self._labels, self._scores, self._weights = [], [], []
        return labels, scores, weights


def metric_arguments(model: "Model") -> dict[str, Any]:
    """What tells `evaluate` how to read the model's probabilities."""
    if len(model.classes) > 2:
        return {"classes": model.classes.tolist()}
    return {"pos_label": model.pos_label, "threshold": model.threshold}


def typed_labels(files: Files, target: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with those that name a class in the type of the file's labels."""
    if not (given := [name for name in ("pos_label", "baseline") if options.get(name) is not None]):
        return dict(options)
    labels = Reader(files, {target: Target(shares=True)}).first().table[target]
    return {**options, **{name: read_label(options[name], labels) for name in given}}


def read_label(text: str | None, labels: pa.ChunkedArray) -> Any:
    """A label from the command line, in the type of the file's labels."""
    if text is None:
        return None
    return cells.tidy(text) if cells.is_text(labels.type) else cells.read_value(text)
