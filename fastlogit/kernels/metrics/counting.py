"""Confusion counts over a span of rows."""

import math

import numpy as np

from fastlogit.kernels.runtime.columns import Column, Floats, prefetch, read, weights_at
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    count_true,
    first_lanes,
    fma,
    lane_sum,
    minimum,
    splat,
    store,
    where,
)
from fastlogit.kernels.runtime.vector_math import is_fraction, is_label

Cells = tuple[float, float, float, float, float]

TILE = 64 * LANES
_TWO_52 = 2.0**52
_AHEAD = 512  # rows: the processor does not fetch past the end of a page by itself


@helper
def _count(y: Column, scores: Column, threshold: float, start: int, stop: int) -> Cells:
    """For whole vectors."""
    called = tp = positives = sound = 0
    for i in range(start, stop, LANES):
        prefetch(scores[0] + (i + _AHEAD) * scores[1])
        label, score = read(y, i, stop), read(scores, i, stop)
        is_called, is_positive = score >= threshold, label == 1.0
        sound += count_true((score == score) & (is_positive | (label == 0.0)))
        called, positives = called + count_true(is_called), positives + count_true(is_positive)
        tp += count_true(is_called & is_positive)
    tn = float(sound - called - positives + tp) if sound == stop - start else math.nan
    return tn, float(called - tp), float(positives - tp), float(tp), 0.0


@helper
def _weigh(y: Column, scores: Column, weights: Column, threshold: float, start: int, stop: int) -> Cells:
    tn = fp = fn = tp = splat(0.0)
    sound, fractions = first_lanes(LANES), 0
    for i in range(start, stop, LANES):
        label, score, weight = read(y, i, stop), read(scores, i, stop), weights_at(weights, i, stop)
        sound &= is_label(label) & (score == score) & (weight >= 0.0)
        fractions += count_true(is_fraction(weight))
        called = where(score >= threshold, weight, 0.0)
        tn, fp = fma(weight - called, 1.0 - label, tn), fma(called, 1.0 - label, fp)
        fn, tp = fma(weight - called, label, fn), fma(called, label, tp)
    return lane_sum(where(sound, tn, math.nan)), lane_sum(fp), lane_sum(fn), lane_sum(tp), float(fractions)


@kernel
def confusion(y: Column, scores: Column, weights: Column, threshold: float, start: int, stop: int) -> Cells:
    """The weights of tn, fp, fn and tp, and the count of fractional weights.

    tn is NaN unless every label is 0 or 1, no score is NaN and no weight is negative.
    """
    counted = start if weights[0] else stop - (stop - start) % LANES
    tn, fp, fn, tp, fractions = _count(y, scores, threshold, start, counted)
    for first in range(counted, stop, TILE):
        a, b, c, d, e = _weigh(y, scores, weights, threshold, first, min(first + TILE, stop))
        tn, fp, fn, tp, fractions = tn + a, fp + b, fn + c, tp + d, fractions + e
    return tn, fp, fn, tp, fractions


@kernel
def cross_count(
    true: Column,
    called: Column,
    weights: Column,
    width: int,
    tiles: Floats,
    counts: Floats,
    start: int,
    stop: int,
) -> bool:
    """Add each row's weight to `counts[true * width + called]`. `tiles` has two rows of `TILE`.

    Without weights, `counts` is used as int64, which adds sooner. Returns False at a code that lies outside.
    """
    height = len(counts) // width
    cells, amounts, tallies = tiles[0], tiles[1], counts.view(np.int64)
    places = cells.view(np.uint64)
    for first in range(start, stop, TILE):
        length = min(TILE, stop - first)
        inside = first_lanes(LANES)
        for i in range(0, length, LANES):
            row, column = read(true, first + i, stop), read(called, first + i, stop)
            inside &= (minimum(row, column) >= 0.0) & (row < height) & (column < width)
            store(cells, i, fma(row, width, column) + _TWO_52)  # leaves the number in the low bits
            if weights[0]:
                store(amounts, i, read(weights, first + i, stop))
        if count_true(inside) < LANES:
            return False
        if weights[0]:
            for i in range(length):
                counts[np.uint32(places[np.uint64(i)])] += amounts[np.uint64(i)]
        else:
            for i in range(length):
                tallies[np.uint32(places[np.uint64(i)])] += 1
    return True
