"""Sums over a table of counts, which `ranking` describes.

Each class is multiplied by a power of two that brings its total near 1. Products then neither overflow
nor underflow, and those of whole numbers stay exact.
"""

import numpy as np

from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    fma,
    lane_max,
    lane_sum,
    load_first,
    maximum,
    splat,
    where,
)


@inline
def _step(counts: Floats, k: int, scale: float) -> tuple[Vector, Vector]:
    """The weight at each key after entry `k`, and the weight above it plus half of that."""
    left = len(counts) - 1 - k
    above, through = load_first(counts, k, left) * scale, load_first(counts, k + 1, left) * scale
    return through - above, 0.5 * (above + through)


@kernel
def count_pairs(fp: Floats, tp: Floats, fp_scale: float, tp_scale: float) -> tuple[float, float]:
    """The pairs with the positive above, and those with the negative above. A tie is half of each."""
    right = wrong = splat(0.0)
    for k in range(0, len(fp) - 1, LANES):
        negatives, negatives_above = _step(fp, k, fp_scale)
        positives, positives_above = _step(tp, k, tp_scale)
        right = fma(negatives, positives_above, right)
        wrong = fma(positives, negatives_above, wrong)
    return lane_sum(right), lane_sum(wrong)


@kernel
def spread(own: Floats, other: Floats, own_scale: float, other_scale: float, centre: float) -> float:
    """The sum over one class of the squared distance from `centre` of the other's weight above it."""
    squares = splat(0.0)
    for k in range(0, len(own) - 1, LANES):
        distance = _step(other, k, other_scale)[1] - centre
        squares = fma(_step(own, k, own_scale)[0] * distance, distance, squares)
    return lane_sum(squares)


@kernel
def sum_precisions(fp: Floats, tp: Floats, tp_scale: float) -> float:
    """The sum over the positives of the precision at their key."""
    total = splat(0.0)
    for k in range(0, len(fp) - 1, LANES):
        false, true = load_first(fp, k + 1, len(fp) - 1 - k), load_first(tp, k + 1, len(fp) - 1 - k)
        total += where(true > 0.0, _step(tp, k, tp_scale)[0] * (true / (true + false)), 0.0)
    return lane_sum(total)


@kernel
def widest_gap(fp: Floats, tp: Floats, negatives: float, positives: float) -> float:
    widest = splat(0.0)
    for k in range(0, len(fp), LANES):
        gap = load_first(tp, k, len(fp) - k) / positives - load_first(fp, k, len(fp) - k) / negatives
        widest = maximum(abs(gap), widest)
    return lane_max(widest)


@inline
def _shares_reached(fp: Floats, tp: Floats, k: int, total: float, steps: float) -> float:
    return np.floor((fp[k] + tp[k]) / total * steps)


@kernel
def find_quantile_ends(fp: Floats, tp: Floats, total: float, steps: float, places: Indices) -> int:
    """List the first entries to reach each of `steps` equal shares of `total`, and count them."""
    count = last = 0
    while True:
        reached, end = _shares_reached(fp, tp, last, total, steps), len(fp)
        while end - last > 1:
            middle = (last + end) // 2
            if _shares_reached(fp, tp, middle, total, steps) > reached:
                end = middle
            else:
                last = middle
        if end == len(fp):
            return count
        places[count] = last = end
        count += 1
