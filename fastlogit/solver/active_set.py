"""The minimum of a quadratic model under an L1 penalty and bounds."""

from collections.abc import Callable

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels.algebra import dot
from fastlogit.solver.penalty import Penalty


def move_on_face(
    penalty: Penalty,
    coef: Array,
    slope: Array,
    solve_on: Callable[[Array, Array], Array],
    times: Callable[[Array], Array],
) -> bool:
    """Take a Newton step on the entries that can move, stopping each at zero or at its bound.

    Updates `coef` and the smooth part's `slope`. Returns whether no entry was stopped.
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
            return fraction == 1 and bool(stops.min() >= 1)
    return True  # nothing lower is in reach of float64
