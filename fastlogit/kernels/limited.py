"""Steps under an L1 penalty and bounds.

The rows of `limits` are the L1 weights, the lower bounds and the upper bounds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.algebra import add_multiple
from fastlogit.kernels.columns import Floats, Indices
from fastlogit.kernels.compile import helper, kernel


@helper
def _is_inside(limits: Floats, j: int, value: float) -> bool:
    """Whether entry `j` is neither at a bound nor at the L1 term's kink."""
    return limits[1, j] < value < limits[2, j] and (value != 0 or limits[0, j] == 0)


@helper
def _walls(limits: Floats, j: int, side: float) -> tuple[float, float]:
    """The range in which entry `j`, on that side of zero, meets neither a bound nor the kink."""
    side *= limits[0, j]
    return 0.0 if side > 0 > limits[1, j] else limits[1, j], 0.0 if side < 0 < limits[2, j] else limits[2, j]


@kernel
def descend_coordinates(
    matrix: Floats, ridge: Floats, limits: Floats, order: Indices, sweeps: int, coef: Floats, slope: Floats
) -> None:
    """Lower a quadratic with an L1 term and bounds, updating `coef` and its smooth part's `slope`."""
    gained = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in order:
            curvature = max(matrix[j, j] + ridge[j], 1e-200)
            pull = curvature * coef[j] - slope[j]
            value = math.copysign(max(abs(pull) - limits[0, j], 0.0), pull) / curvature
            value = min(max(value, limits[1, j]), limits[2, j]) + 0.0
            change = value - coef[j]
            if change:
                coef[j] = value
                add_multiple(change, matrix[j], len(coef), slope)
                slope[j] += change * ridge[j]
                gain += curvature * change * change
        gained += gain
        if gain <= 1e-5 * gained:
            break


@kernel
def steepest(limits: Floats, coef: Floats, slope: Floats, out: Floats) -> None:
    """The slope with the L1 term, on the side that each entry would move to; 0 where it would stay."""
    for j in range(len(coef)):
        lasso = limits[0, j]
        upward = slope[j] + (lasso if coef[j] >= 0 else -lasso) if coef[j] < limits[2, j] else 0.0
        downward = slope[j] + (lasso if coef[j] > 0 else -lasso) if coef[j] > limits[1, j] else 0.0
        out[j] = (0.0 if upward > 0 else upward) + (0.0 if downward < 0 else downward)


@kernel
def find_face(
    limits: Floats, free: Indices, coef: Floats, steepest: Floats, walls: Floats, face: Indices
) -> int:
    """List in `face` the entries that can move, and count them. Sets the two rows of `walls`."""
    for j in range(len(coef)):
        walls[0, j], walls[1, j] = _walls(limits, j, coef[j] if coef[j] else -steepest[j])
    count = 0
    for j in free:
        if steepest[j] != 0 or _is_inside(limits, j, coef[j]):
            face[count] = j
            count += 1
    return count


@kernel
def first_stop(walls: Floats, coef: Floats, direction: Floats) -> float:
    """The fraction of `direction`, up to 1, at which a moving entry first meets its wall."""
    first = 1.0
    for j in range(len(coef)):
        stop = ((walls[1, j] if direction[j] > 0 else walls[0, j]) - coef[j]) / direction[j]
        if 0 < stop < first:
            first = stop
    return first


@kernel
def step_within(walls: Floats, coef: Floats, direction: Floats, fraction: float, out: Floats) -> None:
    """Go a fraction of `direction`, each entry as far as its wall."""
    for j in range(len(coef)):
        low, high, value = walls[0, j], walls[1, j], coef[j] + fraction * direction[j]
        out[j] = low if value < low else high if value > high else value


@kernel
def shift_classes(
    ridge: Floats, limits: Floats, classes: int, movable: NDArray[np.bool_], coef: Floats, slope: Floats
) -> None:
    """Where all the classes of a column can move, move them together to lower the penalty.

    That changes no probability, so Newton's step is all but singular there. The entry that ends the
    shift at its wall is struck from `movable`, which cures it.
    """
    size = len(coef) // classes
    for column in range(size):
        inside, pull = True, 0.0
        for j in range(column, len(coef), size):
            inside = inside and movable[j] and _is_inside(limits, j, coef[j])
            pull += ridge[j] * coef[j] + math.copysign(limits[0, j], coef[j])
        if not inside:
            continue
        shift = -pull / (classes * ridge[column]) if pull else 0.0
        held, place = -1 if ridge[column] else column, coef[column]
        for j in range(column, len(coef), size):
            low, high = _walls(limits, j, coef[j])
            wall = high if shift > 0 else low
            if abs(wall - coef[j]) < abs(shift):
                shift, held, place = wall - coef[j], j, wall
        for j in range(column, len(coef), size):
            coef[j] = min(max(coef[j] + shift, limits[1, j]), limits[2, j])
            slope[j] += ridge[j] * shift
        if held >= 0:
            coef[held], movable[held] = place, False
