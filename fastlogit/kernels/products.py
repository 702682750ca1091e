"""X·b, Xᵀ·r and Xᵀ·diag(h)·X on one tile of rows, for any mix of matrix kinds.

Coefficients are ordered intercept, category levels or sparse columns, numeric columns. Those of
several scores lie side by side, so that one scattered read fetches them all. A kind that is absent is
None, and Numba compiles its branches away. Constant arguments are wrapped in NumPy scalars, or Numba
would compile the helper again for each value.
"""

from typing import NamedTuple

import numpy as np

from fastlogit.kernels import categorical, dense, sparse
from fastlogit.kernels.categorical import Places
from fastlogit.kernels.columns import Floats
from fastlogit.kernels.compile import helper, inline
from fastlogit.kernels.dense import ROW_GROUP
from fastlogit.kernels.simd import LANES, lane_sum, load, splat, store
from fastlogit.kernels.sparse import Rows, Values

# Gram products walk this many columns at a time, so that they stay in the second-level cache.
_PANEL = 192


class Tile(NamedTuple):
    packed: Floats
    width: int  # of `packed`; 0 if the numeric columns are left to `in_place`
    start: int
    rows: int
    pitch: int  # from one of the tile's vectors to the next


@inline
def padded(rows: int) -> int:
    return rows + -rows % ROW_GROUP


@helper
def scores(
    tile: Tile, places: Places | None, rows: Rows | None, values: Values, coef: Floats, out: Floats
) -> None:
    """A vector for each column of `coef`."""
    packed, width, start, count, pitch = tile
    for k in range(coef.shape[1]):
        for i in range(0, padded(count), LANES):
            store(out, k * pitch + i, splat(coef[0, k]))
    if places is not None:
        categorical.add_scores(places, count, pitch, coef, out)
    if rows is not None:
        sparse.add_scores(rows, values, start, count, pitch, coef, out)
    dense.add_scores(packed, width, padded(count), pitch, coef, out)


@helper
def _add_scattered(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    vector: Floats,
    squared: bool,
    out: Floats,
) -> None:
    """Xᵀ·r for the intercept and the columns that are not numeric."""
    total = splat(0.0)
    for i in range(0, tile.rows, LANES):
        total += load(vector, i)
    out[0] += lane_sum(total)
    if places is not None:
        categorical.add_transposed(places, tile.rows, vector, out)
    if rows is not None:
        sparse.add_transposed(rows, values, tile.start, tile.rows, vector, squared, out)


@helper
def add_transposed(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    vectors: Floats,
    outputs: int,
    out: Floats,
    size: int,
) -> None:
    packed, width, _, count, pitch = tile
    for k in range(outputs):
        _add_scattered(tile, places, rows, values, vectors[k * pitch :], np.bool_(False), out[k * size :])
    dense.add_transposed(packed, width, padded(count), pitch, vectors, outputs, out[size - width :], size)


@helper
def add_gram(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    weights: Floats,
    spare: Floats,
    out: Floats,
    size: int,
) -> None:
    """The first row and the lower triangle. `spare` holds `dense.MOST_VECTORS`."""
    packed, width, start, count, pitch = tile
    add_transposed(tile, places, rows, values, weights, np.int64(1), out, size)
    if places is not None:
        categorical.add_gram(places, count, weights, out, size)
    if rows is not None:
        sparse.add_gram(rows, values, start, count, weights, out, size)
    whole, first = padded(count), size - width
    for panel in range(0, width, _PANEL):
        for j in range(panel, width, dense.MOST_VECTORS):
            group, row = min(dense.MOST_VECTORS, width - j), out[(first + j) * size :]
            dense.multiply(packed[j * pitch :], group, whole, pitch, weights, spare)
            columns, sums = min(_PANEL, j + group - panel), row[first + panel :]
            dense.add_transposed(packed[panel * pitch :], columns, whole, pitch, spare, group, sums, size)
            for k in range(group if panel == 0 and first > 1 else 0):
                weighted = spare[k * pitch :]
                _add_scattered(tile, places, rows, values, weighted, np.bool_(False), row[k * size :])


@helper
def add_moments(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    weights: Floats,
    out: Floats,
    size: int,
) -> None:
    """Xᵀ·w, then (X²)ᵀ·w. Without `values`, `copy_sums_to_squares` must follow."""
    packed, width, _, count, pitch = tile
    sums, squares = out[size - width :], out[2 * size - width :]
    _add_scattered(tile, places, rows, values, weights, np.bool_(False), out)
    if values is not None:
        _add_scattered(tile, places, rows, values, weights, np.bool_(True), out[size:])
    dense.add_moments(packed, width, padded(count), pitch, weights, sums, squares)


@helper
def copy_sums_to_squares(moments: Floats, size: int, count: int) -> None:
    """The first `count` columns hold only zeros and ones, so `add_moments` left out their squares."""
    for start in range(0, len(moments), 2 * size):
        for j in range(start, start + count):
            moments[size + j] = moments[j]
