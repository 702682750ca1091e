"""Backtracking along a step until the penalised loss is lower."""

import math

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.stopping import SMALL_CHANGE
from fastlogit.solver.tuning import WILD_CHANGE

_MOST_TRIALS = 60
_ARMIJO, _WOLFE = 1e-4, 0.9  # the usual constants of their two conditions
_AFTER_OVERFLOW = 1e-20  # of the step
# In log-odds. A row thrown far to its wrong side has no curvature left to bring it back.
_WRONG_SIDE_ALLOWANCE = 20
_HARMLESS_CHANGE = 2


def search_line(
    objective: Objective, penalty: Penalty, mode: int, start: Point, target: Array, in_rounding: bool
) -> tuple[Point, float] | None:
    """A lower point on the way to `target`, with the whole step's `max_change`; and the fraction taken."""
    coef, fraction, overshot = target, 1.0, None
    allowed = 2 * max(start.worst_margin, 0.0) + _WRONG_SIDE_ALLOWANCE
    for _ in range(_MOST_TRIALS):
        move = coef - start.coef
        if fraction < 1 and not move.any():
            break
        while not objective.family.allows(coef) and move.any():
            fraction, move = fraction / 2, move / 2
            coef = start.coef + move
        trial = objective.at(coef, move, mode)
        margin = trial.worst_margin
        if not math.isfinite(trial.loss):
            fraction *= _AFTER_OVERFLOW
        elif margin > allowed:
            # Go half the way to where that row crosses over. It may have come from far on its right side.
            speed = trial.max_change / fraction
            if overshot is not None:
                last_fraction, last_margin = overshot
                speed = (last_margin - margin) / (last_fraction - fraction)
            crossing = fraction - margin / speed if speed > 0 else 0.0
            overshot, fraction = (fraction, margin), 0.5 * max(crossing, fraction * allowed / margin)
        elif (in_rounding and trial.max_change < _HARMLESS_CHANGE) or _is_lower(penalty, start, trial, move):
            trial.max_change /= fraction
            return trial, fraction
        else:
            fraction *= 0.5 if trial.max_change < WILD_CHANGE else 0.25
        coef = start.coef + fraction * (target - start.coef)
    return None


def _is_lower(penalty: Penalty, start: Point, trial: Point, move: Array) -> bool:
    penalty_change = penalty.change(start.coef, trial.coef, move)
    predicted = dot(start.gradient, move) + penalty_change
    if trial.loss - start.loss + penalty_change <= _ARMIJO * predicted < 0:
        return True
    # The slopes at the two ends still tell when the difference in loss is lost in rounding.
    change_at_most = dot(trial.gradient, move) + penalty_change
    return change_at_most <= (-_WOLFE * predicted if trial.max_change < SMALL_CHANGE else 0.0)
