"""Sums that compare probabilities with outcomes, over a span of rows."""

import math

import numpy as np

from fastlogit.kernels.columns import Column, Floats, number_at, read, weights_at, word_at
from fastlogit.kernels.compile import kernel
from fastlogit.kernels.simd import LANES, fma, lane_max, lane_sum, maximum, minimum, splat, where
from fastlogit.kernels.vector_math import sigmoid_pair


@kernel
def add_to_bins(
    y: Column, p: Column, weights: Column, scale: float, edges: Floats, sums: Floats, start: int, stop: int
) -> None:
    """Add to each bin's row of `sums` the weight, that of the positives, and the weighted probability."""
    bins = len(edges) - 1
    for row in range(start, stop):
        value = number_at(p[0] + row * p[1], p[2])
        weight = scale * (number_at(weights[0] + row * weights[1], weights[2]) if weights[0] else 1.0)
        at = min(int(value * bins), bins - 1)  # right, bar rounding, if the bins are equally wide
        if value < edges[at] or value >= edges[at + 1]:
            at, width = 0, bins
            while width > 1:
                at += (width // 2) * (edges[at + width // 2] <= value)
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


@kernel
def line_sums(
    y: Column, z: Column, weights: Column, centre: float, level: float, slope: float, start: int, stop: int
) -> tuple[float, float, float, float, float]:
    """The gradient and Hessian of the log loss of log-odds = level + slope · (z - centre)."""
    g0 = g1 = h00 = h01 = h11 = splat(0.0)
    for i in range(start, stop, LANES):
        x, positive = read(z, i, stop) - centre, read(y, i, stop) != 0.0
        weight = where(abs(x) < math.inf, weights_at(weights, i, stop), 0.0)
        x = where(abs(x) < math.inf, x, 0.0)
        p, q, _ = sigmoid_pair(fma(x, slope, level))
        residual, curvature = weight * where(positive, -q, p), weight * p * q
        g0, g1 = g0 + residual, fma(residual, x, g1)
        h00, h01, h11 = h00 + curvature, fma(curvature, x, h01), fma(curvature * x, x, h11)
    return lane_sum(g0), lane_sum(g1), lane_sum(h00), lane_sum(h01), lane_sum(h11)
