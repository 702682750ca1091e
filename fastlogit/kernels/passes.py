"""One read of a block of rows: any mix of matrix kinds under either family, a tile at a time.

Coefficients are ordered intercept, category levels or sparse columns, numeric columns. A kind or a
family that is absent is None, and Numba compiles its branches away. Constant arguments are wrapped in
NumPy scalars, or Numba would compile the helper again for each value.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels import categorical, dense, families, sparse
from fastlogit.kernels.categorical import Codes, Places
from fastlogit.kernels.columns import Column, Floats, read_into
from fastlogit.kernels.compile import helper, kernel
from fastlogit.kernels.dense import ROW_GROUP, Matrix, Separate
from fastlogit.kernels.simd import LANES, count_true, first_lanes, lane_sum, load, splat, store, where
from fastlogit.kernels.sparse import Rows, Values
from fastlogit.kernels.vector_math import sigmoid_pair

# What `accumulate` adds up beside the loss.
GRADIENT = 0
HESSIAN = 1  # the gradient, and for each pair of classes a Gram matrix: its first row and lower triangle
DIAGONAL = 2  # the gradient, and for each class Xᵀh and (X²)ᵀh
PRODUCT = 3  # the Hessian times the direction, in the gradient's place

Span: TypeAlias = tuple[int, int, int, int]  # first row, end, rows in a tile, rows from one tile to the next
Tile: TypeAlias = tuple[Floats, int, int, int, int]  # values, numeric columns, first row, rows, pitch

# Gram products walk this many columns at a time, so that they stay in the second-level cache.
_PANEL = 192
_PADDING = 8  # keeps a tile's columns out of each other's cache sets


def workspace(tile_rows: int, columns: int, outputs: int) -> Floats:
    return np.empty((columns + 4 * outputs + 7) * (tile_rows + _PADDING))


@helper
def _first_aligned(work: Floats) -> int:
    return int(-np.int64(work.ctypes.data) % 64 // 8)


@helper
def _whole(count: int) -> int:
    return count + -count % ROW_GROUP


@helper
def _scores(
    tile: Tile, places: Places | None, rows: Rows | None, values: Values, coef: Floats, scores: Floats
) -> None:
    packed, width, start, count, pitch = tile
    for k in range(len(coef)):
        for i in range(0, _whole(count), LANES):
            store(scores, k * pitch + i, splat(coef[k, 0]))
    if places is not None:
        categorical.add_scores(places, count, pitch, coef, scores)
    if rows is not None:
        sparse.add_scores(rows, values, start, count, pitch, coef, scores)
    dense.add_scores(packed, width, _whole(count), pitch, coef, scores)


@helper
def _add_offset(
    offset: Column, step: int, classes: int, start: int, count: int, pitch: int, spare: Floats, scores: Floats
) -> None:
    """The offsets of successive classes lie `step` bytes apart."""
    for k in range(classes if offset[0] else 0):
        read_into((offset[0] + k * step, offset[1], offset[2]), start, count, spare)
        for i in range(0, count, LANES):
            store(scores, k * pitch + i, load(scores, k * pitch + i) + load(spare, i))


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
    """Xᵀ·r for the intercept and the columns that are not in the tile."""
    _, _, start, count, _ = tile
    total = splat(0.0)
    for i in range(0, count, LANES):
        total += load(vector, i)
    out[0] += lane_sum(total)
    if places is not None:
        categorical.add_transposed(places, count, vector, out)
    if rows is not None:
        sparse.add_transposed(rows, values, start, count, vector, squared, out)


@helper
def _add_transposed(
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
    dense.add_transposed(packed, width, _whole(count), pitch, vectors, outputs, out[size - width :], size)


@helper
def _add_gram(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    weights: Floats,
    spare: Floats,
    out: Floats,
    size: int,
) -> None:
    packed, width, start, count, pitch = tile
    _add_transposed(tile, places, rows, values, weights, np.int64(1), out, size)
    if places is not None:
        categorical.add_gram(places, count, weights, out, size)
    if rows is not None:
        sparse.add_gram(rows, values, start, count, weights, out, size)
    first = size - width
    for panel in range(0, width, _PANEL):
        for j in range(panel, width, 3):
            group, row = min(3, width - j), out[(first + j) * size :]
            dense.multiply(packed[j * pitch :], group, _whole(count), pitch, weights, spare)
            columns = min(_PANEL, j + group - panel)
            dense.add_transposed(
                packed[panel * pitch :],
                columns,
                _whole(count),
                pitch,
                spare,
                group,
                row[first + panel :],
                size,
            )
            for k in range(group if panel == 0 and first > 1 else 0):
                _add_scattered(
                    tile, places, rows, values, spare[k * pitch :], np.bool_(False), row[k * size :]
                )


@helper
def _add_diagonal(
    tile: Tile,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    weights: Floats,
    out: Floats,
    size: int,
) -> None:
    packed, width, _, count, pitch = tile
    _add_scattered(tile, places, rows, values, weights, np.bool_(False), out)
    if values is not None:
        _add_scattered(tile, places, rows, values, weights, np.bool_(True), out[size:])
    dense.add_moments(
        packed, width, _whole(count), pitch, weights, out[size - width :], out[2 * size - width :]
    )


@helper
def _copy_sums_to_squares(diagonals: Floats, size: int, count: int) -> None:
    """The first `count` columns hold only zeros and ones, so `_add_diagonal` left out their squares."""
    for start in range(0, len(diagonals), 2 * size):
        for j in range(start, start + count):
            diagonals[size + j] = diagonals[j]


@kernel
def accumulate(
    matrix: Matrix,
    separate: Separate,
    centre: Floats,
    codes: Codes | None,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    span: Span,
    targets: tuple[Column, Column, Column, int],
    multiclass: int | None,
    coef: Floats,
    mode: int,
    work: Floats,
    gradient: Floats,
    curvature: Floats,
    moments: Floats,
) -> tuple[float, float, float]:
    """Add to `gradient` and `curvature`, and return the loss, the worst margin and the reach.

    `targets` is y, weight, offset and the offset's step, from the span's first row on. `coef` has a
    row for each score, then, if there is a direction, as many again; the reach is the most that it
    changes a score. Unless `moments` is empty, it gets Xᵀw and (X²)ᵀw.
    """
    first_row, end, tile_rows, ahead = span
    classes, size, width, pitch = (
        len(gradient) // coef.shape[1],
        coef.shape[1],
        len(centre),
        tile_rows + _PADDING,
    )
    y = work[_first_aligned(work) :]
    weights, h, spare, scores = y[pitch:], y[2 * pitch :], y[3 * pitch :], y[6 * pitch :]
    changes, residuals = scores[classes * pitch :], scores[len(coef) * pitch :]
    p = residuals[classes * pitch :]
    packed = p[classes * pitch :]
    loss, worst, reach = 0.0, -math.inf, 0.0
    for start in range(first_row, end, ahead):
        count = min(tile_rows, end - start)
        tile, whole, weighted = (packed, width, start, count, pitch), _whole(count), targets[1][0] != 0
        dense.pack(matrix, separate, centre, start, count, end, ahead, packed, pitch)
        if codes is not None:
            categorical.pack(codes, start, count, places)
        _scores(tile, places, rows, values, coef, scores)
        _add_offset(targets[2], targets[3], classes, start - first_row, count, pitch, spare, scores)
        read_into(targets[0], start - first_row, count, y)
        if weighted:
            read_into(targets[1], start - first_row, count, weights)
        for i in range(0, whole, LANES):
            present = first_lanes(count - i)
            store(y, i, where(present, load(y, i), 0.0))
            store(weights, i, where(present, load(weights, i) if weighted else splat(1.0), 0.0))

        if multiclass is not None:
            tile_loss, margin = families.multinomial(scores, y, weights, classes, whole, pitch, residuals, p)
            if mode == PRODUCT:
                families.multinomial_product(changes, p, weights, classes, whole, pitch, residuals)
            elif len(coef) > classes:
                reach = max(reach, families.multinomial_reach(changes, weights, classes, whole, pitch))
        else:
            tile_loss, margin = families.binomial(scores, y, weights, weighted, whole, residuals, h)
            if mode == PRODUCT:
                dense.multiply(changes, classes, whole, pitch, h, residuals)
            elif len(coef) > classes:
                reach = max(reach, families.binomial_reach(scores, changes, weights, whole))
        loss, worst = loss + tile_loss, max(worst, margin)
        _add_transposed(tile, places, rows, values, residuals, classes, gradient, size)

        if len(moments):
            _add_diagonal(tile, places, rows, values, weights, moments, size)
        if mode == HESSIAN:
            out = curvature
            for a in range(max(1, classes - 1)):
                for b in range(a + 1, max(2, classes)):
                    if multiclass is not None:
                        families.multinomial_curvature(p, weights, a, b, whole, pitch, h)
                    _add_gram(tile, places, rows, values, h, spare, out, size)
                    out = out[size * size :]
        elif mode == DIAGONAL:
            for a in range(classes):
                if multiclass is not None:
                    families.multinomial_curvature(p, weights, a, a, whole, pitch, h)
                _add_diagonal(tile, places, rows, values, h, curvature[2 * a * size :], size)
    if values is None:
        _copy_sums_to_squares(moments, size, size - width)
        _copy_sums_to_squares(curvature[: len(curvature) * (mode == DIAGONAL)], size, size - width)
    return loss, worst, reach


@helper
def _unpack(vectors: Floats, count: int, pitch: int, out: NDArray[Any]) -> None:
    for k in range(out.shape[1]):
        vector = vectors[k * pitch :]
        for i in range(count):
            out[i, k] = vector[i]


@kernel
def score(
    matrix: Matrix,
    separate: Separate,
    centre: Floats,
    codes: Codes | None,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    span: Span,
    offset: Column,
    coef: Floats,
    as_probability: bool,
    work: Floats,
    out: Floats,
) -> bool:
    """Write scores or probabilities, a column for each row of `coef`. Returns whether all are finite."""
    first_row, end, tile_rows, ahead = span
    outputs, pitch = len(coef), tile_rows + _PADDING
    spare = work[_first_aligned(work) :]
    scores, packed = spare[pitch:], spare[(1 + outputs) * pitch :]
    zero_if_finite = splat(0.0)
    for start in range(first_row, end, ahead):
        count = min(tile_rows, end - start)
        tile = (packed, len(centre), start, count, pitch)
        dense.pack(matrix, separate, centre, start, count, end, ahead, packed, pitch)
        if codes is not None:
            categorical.pack(codes, start, count, places)
        _scores(tile, places, rows, values, coef, scores)
        _add_offset(offset, np.int64(0), outputs, start - first_row, count, pitch, spare, scores)
        for i in range(0, count, LANES):
            for k in range(outputs):
                zero_if_finite += load(scores, k * pitch + i) * 0.0
            if as_probability and outputs == 1:
                store(scores, i, sigmoid_pair(load(scores, i))[0])
            elif as_probability:
                families.softmax(scores, outputs, i, pitch, scores)
        _unpack(scores, count, pitch, out[start - first_row :])
    return count_true(zero_if_finite != 0.0) == 0


@kernel
def softmax(
    matrix: Matrix, separate: Separate, zeros: Floats, span: Span, work: Floats, out: NDArray[Any]
) -> None:
    first_row, end, tile_rows, ahead = span
    packed, pitch = work[_first_aligned(work) :], tile_rows + _PADDING
    for start in range(first_row, end, ahead):
        count = min(tile_rows, end - start)
        dense.pack(matrix, separate, zeros, start, count, end, ahead, packed, pitch)
        for i in range(0, count, LANES):
            families.softmax(packed, len(zeros), i, pitch, packed)
        _unpack(packed, count, pitch, out[start - first_row :])
