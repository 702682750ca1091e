"""Three classes or more: a score for each, and y is the class's number."""

import math

from fastlogit.kernels.families.tile_pass import RowFunctions, Vectors, accumulate_for, residuals_for
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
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
from fastlogit.kernels.runtime.vector_math import log1p, softmax_at


@helper
def _evaluate(tile: Vectors, rows: int, weighted: bool) -> tuple[float, float]:
    classes, pitch, scores, p = tile.n_scores, tile.pitch, tile.scores, tile.probabilities
    loss = splat(0.0)
    worst = splat(-math.inf)
    for i in range(0, rows, LANES):
        top = softmax_at(scores, classes, i, pitch, p)
        label, weight = load(tile.y, i), load(tile.weights, i)
        own_score = own = others = largest = splat(0.0)
        rival = splat(-math.inf)
        for k in range(classes):
            z, share, mine = load(scores, k * pitch + i), load(p, k * pitch + i), label == k
            own_score, own = where(mine, z, own_score), where(mine, share, own)
            rival, others = where(mine, rival, maximum(z, rival)), where(mine, others, others + share)
            largest = maximum(share, largest)
        for k in range(classes):
            store(tile.residuals, k * pitch + i, weight * where(label == k, -others, load(p, k * pitch + i)))
        loss = fma(weight, top - own_score + log1p((others + (own - largest)) / largest), loss)
        worst = maximum(where(weight > 0.0, rival - own_score, worst), worst)
    return lane_sum(loss), lane_max(worst)


@helper
def _max_change(tile: Vectors, rows: int) -> float:
    """Of the log-odds between any two classes."""
    largest = splat(0.0)
    for i in range(0, rows, LANES):
        low = high = load(tile.changes, i)
        for k in range(1, tile.n_scores):
            change = load(tile.changes, k * tile.pitch + i)
            low, high = minimum(change, low), maximum(change, high)
        largest = maximum(where(load(tile.weights, i) > 0.0, high - low, largest), largest)
    return lane_max(largest)


@helper
def _curvature_times(tile: Vectors, rows: int) -> None:
    pitch, p, changes = tile.pitch, tile.probabilities, tile.changes
    for i in range(0, rows, LANES):
        mean = splat(0.0)
        for k in range(tile.n_scores):
            mean = fma(load(p, k * pitch + i), load(changes, k * pitch + i), mean)
        for k in range(tile.n_scores):
            at = k * pitch + i
            store(tile.residuals, at, load(tile.weights, i) * load(p, at) * (load(changes, at) - mean))


@helper
def _pair_curvature(tile: Vectors, rows: int, a: int, b: int) -> None:
    for i in range(0, rows, LANES):
        first, second = (
            load(tile.probabilities, a * tile.pitch + i),
            load(tile.probabilities, b * tile.pitch + i),
        )
        store(tile.curvature, i, load(tile.weights, i) * first * (1.0 - second if a == b else second))


_ROW_FUNCTIONS = RowFunctions(_evaluate, _max_change, _curvature_times, _pair_curvature)
accumulate = kernel(accumulate_for(_ROW_FUNCTIONS, many_scores=True))
residuals = kernel(residuals_for(_ROW_FUNCTIONS))
