"""Losses, summed over a span of rows.

Each kernel checks its input as it goes and returns NaN first if something is wrong; the caller then
finds out what. A kernel returns the weighted sum of losses and the sum of weights.
"""

import math

from fastlogit.kernels.runtime.columns import Column, Floats, item_size, read, square_at, weights_at
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Mask,
    Vector,
    count_true,
    first_lanes,
    fma,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    transposed,
    where,
)
from fastlogit.kernels.runtime.vector_math import exp_nonpositive, is_label, log, log1p, log1p_of_share

LOG_LOSS, FROM_LOGITS, BRIER = 0, 1, 2
# How far from 1 a row of probabilities may sum: enough for values that were rounded for a file.
SUM_TOLERANCE = 0.02

_TILE = 64 * LANES  # one logarithm serves 64 rows


@inline
def _times(weight: Vector, loss: Vector) -> Vector:
    """The product, in which a weight of zero cancels an infinite loss."""
    return where(weight == 0.0, 0.0, weight * loss)


@inline
def _is_share(value: Vector) -> Mask:
    return (value >= 0.0) & (value <= 1.0)


@inline
def _hinge(y: Vector, z: Vector) -> Vector:
    """The log loss of a logit, less log(1 + e^-|z|)."""
    return _times(where(z > 0.0, 1.0 - y, y), abs(z))


@helper
def _by_product_of_probabilities(y: Column, p: Column, start: int, stop: int) -> float:
    """The loss of a tile of whole vectors of 0/1 labels, or NaN if it must be taken row by row."""
    hit, miss = splat(1.0), splat(0.0)  # the product, and 1 less it, which is exact where losses are tiny
    sound = first_lanes(LANES)
    for i in range(start, stop, LANES):
        label, value = read(y, i, stop), read(p, i, stop)
        sound &= is_label(label) & _is_share(value)
        right = where(label == 1.0, value, 1.0 - value)
        miss = fma(where(label == 1.0, 1.0 - value, value), hit, miss)
        hit *= right
    if count_true(sound & (hit > 1e-300)) < LANES:
        return math.nan
    return -lane_sum(where(miss < 0.5, log1p(-miss), log(hit)))


@helper
def _by_product_of_logits(y: Column, z: Column, start: int, stop: int) -> float:
    """The loss of a tile of whole vectors, or NaN."""
    hinges = excess = splat(0.0)  # excess is the product of the (1 + e), less 1
    sound = first_lanes(LANES)
    for i in range(start, stop, LANES):
        share, value = read(y, i, stop), read(z, i, stop)
        sound &= _is_share(share)
        e = exp_nonpositive(-abs(value))
        excess = fma(excess, e, excess + e)
        hinges += _hinge(share, value)
    return lane_sum(where(sound, hinges + log1p(excess), math.nan))


@inline
def _squared_error(y: Vector, p: Vector) -> Vector:
    """The mean over a row's events and non-events."""
    return fma(p - y, p - y, y * (1.0 - y))


@helper
def _sum_of_squared_errors(y: Column, p: Column, start: int, stop: int) -> float:
    """For a tile of whole vectors, or NaN."""
    total = least = splat(0.0)
    for i in range(start, stop, LANES):
        share, value = read(y, i, stop), read(p, i, stop)
        least = minimum(minimum(value * (1.0 - value), share * (1.0 - share)), least)
        total += _squared_error(share, value)
    return lane_sum(where(least < 0.0, math.nan, total))


@inline
def _cross_entropy(y: Vector, p: Vector, clip: float) -> Vector:
    p, q = maximum(p, clip), maximum(1.0 - p, clip)
    p, q = minimum(p, 1.0 - clip), minimum(q, 1.0 - clip)
    # The smaller of p and q is exact, so both logarithms are taken from it.
    small, share = minimum(p, q), where(p < q, y, 1.0 - y)
    rest = where(p < q, 1.0 - y, y)
    if count_true(is_label(y)) == LANES:
        argument = where(share == 1.0, small, 1.0 - small)
        return -(log(argument) + where(share == 1.0, 0.0, ((1.0 - argument) - small) / argument))
    return -(_times(share, log(small)) + rest * log1p(-small))


