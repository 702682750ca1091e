"""Sums that compare probabilities with outcomes, over a span of rows."""

import math

import numpy as np

from fastlogit.kernels.runtime.columns import Column, Floats, number_at, read, weights_at, word_at
from fastlogit.kernels.runtime.compile import kernel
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

FEW_BINS = 24  # up to here, a vector pass for each bin beats a search for each row
TILE = 128 * LANES


@kernel
def add_to_few_bins(
    y: Column,
    p: Column,
    weights: Column,
    scale: float,
    edges: Floats,
    sums: Floats,
    tiles: Floats,
    start: int,
    stop: int,
) -> None:
    """As `add_to_bins`. `tiles` has three rows of room, each a multiple of `LANES` long."""
    values, amounts, hits, bins = tiles[0], tiles[1], tiles[2], len(edges) - 1
    for first in range(start, stop, len(values)):
        length = min(len(values), stop - first)
        for i in range(0, length, LANES):
            weight = weights_at(weights, first + i, stop) * scale
            store(values, i, read(p, first + i, stop))
            store(amounts, i, weight)
            store(hits, i, where(read(y, first + i, stop) != 0.0, weight, 0.0))
        for at in range(bins):
            low, high = edges[at], edges[at + 1] if at + 1 < bins else math.inf
            total = positives = predicted = splat(0.0)
            for i in range(0, length, LANES):
                value = load(values, i)
                inside = (value >= low) & (value < high)
                weight = where(inside, load(amounts, i), 0.0)
                total, predicted = total + weight, fma(weight, value, predicted)
                positives += where(inside, load(hits, i), 0.0)
            sums[at, 0] += lane_sum(total)
            sums[at, 1] += lane_sum(positives)
            sums[at, 2] += lane_sum(predicted)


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
