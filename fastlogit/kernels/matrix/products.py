"""X·b, Xᵀ·r and Xᵀ·diag(h)·X on one tile of rows, for any mix of matrix kinds.

Coefficients are ordered intercept, category levels or sparse columns, numeric columns. Those of
several scores lie side by side, so that one scattered read fetches them all. A kind that is absent is
None, and Numba compiles its branches away. Constant arguments are wrapped in NumPy scalars, or Numba
would compile the helper again for each value.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.matrix import categorical, dense, sparse
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import ROW_GROUP, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Column, Floats, Indices, lesser, prefetch, read_into
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import LANES, first_lanes, fma, load, splat, store, where

PADDING = 8  # keeps a tile's vectors out of each other's cache sets
_PANEL = 192  # Gram products walk this many columns at a time, so that they stay in the second-level cache

_AHEAD = 32  # rows
_LEAST_CROSSED = 3  # numeric columns; fewer are added to the levels' sums one at a time


class Span(NamedTuple):
    """The rows that a pass visits."""

    first: int
    end: int
    tile_rows: int
    ahead: int  # rows from one tile's start to the next one's


class Tile(NamedTuple):
    packed: Floats
    width: int  # of `packed`; 0 if the numeric columns are left to `in_place`
    start: int
    rows: int
    pitch: int  # from one of the tile's vectors to the next


def workspace(tile_rows: int, vectors: int) -> Floats:
    """Room for so many vectors of a tile, from `first_aligned` on, and for a square that overhangs them."""
    return np.empty((vectors + LANES) * (tile_rows + PADDING))


def spare_groups(size: int) -> int:
    """Rows after the sums by group, which a vector may overhang."""
    return -(-LANES // size)


@helper
def first_aligned(work: Floats) -> int:
    return int(-np.int64(work.ctypes.data) % 64 // 8)


@inline
def padded(rows: int) -> int:
    return rows + -rows % ROW_GROUP


@inline
def tile_at(
    numeric: Numeric, categories: Categories | None, layout: Any, span: Span, start: int, packed: Floats
) -> Tile:
    """Packs the categories, and the numeric columns unless they can be read in place."""
    count, pitch = lesser(span.tile_rows, span.end - start), span.tile_rows + PADDING
    if categories is not None:
        categorical.fetch(categories, start + span.ahead, count)
        categorical.pack(categories, start, count)
    if layout != PACKED and count % LANES == 0:
        return Tile(packed, 0, start, count, pitch)
    dense.pack(numeric, start, count, span.end, span.ahead, packed, pitch)
    return Tile(packed, len(numeric.centre), start, count, pitch)


@helper
def fill(value: float, rows: int, out: Floats) -> None:
    for i in range(0, padded(rows), LANES):
        store(out, i, splat(value))


@helper
def add_columns(
    first: Column, step: int, count: int, start: int, rows: int, pitch: int, spare: Floats, out: Floats
) -> None:
    """Add `count` columns, which lie `step` bytes apart, to as many vectors. An absent one adds nothing."""
    address, stride, kind = first
    for k in range(count if address else 0):
        read_into((address + k * step, stride, kind), start, rows, spare)
        for i in range(0, rows, LANES):
            store(out, k * pitch + i, load(out, k * pitch + i) + load(spare, i))


@helper
def times(
    tile: Tile, categories: Categories | None, rows: SparseRows | None, coef: Floats, out: Floats
) -> None:
    """A vector for each column of `coef`."""
    packed, width, start, count, pitch = tile
    for k in range(coef.shape[1]):
        fill(coef[0, k], count, out[k * pitch :])
    if categories is not None:
        categorical.add_scores(categories.places, count, pitch, coef, out)
    if rows is not None:
        sparse.add_scores(rows, start, count, pitch, coef, out)
    dense.add_scores(packed, width, padded(count), pitch, coef, out)


@helper
def dot_with_rows(
    tile: Tile, categories: Categories | None, rows: SparseRows | None, vectors: Floats
) -> None:
    """Given a vector for each design column, add to the first each row's product with the others."""
    packed, width, start, count, pitch = tile
    if categories is not None:
        for c in range(len(categories.places)):
            places = categories.places[c]
            for i in range(count):
                vectors[i] += vectors[np.int64(places[i]) * pitch + i]
    if rows is not None:
        for i in range(count):
            for entry in sparse.entries_of(rows, start + i):
                factor = vectors[(np.int64(rows.columns[entry]) + 1) * pitch + i]
                vectors[i] += sparse.times_value(rows.values, entry, factor)
    last = vectors[len(vectors) - width * pitch :]
    for j in range(width):
        for i in range(0, count, LANES):
            store(vectors, i, fma(load(packed, j * pitch + i), load(last, j * pitch + i), load(vectors, i)))


