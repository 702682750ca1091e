"""Ordered classes: one score, which each row compares with the cutpoints below and above its class.

To this pass a row is two binary ones: an event at its lower cutpoint and a non-event at its upper one.
The first cutpoint is zero, and each later one adds a gap to the one before.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlogit.kernels.families.binomial import unless_saturated
from fastlogit.kernels.families.tile_pass import HESSIAN, PRODUCT, Targets, Totals, read_outcomes
from fastlogit.kernels.matrix import products
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned, padded
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Floats, for_reading, lesser
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    fma,
    lane_max,
    lane_sum,
    load,
    load_first,
    maximum,
    splat,
    store,
    where,
)
from fastlogit.kernels.runtime.vector_math import log1p, sigmoid_pair

_VECTORS = 11  # in `_Rows`


class ByGap(NamedTuple):
    """What a pass adds up for each gap, which is the width of one of the inner classes."""

    weight: Floats  # of that class
    residuals: Floats  # at the cutpoints above the gap
    curvature: Floats  # Xᵀh at those cutpoints, one gap after another


class _Rows(NamedTuple):
    """A tile's values by row. The last four hold two vectors: at the lower cutpoint, then at the upper."""

    pitch: int
    y: Floats
    weights: Floats
    combined: Floats  # the weights of one product with X
    scores: Floats
    changes: Floats
    residuals: Floats
    curvature: Floats


def workspace(tile_rows: int, columns: int) -> Floats:
    return products.workspace(tile_rows, MOST_VECTORS + _VECTORS + columns)


@helper
def _read_rows(targets: Targets, start: int, count: int, cuts: Floats, spare: Floats, rows: _Rows) -> None:
    """X·b and its change arrive in `residuals`, and are measured from the cutpoints."""
    pitch, y = rows.pitch, rows.y
    read_outcomes(targets, start, count, y, rows.weights)
    for i in range(padded(count)):
        k, score, change = np.int64(y[i]), rows.residuals[i], rows.residuals[pitch + i]
        rows.scores[i], rows.scores[pitch + i] = score - cuts[k, 0], score - cuts[k + 1, 0]
        rows.changes[i], rows.changes[pitch + i] = change - cuts[k, 1], change - cuts[k + 1, 1]
    products.add_columns(
        targets.offset, targets.offset_step, np.int64(2), start, count, pitch, spare, rows.scores
    )


@inline
def _sigmoid_pair(z: Vector) -> tuple[Vector, Vector, Vector]:
    """An outer class's missing cutpoint is infinitely far. To let exp underflow there would be slow."""
    finite = abs(z) != math.inf  # NaN passes through
    p, q, e = sigmoid_pair(where(finite, z, 0.0))
    limit = where(z > 0.0, 1.0, 0.0)
    return where(finite, p, limit), where(finite, q, 1.0 - limit), where(finite, e, 0.0)


@helper
def _evaluate(rows: _Rows, count: int, along_change: bool) -> tuple[float, float, float]:
    """Sets the residuals, or their change, and the curvature. Returns the loss, worst margin and change."""
    loss, worst, largest, pitch = splat(0.0), splat(-math.inf), splat(0.0), rows.pitch
    for i in range(0, count, LANES):
        low, high, weight = load(rows.scores, i), load(rows.scores, pitch + i), load(rows.weights, i)
        low_change, high_change = load(rows.changes, i), load(rows.changes, pitch + i)
        p_low, q_low, e_low = _sigmoid_pair(low)
        p_high, q_high, e_high = _sigmoid_pair(high)
        h_low, h_high = weight * p_low * q_low, weight * p_high * q_high
        r_low = h_low * low_change if along_change else -(weight * q_low)
        r_high = h_high * high_change if along_change else weight * p_high
        store(rows.residuals, i, r_low)
        store(rows.residuals, pitch + i, r_high)
        store(rows.curvature, i, h_low)
        store(rows.curvature, pitch + i, h_high)
        store(rows.combined, i, r_low + r_high)
        wrong = maximum(0.0, -low) + maximum(0.0, high)
        loss = fma(weight, wrong + log1p(fma(e_low, e_high, e_low + e_high)), loss)
        change = maximum(unless_saturated(low, low_change), unless_saturated(high, high_change))
        worst = maximum(where(weight > 0.0, maximum(-low, high), worst), worst)
        largest = maximum(where(weight > 0.0, change, largest), largest)
    return lane_sum(loss), lane_max(worst), lane_max(largest)


