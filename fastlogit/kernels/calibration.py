"""Sums that compare probabilities with outcomes, over a span of rows."""

import math

import numpy as np

from fastlogit.kernels.columns import Column, Floats, number_at, read, weights_at, word_at
from fastlogit.kernels.compile import kernel
from fastlogit.kernels.simd import LANES, lane_max, lane_sum, maximum, minimum, splat, where


@kernel
def add_to_bins(
    y: Column, p: Column, weights: Column, scale: float, edges: Floats, sums: Floats, start: int, stop: int
) -> None:
    """Add to each bin's row of `sums` the weight, that of the positives, and the weighted probability."""
    bins = len(edges) - 1
    for row in range(start, stop):
        value = number_at(p[0] + row * p[1], p[2])
        weight = scale * (number_at(weights[0] + row * weights[1], weights[2]) if weights[0] else 1.0)
        at, width = 0, bins
        while width > 1:  # bisection with no branch on the value
            at += (width // 2) * (edges[np.uint64(at + width // 2)] <= value)
            width -= width // 2
        cells = sums[np.uint64(at)]
        cells[0] += weight
        cells[1] += weight * (word_at(y[0] + row * y[1], 1) != 0)
        cells[2] += weight * value


@kernel
def class_extent(
    y: Column, z: Column, weights: Column, label: float, start: int, stop: int
) -> tuple[float, float, float, float]:
    """Of one class's finite logits: the weight, the weighted sum, the least and the greatest."""
    total = moment = splat(0.0)
    low = high = splat(-math.inf)
    for i in range(start, stop, LANES):
        value, weight = read(z, i, stop), weights_at(weights, i, stop)
        kept = (minimum(read(y, i, stop), 1.0) == label) & (abs(value) < math.inf) & (weight > 0.0)
        total += where(kept, weight, 0.0)
        moment += where(kept, weight * value, 0.0)
        low, high = maximum(where(kept, -value, low), low), maximum(where(kept, value, high), high)
    return lane_sum(total), lane_sum(moment), -lane_max(low), lane_max(high)
