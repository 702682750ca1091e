"""When a fit may stop, and the bound that proves it. docs/architecture.md has the equations.

Distances are in standard errors, and changes in log-odds.
"""

import math
from typing import NamedTuple

from fastlogit.design.cost import Shape
from fastlogit.inputs.arrays import Array
from fastlogit.solver.hessian import Hessian

# A step that changes no row by more than this stays where the quadratic model holds. Under separation every
# Newton step changes some row by 1 or more, so a smaller one also proves that the optimum is finite.
SMALL_CHANGE = 0.25
_STILL_CHANGE, _STILL_CHANGE_FOR_COVARIANCE = 0.02, 1e-3
_NO_DRIFT = 1e-7
_MOST_UNCONFIRMED_CHANGE = 0.6  # of a last step that no pass confirms
_UNMEASURED_CHANGE_FACTOR = 10  # that step's change counts as so many times what the one before suggests
_COVARIANCE_CHANGE = 1e-8  # a change that no standard error shows
_NOT_SHRINKING = 0.9  # a step's length over the last one's
SOLVABLE_PIVOT = 1e-10  # below this, a step is not solved for accurately
# What conjugate gradients leave unsolved counts as lying along a direction with this share of a column's
# curvature, or with the ridge's if that is more.
FLATTEST = 1e-4

ROUNDING, _PRECISE, _ROUGHEST, _LEAST_ROUGH = 1e-9, 1e-6, 0.01, 1e-5  # tolerances
ONLY_SCORED = 1e-4  # moves a held-out loss by about 1e-7, far within its standard error
_SMALL_ENTRIES, _LARGE_ENTRIES, _LARGE_ROWS = 500_000, 10_000_000, 100_000


class Goal(NamedTuple):
    tolerance: float
    unit: float  # the weight that counts as one row, so that tiny weights do not loosen the test
    max_steps: int
    needs_hessian: bool = False  # that of all the rows, at the end
    class_totals: Array | None = None  # which make for a better first step

    @property
    def rough(self) -> bool:
        return self.tolerance > _LEAST_ROUGH

    @property
    def squared_decrement(self) -> float:
        """The tolerance, as gradient · Hessian⁻¹ · gradient."""
        return self.tolerance**2 * self.unit


def default_tolerance(shape: Shape, scores: int, needs_hessian: bool) -> float:
    """Rounding where that is cheap; up to 0.01 for a large fit with no covariance."""
    rows, entries = shape.rows, shape.rows * (shape.numeric + shape.scattered + 1)
    if entries <= _SMALL_ENTRIES:
        return ROUNDING
    if needs_hessian or (rows < _LARGE_ROWS and entries * scores < _LARGE_ENTRIES):
        return _PRECISE
    return min(_ROUGHEST, math.sqrt(1e-9 * rows))


class HeldHessian(NamedTuple):
    """A Hessian that may come from a sample of the rows and from an earlier point. That only sets the pace.

    The sampled rows' curvature is part of the whole, and a row's curvature falls by at most e^Δ when its
    log-odds move by Δ. So the true Hessian is at least this one divided by `stride · e^drift`.
    """

    hessian: Hessian
    stride: int  # from each `stride`-th run of rows
    drift: float = 0.0  # the most that any row has changed since
    taken_at: Array | None = None
    corrected: Hessian | None = None  # by BFGS, for steps under limits

    @property
    def whole(self) -> bool:
        return self.stride == 1

    @property
    def fresh(self) -> bool:
        return self.drift <= _NO_DRIFT

    def distance(self, decrement: float) -> float:
        """The most that can remain to the optimum, if this Hessian gives that Newton decrement."""
        return decrement * math.sqrt(self.stride * math.exp(min(self.drift, 200.0)))

    def distance_after(
        self, decrement: float, last_decrement: float, last_change: float, goal: Goal
    ) -> float | None:
        """The most that can remain after the step, if that meets the goal.

        A step on all the rows' Hessian errs only by what that has changed since, along this step too.
        """
        change = self.drift + last_change * min(1.0, _UNMEASURED_CHANGE_FACTOR * decrement / last_decrement)
        after = self.distance(decrement) * math.expm1(min(change, 1.0))
        spoils_covariance = goal.needs_hessian and change > max(goal.tolerance, _COVARIANCE_CHANGE)
        return (
            None
            if spoils_covariance or change >= _MOST_UNCONFIRMED_CHANGE or after > goal.tolerance
            else after
        )


def rows_are_still(change: float, last_change: float, goal: Goal) -> bool:
    """A coefficient with a vast standard error is near its optimum while its rows still move."""
    if change < (_STILL_CHANGE_FOR_COVARIANCE if goal.needs_hessian else _STILL_CHANGE):
        return True
    return change < SMALL_CHANGE and (goal.rough or change > _NOT_SHRINKING * last_change)


def is_rounding(distance: float, loss: float, change: float, goal: Goal) -> bool:
    """Whether a step may be rounding alone. That is longer along directions that change no score."""
    return distance < _PRECISE + (1e-7 if change < 1e-10 else 1e-10) * math.sqrt(abs(loss) / goal.unit)


def has_stalled(distance: float, last_distance: float) -> bool:
    """Short Newton steps shrink fast; when they stop shrinking, only rounding is left."""
    return distance >= _NOT_SHRINKING * last_distance
