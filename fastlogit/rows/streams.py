"""Data that is not all in memory: files, batches from a callable, and Dask collections."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, comes_from
from fastlogit.inputs.features import as_frame
from fastlogit.progress import progress_bar
from fastlogit.rows.files.runs import applied, runs_of
from fastlogit.rows.files.source import FileBatch, Files, rereading
from fastlogit.rows.parts import Part, Parts, Result
from fastlogit.rows.spill import Spilled


def is_files(X: Any) -> bool:
    """Whether X is a path, a `Files`, or a list of paths."""
    if isinstance(X, list | tuple):
        # A list of words may also be one row of levels, so a file must be there.
        paths = len(X) > 0 and all(isinstance(item, str | os.PathLike) for item in X)
        return paths and any(isinstance(item, os.PathLike) or os.path.isfile(item) for item in X)
    return isinstance(X, str | os.PathLike | Files)


def as_files(X: Any, na: Sequence[str] | None = None) -> Files:
    """`na` adds to the texts that X itself calls missing."""
    files = X if isinstance(X, Files) else Files(X)
    return replace(files, na=[*(files.na or ()), *na]) if na else files


def score_files(
    files: Files,
    known: Mapping[str, list[Any] | None],
    offset: str | None,
    function: Callable[[Any], Array],
    shares: Collection[str] = (),
) -> Array:
    """`function` of each batch of a model's columns, joined."""
    from fastlogit.rows.files.columns import model_columns
    from fastlogit.rows.files.reader import Reader

    runs = runs_of(Reader(files, model_columns(known, offset, shares))())
    return np.concatenate([applied(lambda frame, _: function(frame), run, FileBatch.place) for run in runs])


def open_stream(
    raw: Part,
    features: list[str] | None,
    categorical: list[str],
    progress: bool,
    *,
    exclude: Sequence[str] = (),
    na: Sequence[str] | None = None,
    keys: Sequence[str] = (),
) -> Parts:
    """The parts of `raw`, each a `Part` in memory. Files do not read the columns in `exclude`."""
    if is_files(raw.X):
        from fastlogit.rows.files.reader import training_reader

        reader = training_reader(as_files(raw.X, na), raw, features, categorical, exclude, keys)
        return Batches(raw._replace(X=reader), progress)
    if comes_from(raw.X, "dask"):
        from fastlogit.rows.dask_parts import split

        return split(raw, features)
    return Batches(raw, progress)


class Batches(Parts):
    """What the callable `raw.X` yields: frames, tuples (X, y[, sample_weight]), or batches of a file."""

    def __init__(self, raw: Part, progress: bool) -> None:
        for role, values in raw.row_values().items():
            if not isinstance(values, str | None):
                raise InputError(
                    f"With batches, {role} must be a column name. Or yield tuples (X, y[, sample_weight])."
                )
        self._raw, self._progress = raw, progress

    def gather(self, function: Callable[[Any], Result]) -> Generator[Result, None, None]:
        batches = self._raw.X()
        if not isinstance(batches, Iterable) or hasattr(batches, "shape"):
            raise InputError(f"X() must return an iterator of batches, not a {type(batches).__name__}.")
        with ExitStack() as stack:
            if hasattr(batches, "close"):
                stack.callback(batches.close)
            advance = stack.enter_context(progress_bar(self._progress, "Reading", "rows"))
            rows = yield from self._results(function, batches, advance)
        if not rows:
            raise InputError("X() gave no rows. It must return a fresh iterator of batches at each call.")

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Parts:
        def spill() -> Parts:
            with ExitStack() as attempt:
                kept = Spilled(attempt.enter_context(closing(self.gather(function))), attempt)
                cleanup.enter_context(attempt.pop_all())
                return kept

        return rereading(spill)

    def _results(
        self, function: Callable[[Any], Result], batches: Any, advance: Callable[[int], object]
    ) -> Generator[Result, None, int]:
        """Returns the number of rows."""

        def of_file(frame: Any, first_row: int) -> Result:
            return function(self._raw._replace(X=frame, first_row=first_row))

        rows = 0
        for from_files, some in groupby(batches, lambda batch: isinstance(batch, FileBatch)):
            for piece in runs_of(some) if from_files else some:
                if from_files:
                    result = applied(of_file, piece, lambda batch: str(batch.path))
                    count = sum(len(batch.table) for batch in piece)
                else:
                    result, count = function(part := self._part(piece, rows)), _rows(part.X)
                rows += count
                advance(count)
                yield result
        return rows

    def _part(self, batch: Any, first_row: int) -> Part:
        if not isinstance(batch, tuple):
            return self._raw._replace(X=batch, first_row=first_row)
        if len(batch) not in (2, 3):
            raise InputError(f"A batch must be a frame or (X, y[, sample_weight]), not {len(batch)} items.")
        return self._raw._replace(**dict(zip(Part._fields, batch, strict=False)), first_row=first_row)


def _rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return int(X.shape[0])
    frame = as_frame(X)
    return len(X) if frame is None else frame.rows