@helper
def _from_cutpoint(first: float, both: Floats, count: int, rows: _Rows) -> tuple[float, float]:
    """Add up each row's values from the `first` cutpoint on. Returns the total, and that class's weight."""
    total = weight = splat(0.0)
    for i in range(0, count, LANES):
        y = load(rows.y, i)
        value = where(y > first, load(both, i), 0.0) + where(y >= first, load(both, rows.pitch + i), 0.0)
        store(rows.combined, i, value)
        total += value
        weight += where(y == first, load(rows.weights, i), 0.0)
    return lane_sum(total), lane_sum(weight)


@kernel
def accumulate(
    numeric: Numeric,
    categories: Categories | None,
    sparse: SparseRows | None,
    span: Span,
    targets: Targets,
    coef: Floats,
    cuts: Floats,
    mode: int,
    work: Floats,
    totals: Totals,
    by_gap: ByGap,
) -> tuple[float, float, float]:
    """Like `tile_pass`'s. `coef` and `cuts` have a second column, for the direction.

    `cuts` has a row for each cutpoint, between one of -inf and one of inf.
    """
    (gradient, curvature, moments), fixed, one = totals, for_reading(coef), np.int64(1)
    size, pitch, spare = len(coef), span.tile_rows + PADDING, work[first_aligned(work) :]
    room = spare[MOST_VECTORS * pitch :]
    rows = _Rows(
        pitch,
        room,
        room[pitch:],
        room[2 * pitch :],
        room[3 * pitch :],
        room[5 * pitch :],
        room[7 * pitch :],
        room[9 * pitch :],
    )
    loss, worst_margin, max_change = 0.0, -math.inf, 0.0
    for start in range(span.first, span.end, span.ahead):
        tile = products.tile_at(numeric, categories, np.int64(PACKED), span, start, room[_VECTORS * pitch :])
        whole = padded(tile.rows)
        products.times(tile, categories, sparse, fixed, rows.residuals)
        _read_rows(targets, start - span.first, tile.rows, cuts, spare, rows)
        tile_loss, margin, change = _evaluate(rows, whole, mode == PRODUCT)
        loss, worst_margin, max_change = loss + tile_loss, max(worst_margin, margin), max(max_change, change)
        products.add_transposed(tile, categories, sparse, rows.combined, one, gradient, size)
        if len(moments):
            products.add_moments(tile, categories, sparse, rows.weights, moments, size)
        for gap in range(len(by_gap.weight)):
            residuals, weight = _from_cutpoint(gap + 1.0, rows.residuals, whole, rows)
            by_gap.residuals[gap] += residuals
            by_gap.weight[gap] += weight
            if mode == HESSIAN:
                _from_cutpoint(gap + 1.0, rows.curvature, whole, rows)
                out = by_gap.curvature[gap * size :]
                products.add_transposed(tile, categories, sparse, rows.combined, one, out, size)
        if mode == HESSIAN:
            _from_cutpoint(np.float64(0), rows.curvature, whole, rows)
            products.add_gram(tile, categories, sparse, rows.combined, spare, curvature, size)
    return loss, worst_margin, max_change


@kernel
def probabilities(scores: Floats, cuts: Floats, factors: Floats, lanes: Floats, out: Floats) -> None:
    """Each class's, with no cancellation: P(above its lower cutpoint) · P(below its upper) · its factor."""
    for start in range(0, len(scores), LANES):
        count = lesser(LANES, len(scores) - start)
        score, above_lower = load_first(scores, start, count), splat(1.0)
        for k in range(len(factors)):
            above, below, _ = _sigmoid_pair(score - cuts[k + 1])
            store(lanes, 0, above_lower * below * factors[k])
            for lane in range(count):
                out[start + lane, k] = lanes[lane]
            above_lower = above
