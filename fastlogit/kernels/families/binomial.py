"""Two classes: one score, the log-odds, and y is the share of events."""

import math

from fastlogit.kernels.families.tile_pass import RowFunctions, Vectors, accumulate_for, residuals_for
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from fastlogit.kernels.runtime.vector_math import log1p, log1p_of_share, sigmoid_pair

SATURATED = 746.0  # beyond this score, a row's residual and curvature are exactly zero


@helper
def _evaluate(tile: Vectors, rows: int, weighted: bool) -> tuple[float, float]:
    """Unless `weighted`, the weights are 0 or 1."""
    loss = product = splat(0.0)
    worst = splat(-math.inf)
    for i in range(0, rows, LANES):
        z, events, weight = load(tile.scores, i), load(tile.y, i), load(tile.weights, i)
        p, q, e = sigmoid_pair(z)
        store(tile.residuals, i, weight * (p * (1.0 - events) - q * events))
        store(tile.curvature, i, weight * p * q)
        wrong_share = where(z > 0.0, 1.0 - events, events)
        loss = fma(weight * wrong_share, abs(z), loss)
        worst = maximum(where(weight > 0.0, where(wrong_share > 0.0, abs(z), -abs(z)), worst), worst)
        if weighted:
            loss = fma(weight, log1p_of_share(e), loss)
        else:
            # Σ log(1 + e) is the log of a product, kept less one so that small losses stay accurate.
            product = fma(product + 1.0, e * weight, product)
    return lane_sum(loss + log1p(product)), lane_max(worst)


@inline
def unless_saturated(z: Vector, change: Vector) -> Vector:
    """The size of the change that led to `z`; zero if the row mattered neither before nor after."""
    saturated = (minimum(z, z - change) > SATURATED) | (maximum(z, z - change) < -SATURATED)
    return where(saturated, 0.0, abs(change))


@helper
def _max_change(tile: Vectors, rows: int) -> float:
    largest = splat(0.0)
    for i in range(0, rows, LANES):
        change = unless_saturated(load(tile.scores, i), load(tile.changes, i))
        largest = maximum(where(load(tile.weights, i) > 0.0, change, largest), largest)
    return lane_max(largest)


@inline
def _curvature_times(tile: Vectors, rows: int) -> None:
    for i in range(0, rows, LANES):
        store(tile.residuals, i, load(tile.changes, i) * load(tile.curvature, i))


@inline
def _pair_curvature(tile: Vectors, rows: int, a: int, b: int) -> None:
    """There is one pair, whose curvature `_evaluate` has set."""


ROW_FUNCTIONS = RowFunctions(_evaluate, _max_change, _curvature_times, _pair_curvature)
accumulate = kernel(accumulate_for(ROW_FUNCTIONS, reads_in_place=True))
residuals = kernel(residuals_for(ROW_FUNCTIONS))