@helper
def _add_scattered(
    tile: Tile, categories: Categories | None, rows: SparseRows | None, vector: Floats, out: Floats
) -> None:
    """Xᵀ·r for the intercept and the columns that are not numeric."""
    out[0] += dense.total(vector, tile.rows)
    if categories is not None:
        categorical.add_transposed(categories.places, tile.rows, vector, out)
    if rows is not None:
        sparse.add_transposed(rows, tile.start, tile.rows, vector, out)


@helper
def add_transposed(
    tile: Tile,
    categories: Categories | None,
    rows: SparseRows | None,
    vectors: Floats,
    count: int,
    out: Floats,
    size: int,
) -> None:
    """Xᵀ·r for `count` vectors r, each into `size` entries of `out`."""
    packed, width, _, length, pitch = tile
    for k in range(count):
        _add_scattered(tile, categories, rows, vectors[k * pitch :], out[k * size :])
    dense.add_transposed(packed, width, padded(length), pitch, vectors, count, out[size - width :], size)


@inline
def add_gram(
    tile: Tile,
    categories: Categories | None,
    rows: SparseRows | None,
    weights: Floats,
    spare: Floats,
    out: Floats,
    size: int,
) -> None:
    """The first row and the lower triangle. `spare` holds `dense.MOST_VECTORS`."""
    add_gram_but_pairs(tile, categories, rows, weights, spare, out, size)
    if categories is not None:
        categorical.add_gram(categories.places, tile.rows, weights, out, size)


@helper
def add_gram_but_pairs(
    tile: Tile,
    categories: Categories | None,
    rows: SparseRows | None,
    weights: Floats,
    spare: Floats,
    out: Floats,
    size: int,
) -> None:
    """`add_gram` without the part among the categories."""
    packed, width, start, count, pitch = tile
    add_transposed(tile, categories, rows, weights, np.int64(1), out, size)
    if rows is not None:
        sparse.add_gram(rows, start, count, weights, out, size)
    whole, first = padded(count), size - width
    scatters = first > 1
    if categories is not None:  # noqa: SIM102  (alone, so that Numba can leave the code out)
        if width >= _LEAST_CROSSED and len(categories.sums):
            categorical.add_cross(categories, count, packed, width, pitch, weights, out, size)
            scatters = False
    for panel in range(0, width, _PANEL):
        for j in range(panel, width, dense.MOST_VECTORS):
            group, row = lesser(dense.MOST_VECTORS, width - j), out[(first + j) * size :]
            dense.multiply(packed[j * pitch :], group, whole, pitch, weights, spare)
            columns, sums = lesser(_PANEL, j + group - panel), row[first + panel :]
            dense.add_transposed(packed[panel * pitch :], columns, whole, pitch, spare, group, sums, size)
            for k in range(group if panel == 0 and scatters else 0):
                _add_scattered(tile, categories, rows, spare[k * pitch :], row[k * size :])


@helper
def add_moments(
    tile: Tile,
    categories: Categories | None,
    rows: SparseRows | None,
    weights: Floats,
    out: Floats,
    size: int,
) -> None:
    """Xᵀ·w, then (X²)ᵀ·w. Columns of zeros and ones get no squares, which equal their sums."""
    packed, width, start, count, pitch = tile
    _add_scattered(tile, categories, rows, weights, out)
    if rows is not None:
        sparse.add_squares(rows, rows.values, start, count, weights, out[size:])
    dense.add_moments(
        packed, width, padded(count), pitch, weights, out[size - width :], out[2 * size - width :]
    )


@helper
def add_by_group(
    tile: Tile,
    categories: Categories | None,
    rows: SparseRows | None,
    vector: Floats,
    groups: Indices,
    out: Floats,
) -> None:
    """Xᵀ·r over each group's rows, into that group's row of `out`. It ends in `spare_groups`.

    `groups` may go on past the tile. Many groups' sums are out of the cache, so they are fetched ahead.
    """
    packed, width, start, count, pitch = tile
    size, address = out.shape[1], np.int64(out.ctypes.data)
    for i in range(0, count, LANES):
        for row in range(i + _AHEAD, lesser(i + _AHEAD + LANES, len(groups))):
            prefetch(address + 8 * size * groups[row])
            prefetch(address + 8 * (size * (groups[row] + 1) + -width % LANES - 1))
        for j in range(0, width, LANES):
            square, present = dense.rows_at(packed, j * pitch + i, pitch), first_lanes(width - j)
            for k in range(LANES):
                if i + k < count:
                    at = (groups[i + k] + 1) * size - width + j
                    store(out, at, load(out, at) + where(present, square[k] * vector[i + k], 0.0))
    for i in range(count):
        out[np.uint64(groups[i]), 0] += vector[i]
    if categories is not None:
        categorical.add_by_group(categories.places, count, vector, groups, out)
    if rows is not None:
        sparse.add_by_group(rows, start, count, vector, groups, out)
