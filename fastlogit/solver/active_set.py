"""The minimum of a quadratic model under an L1 penalty and bounds."""

from collections.abc import Callable

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels import limited
from fastlogit.kernels.algebra import dot
from fastlogit.solver import cholesky
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.penalty import Penalty

_MOST_ROUNDS = 10  # the outer loop goes on from whatever these reach
_SWEEPS = 3  # of coordinate descent in a round


def minimise_within_limits(
    matrix: Array, penalty: Penalty, outputs: int, start: Array, slope: Array
) -> tuple[Array, float]:
    """The minimum for a Hessian that is held, and the squared length of the way there in its metric.

    Coordinate descent finds which entries are zero or at a bound; a Cholesky solve settles the rest.
    """
    free, ridge, limits = penalty
    assert limits is not None
    coef, slope = start.copy(), slope.copy()
    diagonal = np.maximum(matrix.diagonal() + ridge, 1e-200)[free]

    def times(vector: Array) -> Array:
        return cholesky.times(matrix, vector) + ridge * vector

    def solve_on(face: Array, right: Array) -> Array:
        return Cholesky(matrix, face, ridge).solve(right)

    for _ in range(_MOST_ROUNDS):
        limited.descend_coordinates(matrix, ridge, limits, free, _SWEEPS, coef, slope)
        face = free if outputs == 1 else _shift_classes(penalty, outputs, coef, slope)
        while len(face):
            face = move_on_face(penalty._replace(free=face), coef, slope, solve_on, times)
        steepest = penalty.steepest(coef, slope)[free]
        energy, left = dot(coef - start, times(coef - start)), dot(steepest, steepest / diagonal)
        if left <= 1e-6 * energy:
            break
    return coef, energy + left


def _shift_classes(penalty: Penalty, outputs: int, coef: Array, slope: Array) -> Array:
    """Settle what the classes share, and return the entries that are left to move."""
    assert penalty.limits is not None
    movable = np.zeros(len(coef), bool)
    movable[penalty.free] = True
    limited.shift_classes(penalty.ridge, penalty.limits, outputs, movable, coef, slope)
    return penalty.free[movable[penalty.free]]


def move_on_face(
    penalty: Penalty,
    coef: Array,
    slope: Array,
    solve_on: Callable[[Array, Array], Array],
    times: Callable[[Array], Array],
) -> Array:
    """Take a Newton step on the entries that can move, stopping each at zero or at its bound.

    Updates `coef` and the smooth part's `slope`. If the step was cut short by entries that stopped,
    it returns the others, which need another.
    """
    assert penalty.limits is not None
    steepest = penalty.steepest(coef, slope)
    walls, face, moved = np.empty((2, len(coef))), np.empty_like(penalty.free), np.empty(len(coef))
    face = face[: limited.find_face(penalty.limits, penalty.free, coef, steepest, walls, face)]
    direction = solve_on(face, -steepest)

    first_stop = limited.first_stop(walls, coef, direction) * (1 + 1e-12)
    for fraction in (1.0, 0.5, 0.2, 0.05, first_stop, first_stop / 4, first_stop / 16, first_stop / 64):
        limited.step_within(walls, coef, direction, fraction, moved)
        change = moved - coef
        curve, fall = times(change), dot(steepest, change)
        if dot(change, curve) / 2 <= -0.99 * fall:
            coef[:] = moved
            slope += curve
            break
    if fraction == 1:
        return face[:0]
    going = (moved != np.where(direction > 0, walls[1], walls[0]))[face]
    return face[:0] if going.all() else face[going]
