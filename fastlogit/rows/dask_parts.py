"""Dask collections as parts that stay on the workers."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from dask.core import flatten

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_array
from fastlogit.inputs.checks import check_lengths
from fastlogit.inputs.dask_graphs import delayed_together
from fastlogit.inputs.located import Row, located
from fastlogit.rows.parts import InMemory, Part, Parts, Result


class DaskParts(Parts):
    """Each delayed value is one part in an `InMemory`, which Dask does not look into."""

    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        return [result.held[0] for result in dask.compute(*self._apply(function), optimize_graph=False)]

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Parts:
        kept = list(dask.persist(*self._apply(function)))
        cleanup.callback(kept.clear)  # the workers free a part once nothing refers to it
        return DaskParts(kept)

    def _apply(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = dask.delayed(InMemory(function), traverse=False)  # sent once, not once for each part
        return [dask.delayed(_call)(shared, part, number) for number, part in enumerate(self._parts)]


def _call(function: InMemory, part: InMemory, number: int) -> InMemory:
    with located(f"Partition {number}"):
        return InMemory(function.held[0](part.held[0]))


def split(raw: Part, features: list[str] | None) -> DaskParts:
    """Cut every argument at the rows where X is cut."""
    X = _whole_rows(raw.X)
    arguments = raw.row_values()
    names = {role: value for role, value in arguments.items() if isinstance(value, str)}
    if _is_frame(X) and features is not None:
        wanted = {*features, *names.values()}
        if wanted <= set(X.columns):
            X = X[[name for name in X.columns if name in wanted]]
    given = {role: values for role, values in arguments.items() if values is not None and role not in names}
    # A frame on its own has no rows to keep in step with, so Dask may optimise it fully.
    parts = _cut_together(X, given) if given or not _is_frame(X) else {"X": X.to_delayed()}
    assemble = dask.delayed(partial(_assemble, names))
    rows = enumerate(zip(*parts.values(), strict=True))
    return DaskParts([assemble(number, **dict(zip(parts, row, strict=True))) for number, row in rows])


def _assemble(names: dict[str, Any], number: int, **values: Any) -> InMemory:
    return InMemory(Part(**names, **values, first_row=Row(0, f"partition {number}")))


def map_rows(X: Any, function: Callable[..., Array], meta: Array, **given: Any) -> Any:
    """`function` of each part of X and of the `given` values for its rows, as a Dask array like `meta`."""
    import dask.array

    X = _whole_rows(X)
    parts = _cut_together(X, given)
    lengths = [np.nan] * len(parts["X"]) if _is_frame(X) else X.chunks[0]
    shared = dask.delayed(InMemory(function), traverse=False)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(_score)(shared, number, *row), (rows, *meta.shape[1:]), meta=meta
        )
        for number, (rows, *row) in enumerate(zip(lengths, *parts.values(), strict=True))
    ]
    return dask.array.concatenate(blocks)


def _score(function: InMemory, number: int, *values: Any) -> Array:
    with located(f"Partition {number}"):
        return function.held[0](*values)


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "columns")


def _whole_rows(X: Any) -> Any:
    if _is_frame(X):
        return X
    if not hasattr(X, "chunks") or X.ndim != 2:
        raise InputError("X must be a Dask frame, or a Dask array with two dimensions.")
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    chunks = getattr(collection, "chunks", [[np.nan]])[0]
    return None if np.isnan(sum(chunks)) else chunks


def _lengths(collection: Any, parts: list[Any]) -> tuple[int, ...]:
    return _known_lengths(collection) or dask.compute(*map(dask.delayed(_length), parts))


def _length(part: Any) -> int:
    return int(part.shape[0])


def _cut_together(X: Any, given: dict[str, Any]) -> dict[str, list[Any]]:
    """The parts of X, and of the other arguments cut at the same rows, all in one graph."""
    own, *others = (blocks and list(flatten(blocks)) for blocks in delayed_together([X, *given.values()]))
    parts, lengths = {"X": own}, cache(partial(_lengths, X, own))
    for (role, values), blocks in zip(given.items(), others, strict=True):
        if blocks is None:
            values = values if hasattr(values, "iloc") else as_array(values, role)
            if not values.ndim:
                parts[role] = [values.item()] * len(own)
                continue
            check_lengths(X=range(sum(lengths())), **{role: values})
            rows, edges = getattr(values, "iloc", values), pairwise([0, *accumulate(lengths())])
            parts[role] = [dask.delayed(rows[start:stop], traverse=False) for start, stop in edges]
        elif not _known_lengths(X) and not _known_lengths(values) and len(blocks) == len(own):
            parts[role] = blocks  # columns of one frame; reading a part checks that they match
        else:
            theirs = _lengths(values, blocks)
            check_lengths(X=range(sum(lengths())), **{role: range(sum(theirs))})
            parts[role] = blocks if theirs == lengths() else _recut(blocks, theirs, lengths())
    return parts


def _recut(blocks: list[Any], old: tuple[int, ...], new: tuple[int, ...]) -> list[Any]:
    edges, parts = [0, *accumulate(old)], []
    for start, stop in pairwise([0, *accumulate(new)]):
        first = min(bisect_right(edges, start), len(blocks)) - 1
        last = max(first + 1, bisect_left(edges, stop))
        parts.append(dask.delayed(_joined)(start - edges[first], stop - edges[first], *blocks[first:last]))
    return parts


def _joined(start: int, stop: int, *blocks: Any) -> Any:
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(blocks)[start:stop]
    import pandas

    return pandas.concat(blocks).values[start:stop]
