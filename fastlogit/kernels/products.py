"""X·b, Xᵀ·r and Xᵀ·diag(h)·X on one tile of rows, for any mix of matrix kinds.

Coefficients are ordered intercept, category levels or sparse columns, numeric columns. Those of
several scores lie side by side, so that one scattered read fetches them all. A kind that is absent is
None, and Numba compiles its branches away. Constant arguments are wrapped in NumPy scalars, or Numba
would compile the helper again for each value.
"""

from typing import NamedTuple

import numpy as np

from fastlogit.kernels import categorical, dense, in_place, sparse
from fastlogit.kernels.categorical import Places
from fastlogit.kernels.columns import Floats
from fastlogit.kernels.compile import helper, inline
from fastlogit.kernels.dense import ROW_GROUP, Numeric
from fastlogit.kernels.in_place import BY_COLUMN, BY_ROW
from fastlogit.kernels.simd import LANES, lane_sum, load, splat, store
from fastlogit.kernels.sparse import Rows, Values

# Gram products walk this many columns at a time, so that they stay in the second-level cache.
_PANEL = 192


class Tile(NamedTuple):
    numeric: Numeric
    layout: int  # how the numeric columns are read
    packed: Floats
    start: int
    rows: int
    upcoming: int  # the next tile's first row
    pitch: int  # from one of the tile's vectors to the next


@inline
def padded(rows: int) -> int:
    return rows + -rows % ROW_GROUP


@helper
def scores(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    coef: Floats,
    alone: bool,
    out: Floats,
) -> None:
    """A vector for each column of `coef`. `alone` says that no other product follows."""
    numeric, layout, packed, start, count, upcoming, pitch = tile
    for k in range(coef.shape[1]):
        for i in range(0, padded(count), LANES):
            store(out, k * pitch + i, splat(coef[0, k]))
    if places is not None:
        categorical.add_scores(places, count, pitch, coef, out)
    if rows is not None:
        sparse.add_scores(rows, values, start, count, pitch, coef, out)
    if layout == BY_ROW:
        in_place.add_scores_by_row(numeric, start, count, upcoming, alone, pitch, coef, out)
    elif layout == BY_COLUMN:
        in_place.add_scores_by_column(numeric, start, count, upcoming, alone, pitch, coef, out)
    else:
        dense.add_scores(packed, len(numeric[2]), padded(count), pitch, coef, out)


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
    numeric, layout, packed, start, count, upcoming, pitch = tile
    width = len(numeric[2])
    for k in range(outputs):
        _add_scattered(tile, places, rows, values, vectors[k * pitch :], np.bool_(False), out[k * size :])
    if layout == BY_ROW:
        in_place.add_transposed_by_row(numeric, start, count, upcoming, vectors, out[size - width :])
    elif layout == BY_COLUMN:
        in_place.add_transposed_by_column(numeric, start, count, upcoming, vectors, out[size - width :])
    else:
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
    """The first row and the lower triangle, from a packed tile. `spare` holds `dense.MOST_VECTORS`."""
    numeric, _, packed, start, count, _, pitch = tile
    add_transposed(tile, places, rows, values, weights, np.int64(1), out, size)
    if places is not None:
        categorical.add_gram(places, count, weights, out, size)
    if rows is not None:
        sparse.add_gram(rows, values, start, count, weights, out, size)
    width, whole = len(numeric[2]), padded(count)
    first = size - width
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
    """Xᵀ·w, then (X²)ᵀ·w, from a packed tile. Without `values`, `copy_sums_to_squares` must follow."""
    width = len(tile.numeric[2])
    sums, squares = out[size - width :], out[2 * size - width :]
    _add_scattered(tile, places, rows, values, weights, np.bool_(False), out)
    if values is not None:
        _add_scattered(tile, places, rows, values, weights, np.bool_(True), out[size:])
    dense.add_moments(tile.packed, width, padded(tile.rows), tile.pitch, weights, sums, squares)


@helper
def copy_sums_to_squares(moments: Floats, size: int, count: int) -> None:
    """The first `count` columns hold only zeros and ones, so `add_moments` left out their squares."""
    for start in range(0, len(moments), 2 * size):
        for j in range(start, start + count):
            moments[size + j] = moments[j]
