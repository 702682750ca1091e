"""Dask collections as parts that stay on the workers."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np

from fastlogit.data.arrays import Array, as_array
from fastlogit.data.checks import check_lengths
from fastlogit.data.located import Row, located
from fastlogit.data.partitions import InMemory, Partitions, Raw, Result
from fastlogit.errors import InputError


class DaskParts(Partitions):
    """Each delayed value is one part in an `InMemory`, which Dask does not look into."""

    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        return [result.held[0] for result in dask.compute(*self._apply(function), optimize_graph=False)]

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Partitions:
        kept = list(dask.persist(*self._apply(function)))
        cleanup.callback(kept.clear)  # the workers free a part once nothing refers to it
        return DaskParts(kept)

    def _apply(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = dask.delayed(InMemory(function), traverse=False)  # sent once, not once for each part
        return [dask.delayed(_call)(shared, part, number) for number, part in enumerate(self._parts)]


def _call(function: InMemory, part: InMemory, number: int) -> InMemory:
    with located(f"Partition {number}"):
        return InMemory(function.held[0](part.held[0]))


def split(raw: Raw, features: list[str] | None) -> DaskParts:
    """Cut every argument at the rows where X is cut."""
    X = _whole_rows(raw.X)
    arguments = dict(zip(Raw._fields[1:-1], raw[1:-1], strict=True))
    names = {role: value for role, value in arguments.items() if isinstance(value, str)}
    if _is_frame(X) and features is not None:
        wanted = {*features, *names.values()}
        if wanted <= set(X.columns):
            X = X[[name for name in X.columns if name in wanted]]
    parts = {"X": _parts(X)}
    for role, values in arguments.items():
        if values is not None and role not in names:
            parts[role] = _cut_like(X, values, role)
    assemble = dask.delayed(partial(_assemble, names))
    rows = enumerate(zip(*parts.values(), strict=True))
    return DaskParts([assemble(number, **dict(zip(parts, row, strict=True))) for number, row in rows])


def _assemble(names: dict[str, Any], number: int, **values: Any) -> InMemory:
    return InMemory(Raw(**names, **values, first_row=Row(0, f"partition {number}")))


def map_rows(X: Any, function: Callable[[Any], Array], meta: Array) -> Any:
    import dask.array

    X = _whole_rows(X)
    lengths = [np.nan] * X.npartitions if _is_frame(X) else X.chunks[0]
    shared = dask.delayed(InMemory(function), traverse=False)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(_score)(shared, part, number), (rows, *meta.shape[1:]), meta=meta
        )
        for number, (part, rows) in enumerate(zip(_parts(X), lengths, strict=True))
    ]
    return dask.array.concatenate(blocks)


def _score(function: InMemory, part: Any, number: int) -> Array:
    return _call(function, InMemory(part), number).held[0]


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "columns")


def _whole_rows(X: Any) -> Any:
    if _is_frame(X):
        return X
    if not hasattr(X, "chunks") or X.ndim != 2:
        raise InputError("X must be a Dask frame, or a Dask array with two dimensions.")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _parts(collection: Any) -> list[Any]:
    delayed = collection.to_delayed()
    return list(delayed.ravel()) if isinstance(delayed, np.ndarray) else list(delayed)


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    chunks = getattr(collection, "chunks", [[np.nan]])[0]
    return None if np.isnan(sum(chunks)) else chunks


def _lengths(collection: Any) -> tuple[int, ...]:
    return _known_lengths(collection) or dask.compute(*(part.shape[0] for part in _parts(collection)))


def _cut_like(X: Any, values: Any, role: str) -> list[Any]:
    if dask.is_dask_collection(values):
        parts = _parts(values)
        if not _known_lengths(X) and not _known_lengths(values) and len(parts) == len(_parts(X)):
            return parts  # columns of one frame; reading a part checks that they match
        own = _lengths(values)
    else:
        values = values if hasattr(values, "iloc") else as_array(values, role)
    lengths = _lengths(X)
    if not dask.is_dask_collection(values):
        check_lengths(X=range(sum(lengths)), **{role: values})
        rows = getattr(values, "iloc", values)
        return [
            dask.delayed(rows[start:stop], traverse=False)
            for start, stop in pairwise([0, *accumulate(lengths)])
        ]
    check_lengths(X=range(sum(lengths)), **{role: range(sum(own))})
    if own == lengths:
        return parts
    array = values.compute_chunk_sizes() if hasattr(values, "chunks") else values.to_dask_array(lengths=own)
    return _parts(array.rechunk({0: lengths}))
