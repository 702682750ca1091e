"""One read of a block of rows with the classes in the vector lanes, for fits that hold no Hessian.

A row's probabilities can be kept, and a product with the Hessian is then two matrix products and no exp.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlogit.kernels.matrix import panels
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.panels import TILE_ROWS
from fastlogit.kernels.matrix.runs import Reals, store_rounded, widened
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Column, number_at
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    first_lanes,
    fma,
    lane_max,
    lane_sum,
    maximum,
    splat,
    where,
)
from fastlogit.kernels.runtime.vector_math import exp_nonpositive

# What a pass adds up.
GRADIENT = 0
PRODUCT = 1  # the Hessian times the direction
DIAGONAL = 2  # Xᵀh and then (X²)ᵀh, where h is each row's curvature in each class

_NEGLIGIBLE = 1e-20  # a probability whose products could be subnormal in float32, and so slow


class Panels(NamedTuple):
    coef: Reals
    direction: Reals  # may be empty for a gradient


class Room(NamedTuple):
    """For one tile."""

    packed: Reals
    probabilities: Reals
    residuals: Reals


@inline
def _unless_negligible(p: Vector, out: Reals) -> Vector:
    return where(p < _NEGLIGIBLE, 0.0, p) if out.itemsize == 4 else p


@helper
def _softmax(scores: Reals, at: int, classes: int, label: int) -> tuple[float, float, float]:
    """Turn a row's scores into probabilities. Returns its loss, its margin and the other classes' share."""
    own, pitch = np.float64(scores[at, label]), scores.shape[1]
    scores[at, label], highest, total = -math.inf, splat(-math.inf), splat(0.0)
    for k in range(0, classes, LANES):
        highest = maximum(
            where(first_lanes(classes - k), widened(scores, at * pitch + k), -math.inf), highest
        )
    rival = lane_max(highest)
    top = max(rival, own)
    for k in range(0, pitch, LANES):
        share = where(first_lanes(classes - k), exp_nonpositive(widened(scores, at * pitch + k) - top), 0.0)
        total += share
        store_rounded(scores, at * pitch + k, _unless_negligible(share, scores))
    others, mine = lane_sum(total), math.exp(own - top)
    scale = 1 / (others + mine)
    for k in range(0, pitch, LANES):
        store_rounded(scores, at * pitch + k, widened(scores, at * pitch + k) * scale)
    scores[at, label] = mine * scale
    return top - own + math.log1p(others + (mine - 1)), rival - own, others * scale


@helper
def _spread(changes: Reals, at: int, classes: int) -> float:
    """The most that one row's log-odds change between any two classes."""
    high = low = splat(-math.inf)
    for k in range(0, classes, LANES):
        change, present = widened(changes, at * changes.shape[1] + k), first_lanes(classes - k)
        high, low = where(present, maximum(change, high), high), where(present, maximum(-change, low), low)
    return lane_max(high) + lane_max(low)


@helper
def _curvature_times(p: Reals, at: int, label: int, weight: float, changes: Reals) -> None:
    """Changes are taken from the row's own class's, so that nothing cancels when that is nearly certain."""
    own, mean, pitch = changes[at, label], splat(0.0), p.shape[1]
    for k in range(at * pitch, (at + 1) * pitch, LANES):
        mean = fma(widened(p, k), widened(changes, k) - own, mean)
    shift = lane_sum(mean)
    for k in range(at * pitch, (at + 1) * pitch, LANES):
        store_rounded(changes, k, widened(p, k) * weight * (widened(changes, k) - own - shift))


@kernel
def accumulate(
    numeric: Numeric,
    categories: Categories | None,
    rows: SparseRows | None,
    span: tuple[int, int],
    y: Column,
    weights: Column,
    classes: int,
    mode: int,
    given: Panels,
    kept: Reals,
    room: Room,
    out: Reals,
) -> tuple[float, float, float]:
    """Add to `out`. A gradient returns the loss, the worst margin and the largest change of log-odds.

    Unless `kept` is empty, a gradient writes the rows' probabilities there and the other modes read them.
    """
    (coef, direction), (first, end), residuals = given, span, room.residuals
    loss, worst_margin, change, pitch = 0.0, -math.inf, 0.0, out.shape[1]
    evaluates, p = mode == GRADIENT or not len(kept), room.probabilities
    for start in range(first, end, TILE_ROWS):
        tile = panels.pack(numeric, categories, start, min(TILE_ROWS, end - start), room.packed)
        if evaluates:
            panels.times(tile, categories, rows, start, coef, p)
        if len(direction):
            panels.times(tile, categories, rows, start, direction, residuals)
        for i in range(tile.rows):
            row = start - first + i
            label = np.int64(number_at(y[0] + row * y[1], y[2]))
            weight = number_at(weights[0] + row * weights[1], weights[2]) if weights[0] else 1.0
            row_loss = margin = others = 0.0
            if evaluates:
                row_loss, margin, others = _softmax(p, i, classes, label)
            for k in range(0, pitch if len(kept) else 0, LANES):
                if evaluates:
                    store_rounded(kept, row * pitch + k, _unless_negligible(widened(p, i * pitch + k), kept))
                else:
                    store_rounded(p, i * pitch + k, widened(kept, row * pitch + k))
            if mode == PRODUCT:
                _curvature_times(p, i, label, weight, residuals)
                continue
            if mode == GRADIENT and weight > 0:
                loss, worst_margin = loss + weight * row_loss, max(worst_margin, margin)
                change = max(change, _spread(residuals, i, classes) if len(direction) else 0.0)
            for k in range(i * pitch, (i + 1) * pitch, LANES):
                share = widened(p, k)
                store_rounded(residuals, k, weight * (share if mode == GRADIENT else share * (1.0 - share)))
            if mode == GRADIENT:
                residuals[i, label] = -weight * others
        size = len(out) // 2 if mode == DIAGONAL else len(out)
        panels.add_transposed(tile, categories, rows, start, np.bool_(False), residuals, out[:size])
        if mode == DIAGONAL:
            panels.square(tile)
            panels.add_transposed(tile, categories, rows, start, np.bool_(True), residuals, out[size:])
    return loss, worst_margin, change
