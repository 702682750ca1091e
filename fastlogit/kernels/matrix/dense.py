"""Products with numeric columns.

A few rows at a time are copied to a tile: centred, in float64, one column after another, `pitch`
apart. The products then run along the rows, whatever the layout, dtype and width of the input.
Their `rows` is a multiple of `ROW_GROUP`.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import (
    FLOAT64,
    Column,
    Floats,
    greater,
    item_size,
    lesser,
    prefetch,
    read_into,
    square_at,
)
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    add_outer,
    fma,
    four_sums,
    lane_sum,
    load,
    load_first,
    splat,
    store,
    store_first,
    transposed,
)


class Numeric(NamedTuple):
    """The numeric columns: those of one matrix, then those that lie apart. Strides are in bytes."""

    address: int
    row_stride: int
    column_stride: int
    kind: int
    width: int  # of the matrix
    separate: NDArray[np.int64]  # a `Column` in each row
    centre: Floats  # subtracted from each column


Three: TypeAlias = tuple[Vector, ...]
Four: TypeAlias = tuple[Vector, ...]

ROW_GROUP = 4 * LANES
MOST_VECTORS = 6 if LANES == 8 else 3  # whose sums with four columns fill the registers


@inline
def column_of(numeric: Numeric, j: int) -> Column:
    if j < numeric.width:
        return numeric.address + j * numeric.column_stride, numeric.row_stride, numeric.kind
    separate, row = numeric.separate, j - numeric.width
    return separate[row, 0], separate[row, 1], separate[row, 2]


@helper
def _pack_adjacent(numeric: Numeric, start: int, count: int, ahead: int, tile: Floats, pitch: int) -> None:
    """Transpose whole groups of rows whose values lie side by side."""
    address, stride, size, kind, width, _, centre = numeric
    for i in range(0, count, LANES):
        row = address + (start + i) * stride
        for next_column in range(0, width, LANES):
            j = greater(0, lesser(next_column, width - LANES))
            square = transposed(square_at(row + j * size, stride, kind))
            for lane in range(LANES):
                prefetch(row + (ahead + lane) * stride + j * size)
                if lane < width:
                    store(tile, (j + lane) * pitch + i, square[lane] - centre[j + lane])


@helper
def pack(numeric: Numeric, start: int, count: int, end: int, ahead: int, tile: Floats, pitch: int) -> None:
    """Fill the tile with `count` rows from `start` on, then zeros.

    The input stops at row `end`, and the next tile starts `ahead` rows after this one.
    """
    _, stride, column_stride, kind, width, _, centre = numeric
    done = 0
    if width > 1 and column_stride == item_size(kind) and stride >= column_stride:
        # A square is wider than a narrow row, and must not reach past the last one.
        done = greater(0, lesser(count, end - start - (LANES if width < LANES else 0))) // LANES * LANES
        _pack_adjacent(numeric, start, done, ahead, tile, pitch)
    for j in range(0 if done < count or count % ROW_GROUP else width, len(centre)):
        address, stride, kind = column_of(numeric, j)
        first, values = done if j < width else 0, tile[j * pitch :]
        read_into((address, stride, kind), start + first, count - first, values[first:])
        for i in range(first, count, LANES):
            prefetch(address + (start + ahead + i) * stride)
            store(values, i, load(values, i) - centre[j])
        for i in range(count, count + -count % ROW_GROUP):
            values[i] = 0.0


@inline
def _load_four(array: Floats, at: int) -> Four:
    return load(array, at), load(array, at + LANES), load(array, at + 2 * LANES), load(array, at + 3 * LANES)


@inline
def _load_columns(tile: Floats, at: int, used: int, pitch: int) -> Four:
    """A vector from each of four columns; past the `used` ones, the last is repeated."""
    second, third = (pitch if used > 1 else 0), (2 if used > 2 else used - 1) * pitch
    return (
        load(tile, at),
        load(tile, at + second),
        load(tile, at + third),
        load(tile, at + (used - 1) * pitch),
    )


@inline
def rows_at(tile: Floats, at: int | np.int64, pitch: int | np.int64) -> tuple[Vector, ...]:
    """A square of the tile, as a vector for each row."""
    return transposed(square_at(np.int64(tile.ctypes.data) + 8 * at, 8 * pitch, FLOAT64))


@inline
def fma_four(x: Four, factor: Vector, sums: Four) -> Four:
    return (
        fma(x[0], factor, sums[0]),
        fma(x[1], factor, sums[1]),
        fma(x[2], factor, sums[2]),
        fma(x[3], factor, sums[3]),
    )


@helper
def add_scores(tile: Floats, width: int, rows: int, pitch: int, coef: Floats, scores: Floats) -> None:
    """X·b for each column b of `coef`, whose last `width` entries belong to the tile."""
    first = len(coef) - width
    for k in range(0, coef.shape[1], 2):
        other = lesser(k + 1, coef.shape[1] - 1)
        a, b = coef[first:, k], coef[first:, other]
        for i in range(0, rows, ROW_GROUP):
            sums_a, sums_b = _load_four(scores, k * pitch + i), _load_four(scores, other * pitch + i)
            for j in range(width):
                x = _load_four(tile, j * pitch + i)
                sums_a = fma_four(x, splat(a[j]), sums_a)
                sums_b = fma_four(x, splat(b[j]), sums_b)
            for part in range(4):
                store(scores, k * pitch + i + part * LANES, sums_a[part])
                store(scores, other * pitch + i + part * LANES, sums_b[part])


@inline
def add_totals(out: Floats, at: int, count: int, sums: Four) -> None:
    store_first(out, at, count, load_first(out, at, count) + four_sums(sums[0], sums[1], sums[2], sums[3]))


@inline
def _load_three(vectors: Floats, at: int, left: int, pitch: int) -> Three:
    """Of which only `left` may exist: the first stands in for the others."""
    second, third = (pitch if left > 1 else 0), (2 * pitch if left > 2 else 0)
    return load(vectors, at), load(vectors, at + second), load(vectors, at + third)


@helper
def add_transposed(
    tile: Floats, width: int, rows: int, pitch: int, vectors: Floats, count: int, out: Floats, out_pitch: int
) -> None:
    """Xᵀ·r for `count` vectors r: four columns by as many vectors at once as the registers hold."""
    zeros: Four = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for j in range(0, width, 4):
        used = lesser(4, width - j)
        for k in range(0, count, MOST_VECTORS):
            first = second = (zeros, zeros, zeros)
            left, at = count - k, k * pitch
            if MOST_VECTORS == 6 and left > 3:
                for i in range(0, rows, LANES):
                    x = _load_columns(tile, j * pitch + i, used, pitch)
                    first = add_outer(first, _load_three(vectors, at + i, left, pitch), x)
                    second = add_outer(second, _load_three(vectors, at + 3 * pitch + i, left - 3, pitch), x)
            elif left > 1:
                for i in range(0, rows, LANES):
                    three = _load_three(vectors, at + i, left, pitch)
                    first = add_outer(first, three, _load_columns(tile, j * pitch + i, used, pitch))
            else:
                for i in range(0, rows, LANES):
                    x = _load_columns(tile, j * pitch + i, used, pitch)
                    first = (fma_four(x, load(vectors, at + i), first[0]), zeros, zeros)
            for part in range(3):
                if part < left:
                    add_totals(out, (k + part) * out_pitch + j, used, first[part])
                if MOST_VECTORS == 6 and part + 3 < left:
                    add_totals(out, (k + 3 + part) * out_pitch + j, used, second[part])


@helper
def add_grams(
    tile: Floats, width: int, rows: int, pitch: int, weights: Floats, count: int, spare: Floats, out: Floats
) -> None:
    """Gram matrices of an intercept and the tile, under `count` vectors of weights: first rows and lower
    triangles. The product of two columns is made once for them all, in four vectors of `spare`."""
    size = width + 1
    for k in range(count):
        out[k * size * size] += total(weights[k * pitch :], rows)
    add_transposed(tile, width, rows, pitch, weights, count, out[1:], size * size)
    for j in range(width):
        for first in range(0, j + 1, 4):
            used, sums = lesser(4, j + 1 - first), out[(j + 1) * size + 1 + first :]
            multiply(tile[first * pitch :], used, rows, pitch, tile[j * pitch :], spare)
            add_transposed(spare, used, rows, pitch, weights, count, sums, size * size)


@inline
def total(vector: Floats, rows: int) -> float:
    lanes = splat(0.0)
    for i in range(0, rows, LANES):
        lanes += load(vector, i)
    return lane_sum(lanes)


@helper
def add_moments(
    tile: Floats, width: int, rows: int, pitch: int, weights: Floats, first: Floats, second: Floats
) -> None:
    """Xᵀ·w and (X²)ᵀ·w."""
    for j in range(0, width, 4):
        used = lesser(4, width - j)
        sums = squares = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
        for i in range(0, rows, LANES):
            x, weight = _load_columns(tile, j * pitch + i, used, pitch), load(weights, i)
            sums = fma_four(x, weight, sums)
            squares = fma_four((x[0] * x[0], x[1] * x[1], x[2] * x[2], x[3] * x[3]), weight, squares)
        add_totals(first, j, used, sums)
        add_totals(second, j, used, squares)


@helper
def multiply(tile: Floats, count: int, rows: int, pitch: int, factors: Floats, out: Floats) -> None:
    """`count` columns of the tile, each row times its factor."""
    for j in range(count):
        for i in range(0, rows, LANES):
            store(out, j * pitch + i, load(tile, j * pitch + i) * load(factors, i))
