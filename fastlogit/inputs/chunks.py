"""Numeric columns that Arrow or polars holds in several pieces."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_vector, comes_from

# Below this mean length, joining the pieces costs less than visiting each on every pass.
LEAST_CHUNK_ROWS = 4096


class Chunks:
    """Indexes like the joined array. A run of rows inside one chunk is a view; anything else is a copy."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays, self.dtype = arrays, np.result_type(*{array.dtype for array in arrays})
        self.edges = np.cumsum([0, *map(len, arrays)])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.concatenate(self.arrays, dtype=dtype)

    def __getitem__(self, rows: slice | Array) -> Array:
        if isinstance(rows, slice):
            start, stop, step = rows.indices(len(self))
            chunk = int(self.edges[1:-1].searchsorted(start, "right"))
            if stop <= self.edges[chunk + 1]:
                return self.arrays[chunk][start - self.edges[chunk] : stop - self.edges[chunk] : step]
            if step == 1:
                pieces = zip(self.arrays[chunk:], self.edges[chunk:].tolist(), strict=False)
                own = [array[max(start - at, 0) : stop - at] for array, at in pieces if at < stop]
                return np.concatenate(own, dtype=self.dtype)
            rows = np.arange(start, stop, step)
        if len(rows) > LEAST_CHUNK_ROWS:
            return np.asarray(self)[rows]
        out, chunks = np.empty(len(rows), self.dtype), self.edges[1:-1].searchsorted(rows, "right")
        for chunk in np.unique(chunks):
            out[chunks == chunk] = self.arrays[chunk][rows[chunks == chunk] - self.edges[chunk]]
        return out


def read_numbers(values: Any, name: str) -> Array | Chunks:
    chunks = [] if type(values) is np.ndarray else _chunks_of(values)
    if len(chunks) > 1 and len(values) >= LEAST_CHUNK_ROWS * len(chunks):
        with suppress(InputError):  # the whole column's error has the right row
            return Chunks([as_vector(chunk, name) for chunk in chunks])
    return as_vector(values, name)


def _chunks_of(values: Any) -> list[Any]:
    if hasattr(getattr(values, "dtype", None), "pyarrow_dtype"):
        values = getattr(values, "array", values).__arrow_array__()
    if comes_from(values, "polars") and hasattr(values, "get_chunks"):
        return values.get_chunks() if values.n_chunks() > 1 else []
    return getattr(values, "chunks", []) if comes_from(values, "pyarrow") else []


def common_spans(columns: Iterable[Any], least_rows: int) -> list[slice]:
    """The runs of rows that lie inside one chunk of each column; none if they are too short on average."""
    edges = sorted({edge for c in columns if isinstance(c, Chunks) for edge in c.edges.tolist()})
    if not edges or edges[-1] < least_rows * (len(edges) - 1):
        return []
    return [slice(start, stop) for start, stop in pairwise(edges)]