@helper
def _row_by_row(
    loss: int, y: Column, values: Column, weights: Column, clip: float, start: int, stop: int
) -> tuple[float, float]:
    losses = total = splat(0.0)
    sound = first_lanes(LANES)
    for i in range(start, stop, LANES):
        share, value, weight = read(y, i, stop), read(values, i, stop), weights_at(weights, i, stop)
        sound &= _is_share(share) & (weight >= 0.0)
        sound &= (value == value) if loss == FROM_LOGITS else _is_share(value)
        if loss == FROM_LOGITS:
            each = _hinge(share, value) + log1p_of_share(exp_nonpositive(-abs(value)))
        elif loss == BRIER:
            each = _squared_error(share, value)
        else:
            each = _cross_entropy(share, value, clip)
        losses += _times(weight, each)
        total += weight
    return lane_sum(where(sound, losses, math.nan)), lane_sum(total)


@kernel
def binary_loss(
    loss: int, y: Column, values: Column, weights: Column, clip: float, start: int, stop: int
) -> tuple[float, float]:
    """`y` is the share of each row that is positive."""
    losses = total = 0.0
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        part, weight = math.nan, float(last - first)
        if (last - first) % LANES == 0 and not weights[0] and clip == 0.0:
            if loss == LOG_LOSS:
                part = _by_product_of_probabilities(y, values, first, last)
            elif loss == FROM_LOGITS:
                part = _by_product_of_logits(y, values, first, last)
            else:
                part = _sum_of_squared_errors(y, values, first, last)
        if math.isnan(part):
            part, weight = _row_by_row(loss, y, values, weights, clip, first, last)
        losses += part
        total += weight
        if math.isnan(losses):
            break
    return losses, total


@inline
def _load_rows(first: Column, step: int, width: int, row: int, end: int, tile: Floats) -> None:
    """Put `LANES` rows of a matrix into `tile`, one vector a column. Columns lie `step` bytes apart."""
    address, stride, kind = first
    # A square may overhang the last column, into rows that are known to follow.
    if step == item_size(kind) and stride >= step and row + 2 * LANES <= end:
        for column in range(0, width, LANES):
            square = transposed(square_at(address + row * stride + column * step, stride, kind))
            for lane in range(LANES):
                store(tile, (column + lane) * LANES, square[lane])
    else:
        for column in range(width):
            store(tile, column * LANES, read((address + column * step, stride, kind), row, end))


@inline
def _softmax_loss(tile: Floats, width: int, code: Vector) -> Vector:
    top = own = splat(-math.inf)
    for column in range(width):
        value = load(tile, column * LANES)
        top = maximum(value, top)
        own = where(code == column, value, own)
    others, ties = splat(0.0), splat(-1.0)  # leaving out the top's own 1 keeps a tiny loss accurate
    for column in range(width):
        value = load(tile, column * LANES)
        others += where(value == top, 0.0, exp_nonpositive(value - top))
        ties += where(value == top, 1.0, 0.0)
    each = where(own == top, 0.0, top - own) + log1p(others + ties)
    return where((abs(top) == math.inf) & (ties > 0.0), math.nan, each)


@inline
def _probability_loss(loss: int, tile: Floats, width: int, code: Vector, clip: float) -> Vector:
    own = total = squares = splat(0.0)
    sound = first_lanes(LANES)
    for column in range(width):
        value = load(tile, column * LANES)
        sound &= _is_share(value)
        total += value
        own = where(code == column, value, own)
        error = where(code == column, 1.0 - value, value)
        squares = fma(error, error, squares)
    each = squares if loss == BRIER else -log(minimum(maximum(own, clip), 1.0 - clip))
    return where(sound & (abs(total - 1.0) <= SUM_TOLERANCE), each, math.nan)


@kernel
def class_loss(
    loss: int,
    codes: Column,
    first: Column,
    step: int,
    weights: Column,
    clip: float,
    tile: Floats,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """`first` is the first column of a matrix, and `tile` has a vector for each column and `LANES` more."""
    width = len(tile) // LANES - LANES
    losses = total = 0.0
    for begin in range(start, stop, _TILE):
        part = part_total = splat(0.0)
        for i in range(begin, min(begin + _TILE, stop), LANES):
            _load_rows(first, step, width, i, stop, tile)
            code, weight = read(codes, i, stop), weights_at(weights, i, stop)
            if loss == FROM_LOGITS:
                each = _softmax_loss(tile, width, code)
            else:
                each = _probability_loss(loss, tile, width, code, clip)
            sound = ((each == each) & (weight >= 0.0)) | ~first_lanes(stop - i)
            part += where(sound, _times(weight, each), math.nan)
            part_total += weight
        losses += lane_sum(part)
        total += lane_sum(part_total)
    return losses, total
