"""The minimum of a quadratic model under an L1 penalty and bounds."""

from collections.abc import Callable

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels import algebra
from fastlogit.kernels.algebra import dot
from fastlogit.solver import cholesky
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.penalty import Penalty

_MOST_ROUNDS = 10  # the outer loop goes on from whatever these reach


def minimise_within_limits(
    matrix: Array, penalty: Penalty, start: Array, slope: Array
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

    for _ in range(_MOST_ROUNDS):
        algebra.descend_coordinates(matrix, ridge, limits, free, 100, coef, slope)
        move_on_face(
            penalty, coef, slope, lambda face, right: Cholesky(matrix, face, ridge).solve(right), times
        )
        steepest = penalty.steepest(coef, slope)[free]
        energy, left = dot(coef - start, times(coef - start)), dot(steepest, steepest / diagonal)
        if left <= 1e-6 * energy:
            break
    return coef, energy + left


def move_on_face(
    penalty: Penalty,
    coef: Array,
    slope: Array,
    solve_on: Callable[[Array, Array], Array],
    times: Callable[[Array], Array],
) -> None:
    """Take a Newton step on the entries that can move, stopping each at zero or at its bound.

    Updates `coef` and the smooth part's `slope`.
    """
    assert penalty.limits is not None
    lasso, lower, upper = penalty.limits
    steepest = penalty.steepest(coef, slope)
    side = np.where(coef == 0, -steepest, coef) * lasso
    low, high = (
        np.where(side > 0, np.maximum(lower, 0), lower),
        np.where(side < 0, np.minimum(upper, 0), upper),
    )
    movable = (steepest != 0) | ((coef > lower) & (coef < upper) & ((coef != 0) | (lasso == 0)))
    direction = solve_on(penalty.free[movable[penalty.free]], -steepest)

    room = np.where(direction > 0, high, low) - coef
    stops = np.divide(room, direction, out=np.full(len(coef), np.inf), where=direction != 0)
    first_stop = stops.min(initial=1.0, where=stops > 0) * (1 + 1e-12)
    for fraction in (1.0, 0.5, 0.2, 0.05, *(first_stop / 4**k for k in range(4))):
        moved = np.clip(coef + fraction * direction, low, high)
        change = moved - coef
        curve, fall = times(change), dot(steepest, change)
        if dot(change, curve) / 2 <= -0.99 * fall:
            coef[:] = moved
            slope += curve
            return
