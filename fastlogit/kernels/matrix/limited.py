"""Steps under an L1 penalty and bounds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.algebra import add_multiple
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import helper, kernel

_SPENT = 1e-5  # a sweep that gains this share of what all have gained is the last


class Limits(NamedTuple):
    """For each entry, the weight of its L1 penalty and its bounds."""

    l1: Floats
    lower: Floats
    upper: Floats


@helper
def _is_inside(limits: Limits, j: int, value: float) -> bool:
    """Whether entry `j` is neither at a bound nor at the L1 term's kink."""
    return limits.lower[j] < value < limits.upper[j] and (value != 0 or limits.l1[j] == 0)


@helper
def _smooth_range(limits: Limits, j: int, side: float) -> tuple[float, float]:
    """The range in which entry `j`, on that side of zero, meets neither a bound nor the kink."""
    side, lower, upper = side * limits.l1[j], limits.lower[j], limits.upper[j]
    return 0.0 if side > 0 > lower else lower, 0.0 if side < 0 < upper else upper


@helper
def best_value(limits: Limits, j: int, value: float, slope: float, curvature: float) -> float:
    """Of entry `j` alone, which is now at `value`: soft thresholding, then the bounds."""
    unshrunk = curvature * value - slope
    best = math.copysign(max(abs(unshrunk) - limits.l1[j], 0.0), unshrunk) / curvature
    return min(max(best, limits.lower[j]), limits.upper[j]) + 0.0


@kernel
def descend_coordinates(
    matrix: Floats, ridge: Floats, limits: Limits, order: Indices, sweeps: int, coef: Floats, slope: Floats
) -> None:
    """Lower a quadratic with an L1 term and bounds, updating `coef` and its smooth part's `slope`."""
    gained = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in order:
            curvature = max(matrix[j, j] + ridge[j], 1e-200)
            value = best_value(limits, j, coef[j], slope[j], curvature)
            change = value - coef[j]
            if change:
                coef[j] = value
                add_multiple(change, matrix[j], len(coef), slope)
                slope[j] += change * ridge[j]
                gain += curvature * change * change
        gained += gain
        if gain <= _SPENT * gained:
            break


@kernel
def steepest(limits: Limits, coef: Floats, slope: Floats, out: Floats) -> None:
    """The slope with the L1 term, on the side that each entry would move to; 0 where it would stay."""
    for j in range(len(coef)):
        lasso = limits.l1[j]
        upward = slope[j] + (lasso if coef[j] >= 0 else -lasso) if coef[j] < limits.upper[j] else 0.0
        downward = slope[j] + (lasso if coef[j] > 0 else -lasso) if coef[j] > limits.lower[j] else 0.0
        out[j] = (0.0 if upward > 0 else upward) + (0.0 if downward < 0 else downward)


@kernel
def find_face(
    limits: Limits, free: Indices, coef: Floats, steepest: Floats, low: Floats, high: Floats, face: Indices
) -> int:
    """List in `face` the entries that can move, and count them. Sets each one's smooth range."""
    for j in range(len(coef)):
        low[j], high[j] = _smooth_range(limits, j, coef[j] if coef[j] else -steepest[j])
    count = 0
    for j in free:
        if steepest[j] != 0 or _is_inside(limits, j, coef[j]):
            face[count] = j
            count += 1
    return count


@kernel
def first_stop(low: Floats, high: Floats, coef: Floats, direction: Floats) -> float:
    """The fraction of `direction`, up to 1, at which a moving entry first meets the end of its range."""
    first = 1.0
    for j in range(len(coef)):
        stop = ((high[j] if direction[j] > 0 else low[j]) - coef[j]) / direction[j]
        if 0 < stop < first:
            first = stop
    return first


@kernel
def step_within(
    low: Floats, high: Floats, coef: Floats, direction: Floats, fraction: float, out: Floats
) -> None:
    """Go a fraction of `direction`, each entry within its range."""
    for j in range(len(coef)):
        value = coef[j] + fraction * direction[j]
        out[j] = low[j] if value < low[j] else high[j] if value > high[j] else value


@kernel
def shift_classes(
    ridge: Floats, limits: Limits, classes: int, movable: NDArray[np.bool_], coef: Floats, slope: Floats
) -> None:
    """Where all the classes of a column can move, move them together to lower the penalty.

    That changes no probability, so Newton's step is all but singular there. The entry that ends the
    shift at a kink or a bound is struck from `movable`, which cures it.
    """
    size = len(coef) // classes
    for column in range(size):
        inside, penalty_slope = True, 0.0
        for j in range(column, len(coef), size):
            inside = inside and movable[j] and _is_inside(limits, j, coef[j])
            penalty_slope += ridge[j] * coef[j] + math.copysign(limits.l1[j], coef[j])
        if not inside:
            continue
        shift = -penalty_slope / (classes * ridge[column]) if penalty_slope else 0.0
        held, place = -1 if ridge[column] else column, coef[column]
        for j in range(column, len(coef), size):
            low, high = _smooth_range(limits, j, coef[j])
            end = high if shift > 0 else low
            if abs(end - coef[j]) < abs(shift):
                shift, held, place = end - coef[j], j, end
        for j in range(column, len(coef), size):
            coef[j] = min(max(coef[j] + shift, limits.lower[j]), limits.upper[j])
            slope[j] += ridge[j] * shift
        if held >= 0:
            coef[held], movable[held] = place, False
