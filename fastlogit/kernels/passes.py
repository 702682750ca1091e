"""One read of a block of rows, a tile at a time: any mix of matrix kinds under either family."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels import categorical, dense, families, in_place, products
from fastlogit.kernels.categorical import Codes, Places
from fastlogit.kernels.columns import Column, Floats, read_into
from fastlogit.kernels.compile import helper, inline, kernel
from fastlogit.kernels.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.in_place import PACKED
from fastlogit.kernels.products import Tile, padded
from fastlogit.kernels.simd import LANES, count_true, first_lanes, load, splat, store, store_first, where
from fastlogit.kernels.sparse import Rows, Values
from fastlogit.kernels.vector_math import sigmoid_pair

# What `accumulate` adds up beside the loss.
GRADIENT = 0
HESSIAN = 1  # the gradient, and for each pair of classes a Gram matrix: its first row and lower triangle
DIAGONAL = 2  # the gradient, and for each class Xᵀh and (X²)ᵀh
PRODUCT = 3  # the Hessian times the direction, in the gradient's place

Span: TypeAlias = tuple[int, int, int, int]  # first row, end, rows in a tile, rows from one tile to the next
# y, weight and offset from the span's first row on, and the bytes from one class's offset to the next
Targets: TypeAlias = tuple[Column, Column, Column, int]

_PADDING = 8  # keeps a tile's columns out of each other's cache sets


def workspace(tile_rows: int, columns: int, outputs: int) -> Floats:
    return np.empty((columns + 4 * outputs + 4 + MOST_VECTORS) * (tile_rows + _PADDING))


@helper
def _first_aligned(work: Floats) -> int:
    return int(-np.int64(work.ctypes.data) % 64 // 8)


@inline
def _tile_at(numeric: Numeric, layout: int, span: Span, start: int, packed: Floats) -> Tile:
    """Packs the numeric columns, unless they can be read in place."""
    _, end, tile_rows, ahead = span
    count, pitch = min(tile_rows, end - start), tile_rows + _PADDING
    if layout != PACKED and count % LANES == 0:
        return Tile(packed, 0, start, count, pitch)
    dense.pack(numeric, start, count, end, ahead, packed, pitch)
    return Tile(packed, len(numeric[2]), start, count, pitch)


@helper
def _read_targets(targets: Targets, start: int, count: int, y: Floats, weights: Floats) -> None:
    """The rows that pad the tile get no weight."""
    weighted = targets[1][0] != 0
    read_into(targets[0], start, count, y)
    if weighted:
        read_into(targets[1], start, count, weights)
    for i in range(0, padded(count), LANES):
        present = first_lanes(count - i)
        store(y, i, where(present, load(y, i), 0.0))
        store(weights, i, where(present, load(weights, i) if weighted else splat(1.0), 0.0))


@helper
def _add_offset(
    offset: Column, step: int, classes: int, start: int, count: int, pitch: int, spare: Floats, scores: Floats
) -> None:
    """The offsets of successive classes lie `step` bytes apart."""
    for k in range(classes if offset[0] else 0):
        read_into((offset[0] + k * step, offset[1], offset[2]), start, count, spare)
        for i in range(0, count, LANES):
            store(scores, k * pitch + i, load(scores, k * pitch + i) + load(spare, i))


@kernel
def accumulate(
    numeric: Numeric,
    codes: Codes | None,
    places: Places | None,
    rows: Rows | None,
    values: Values,
    span: Span,
    targets: Targets,
    multiclass: int | None,
    unpacked: bool | None,
    coef: Floats,
    mode: int,
    work: Floats,
    gradient: Floats,
    curvature: Floats,
    moments: Floats,
) -> tuple[float, float, float]:
    """Add to `gradient` and `curvature`, and return the loss, the worst margin and the reach.

    `coef` has a column for each score, then, if there is a direction, as many again; the reach is the
    most that it changes a score. Unless `moments` is empty, it gets Xᵀw and (X²)ᵀw. `unpacked` lets
    a pass of one score and two products read in place; None leaves that code out.
    """
    first_row, end, tile_rows, ahead = span
    size, pitch, weighted = len(coef), tile_rows + _PADDING, targets[1][0] != 0
    classes, scattered = len(gradient) // size, size - len(numeric[2])
    layout = in_place.layout(numeric) if unpacked is not None and unpacked else PACKED
    y = work[_first_aligned(work) :]
    weights, h, spare, scores = y[pitch:], y[2 * pitch :], y[3 * pitch :], y[(3 + MOST_VECTORS) * pitch :]
    changes, residuals = scores[classes * pitch :], scores[coef.shape[1] * pitch :]
    p = residuals[classes * pitch :]
    packed = p[classes * pitch :]
    loss, worst, reach = 0.0, -math.inf, 0.0
    for start in range(first_row, end, ahead):
        tile = _tile_at(numeric, layout, span, start, packed)
        count, whole = tile.rows, padded(tile.rows)
        if codes is not None:
            categorical.pack(codes, start, count, places)
        products.scores(tile, places, rows, values, coef, scores)
        if unpacked is not None and tile.width < len(numeric[2]):
            in_place.add_scores(
                numeric, layout, start, count, start + ahead, np.bool_(False), pitch, coef, scores
            )
        _add_offset(targets[2], targets[3], classes, start - first_row, count, pitch, spare, scores)
        _read_targets(targets, start - first_row, count, y, weights)
        if multiclass is not None:
            tile_loss, margin = families.multinomial(scores, y, weights, classes, whole, pitch, residuals, p)
            if mode == PRODUCT:
                families.multinomial_product(changes, p, weights, classes, whole, pitch, residuals)
            elif coef.shape[1] > classes:
                reach = max(reach, families.multinomial_reach(changes, weights, classes, whole, pitch))
        else:
            tile_loss, margin = families.binomial(scores, y, weights, weighted, whole, residuals, h)
            if mode == PRODUCT:
                dense.multiply(changes, classes, whole, pitch, h, residuals)
            elif coef.shape[1] > classes:
                reach = max(reach, families.binomial_reach(scores, changes, weights, whole))
        loss, worst = loss + tile_loss, max(worst, margin)
        products.add_transposed(tile, places, rows, values, residuals, classes, gradient, size)
        if unpacked is not None and tile.width < len(numeric[2]):
            in_place.add_transposed(
                numeric, layout, start, count, start + ahead, residuals, gradient[scattered:]
            )

        if len(moments):
            products.add_moments(tile, places, rows, values, weights, moments, size)
        if mode == HESSIAN:
            out = curvature
            for a in range(max(1, classes - 1)):
                for b in range(a + 1, max(2, classes)):
                    if multiclass is not None:
                        families.multinomial_curvature(p, weights, a, b, whole, pitch, h)
                    products.add_gram(tile, places, rows, values, h, spare, out, size)
                    out = out[size * size :]
        elif mode == DIAGONAL:
            for a in range(classes):
                if multiclass is not None:
                    families.multinomial_curvature(p, weights, a, a, whole, pitch, h)
                products.add_moments(tile, places, rows, values, h, curvature[2 * a * size :], size)
    if values is None:
        products.copy_sums_to_squares(moments, size, scattered)
        products.copy_sums_to_squares(curvature[: len(curvature) * (mode == DIAGONAL)], size, scattered)
    return loss, worst, reach


@helper
def _unpack(vectors: Floats, count: int, pitch: int, out: NDArray[Any]) -> None:
    if out.shape[1] == 1:
        for i in range(0, count, LANES):
            store_first(out, i, count - i, load(vectors, i))
        return
    for k in range(out.shape[1]):
        vector = vectors[k * pitch :]
        for i in range(count):
            out[i, k] = vector[i]


@kernel
def score(
    numeric: Numeric,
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
    """Write scores or probabilities, a column for each of `coef`'s. Returns whether all are finite."""
    first_row, end, tile_rows, ahead = span
    outputs, pitch = coef.shape[1], tile_rows + _PADDING
    spare = work[_first_aligned(work) :]
    scores, packed = spare[pitch:], spare[(1 + outputs) * pitch :]
    layout = in_place.layout(numeric) if outputs <= 2 else PACKED
    zero_if_finite = splat(0.0)
    for start in range(first_row, end, ahead):
        tile = _tile_at(numeric, layout, span, start, packed)
        count = tile.rows
        if codes is not None:
            categorical.pack(codes, start, count, places)
        products.scores(tile, places, rows, values, coef, scores)
        if tile.width < len(numeric[2]):
            in_place.add_scores(
                numeric, layout, start, count, start + ahead, np.bool_(True), pitch, coef, scores
            )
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
def softmax(numeric: Numeric, span: Span, work: Floats, out: NDArray[Any]) -> None:
    first_row, end, tile_rows, ahead = span
    packed, pitch = work[_first_aligned(work) :], tile_rows + _PADDING
    for start in range(first_row, end, ahead):
        count = min(tile_rows, end - start)
        dense.pack(numeric, start, count, end, ahead, packed, pitch)
        for i in range(0, count, LANES):
            families.softmax(packed, out.shape[1], i, pitch, packed)
        _unpack(packed, count, pitch, out[start - first_row :])
