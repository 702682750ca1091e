"""Products with numeric columns.

A few rows at a time are copied to a tile: centred, in float64, one column after another, `pitch`
apart. The products then run along the rows, whatever the layout, dtype and width of the input.
Their `rows` is a multiple of `ROW_GROUP`.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.columns import Floats, item_size, prefetch, read_into, square_at
from fastlogit.kernels.compile import helper, inline
from fastlogit.kernels.simd import LANES, Vector, fma, four_sums, load, load_first, splat, store, store_first

Matrix: TypeAlias = tuple[int, int, int, int, int]  # address, row stride, column stride, dtype, columns
Separate: TypeAlias = NDArray[np.int64]  # one `Column` in each row

ROW_GROUP = 4 * LANES


@helper
def _pack_adjacent(
    matrix: Matrix, centre: Floats, start: int, count: int, ahead: int, tile: Floats, pitch: int
) -> None:
    """Transpose whole groups of rows whose values lie side by side."""
    address, stride, size, kind, width = matrix
    for i in range(0, count, LANES):
        row = address + (start + i) * stride
        for next_column in range(0, width, LANES):
            j = max(0, min(next_column, width - LANES))
            square = square_at(row + j * size, stride, kind)
            for lane in range(LANES):
                prefetch(row + (ahead + lane) * stride + j * size)
                if lane < width:
                    store(tile, (j + lane) * pitch + i, square[lane] - centre[j + lane])


@helper
def pack(
    matrix: Matrix,
    separate: Separate,
    centre: Floats,
    start: int,
    count: int,
    end: int,
    ahead: int,
    tile: Floats,
    pitch: int,
) -> None:
    """Fill the tile with `count` rows from `start` on, then zeros.

    The input stops at row `end`, and the next tile starts `ahead` rows after this one.
    """
    address, stride, column_stride, kind, width = matrix
    done = 0
    if width > 1 and column_stride == item_size(kind) and stride >= column_stride:
        # A square is wider than a narrow row, and must not reach past the last one.
        done = max(0, min(count, end - start - (LANES if width < LANES else 0))) // LANES * LANES
        _pack_adjacent(matrix, centre, start, done, ahead, tile, pitch)
    for j in range(0 if done < count or count % ROW_GROUP else width, len(centre)):
        if j < width:
            column, first = (address + j * column_stride, stride, kind), done
        else:
            column, first = (separate[j - width, 0], separate[j - width, 1], separate[j - width, 2]), 0
        values = tile[j * pitch :]
        read_into(column, start + first, count - first, values[first:])
        for i in range(first, count, LANES):
            prefetch(column[0] + (start + ahead + i) * column[1])
            store(values, i, load(values, i) - centre[j])
        for i in range(count, count + -count % ROW_GROUP):
            values[i] = 0.0


@inline
def _load_four(array: Floats, at: int) -> tuple[Vector, ...]:
    return load(array, at), load(array, at + LANES), load(array, at + 2 * LANES), load(array, at + 3 * LANES)


@inline
def _load_columns(tile: Floats, at: int, used: int, pitch: int) -> tuple[Vector, ...]:
    """A vector from each of four columns; past the `used` ones, the last is repeated."""
    second, third = (pitch if used > 1 else 0), (2 if used > 2 else used - 1) * pitch
    return (
        load(tile, at),
        load(tile, at + second),
        load(tile, at + third),
        load(tile, at + (used - 1) * pitch),
    )


@inline
def _fma_four(x: tuple[Vector, ...], factor: Vector, sums: tuple[Vector, ...]) -> tuple[Vector, ...]:
    return (
        fma(x[0], factor, sums[0]),
        fma(x[1], factor, sums[1]),
        fma(x[2], factor, sums[2]),
        fma(x[3], factor, sums[3]),
    )


@helper
def add_scores(tile: Floats, width: int, rows: int, pitch: int, coef: Floats, scores: Floats) -> None:
    """X·b for each row b of `coef`, whose last `width` entries belong to the tile."""
    first = coef.shape[1] - width
    for k in range(0, len(coef), 2):
        other = min(k + 1, len(coef) - 1)
        a, b = coef[k, first:], coef[other, first:]
        for i in range(0, rows, ROW_GROUP):
            sums_a, sums_b = _load_four(scores, k * pitch + i), _load_four(scores, other * pitch + i)
            for j in range(width):
                x = _load_four(tile, j * pitch + i)
                sums_a = _fma_four(x, splat(a[j]), sums_a)
                sums_b = _fma_four(x, splat(b[j]), sums_b)
            for part in range(4):
                store(scores, k * pitch + i + part * LANES, sums_a[part])
                store(scores, other * pitch + i + part * LANES, sums_b[part])


@inline
def _add_totals(out: Floats, at: int, count: int, sums: tuple[Vector, ...]) -> None:
    store_first(out, at, count, load_first(out, at, count) + four_sums(sums[0], sums[1], sums[2], sums[3]))


@helper
def add_transposed(
    tile: Floats, width: int, rows: int, pitch: int, vectors: Floats, count: int, out: Floats, out_pitch: int
) -> None:
    """Xᵀ·r for `count` vectors r. Three vectors by four columns fill the 16 registers of AVX2."""
    zeros = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
    for j in range(0, width, 4):
        used = min(4, width - j)
        k = 0
        while k < count:
            first = second = third = zeros
            if k + 3 <= count:
                for i in range(0, rows, LANES):
                    x = _load_columns(tile, j * pitch + i, used, pitch)
                    first = _fma_four(x, load(vectors, k * pitch + i), first)
                    second = _fma_four(x, load(vectors, (k + 1) * pitch + i), second)
                    third = _fma_four(x, load(vectors, (k + 2) * pitch + i), third)
                _add_totals(out, k * out_pitch + j, used, first)
                _add_totals(out, (k + 1) * out_pitch + j, used, second)
                _add_totals(out, (k + 2) * out_pitch + j, used, third)
                k += 3
            else:
                for i in range(0, rows, LANES):
                    x = _load_columns(tile, j * pitch + i, used, pitch)
                    first = _fma_four(x, load(vectors, k * pitch + i), first)
                _add_totals(out, k * out_pitch + j, used, first)
                k += 1


@helper
def add_moments(
    tile: Floats, width: int, rows: int, pitch: int, weights: Floats, first: Floats, second: Floats
) -> None:
    """Xᵀ·w and (X²)ᵀ·w."""
    for j in range(0, width, 4):
        used = min(4, width - j)
        sums = squares = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
        for i in range(0, rows, LANES):
            x, weight = _load_columns(tile, j * pitch + i, used, pitch), load(weights, i)
            sums = _fma_four(x, weight, sums)
            squares = _fma_four((x[0] * x[0], x[1] * x[1], x[2] * x[2], x[3] * x[3]), weight, squares)
        _add_totals(first, j, used, sums)
        _add_totals(second, j, used, squares)


@helper
def multiply(tile: Floats, count: int, rows: int, pitch: int, factors: Floats, out: Floats) -> None:
    """`count` columns of the tile, each row times its factor."""
    for j in range(count):
        for i in range(0, rows, LANES):
            store(out, j * pitch + i, load(tile, j * pitch + i) * load(factors, i))
