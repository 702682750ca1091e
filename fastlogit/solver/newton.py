"""The one outer loop: propose a step, test for the optimum, search along the line."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from fastlogit.data.arrays import Array
from fastlogit.kernels.algebra import dot
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty

# A step that changes no row's log-odds by more than this stays where the quadratic model holds.
# Under separation every Newton step changes some row's by 1 or more, so a smaller one also
# proves that the optimum is finite.
SMALL_REACH = 0.25


class Goal(NamedTuple):
    tolerance: float  # in standard errors
    unit: float  # the weight that counts as one row, so that tiny weights do not loosen the test
    max_steps: int
    exact: bool = False  # the end needs the Hessian of all the rows
    weight: float = math.inf  # of all the rows

    @property
    def rough(self) -> bool:
        return self.tolerance > 1e-5


class Step(NamedTuple):
    target: Array
    distance: float  # an upper estimate of the way to the optimum, in standard errors
    after: float  # the same from the target; infinite if unknown
    exact: bool  # a true Newton step
    final: bool = True  # whether the curvature behind it is good enough to stop on


class Steps(Protocol):
    """The inner step, which is all that differs between shapes of problem."""

    def mode(self) -> int:
        """What the next pass should add up."""

    def propose(self, point: Point) -> Step: ...

    def moved(self, start: Point, end: Point, fraction: float) -> None: ...


class Outcome(NamedTuple):
    point: Point  # the last one evaluated
    coef: Array
    converged: bool
    steps_taken: int


def first_point(objective: Objective, coef: Array, mode: int) -> Point:
    point = objective.at(coef, mode=mode)
    point.reach = math.inf  # no step has shown yet that the quadratic model holds
    return point


def minimise(
    objective: Objective,
    penalty: Penalty,
    steps: Steps,
    point: Point,
    goal: Goal,
    interrupt: Callable[[Point, Step], bool] = lambda point, step: False,
) -> Outcome:
    last_distance = last_reach = math.inf
    for taken in range(goal.max_steps + 1):
        step = steps.propose(point)
        if interrupt(point, step):
            break
        # Steps this short shrink fast; when they stop shrinking, only rounding is left.
        in_rounding = step.distance < _rounding_level(point, goal)
        stalled = step.exact and in_rounding and step.distance >= 0.9 * last_distance
        near = min(step.distance, step.after) <= goal.tolerance or stalled
        if near and step.final and _rows_are_still(point.reach, last_reach, goal):
            return Outcome(point, step.target if step.after <= step.distance else point.coef, True, taken)
        if taken == goal.max_steps:
            break
        found = _search_line(objective, penalty, steps.mode(), point, step.target, in_rounding)
        if found is None:
            break
        steps.moved(point, *found)
        last_distance, last_reach, point = step.distance if step.exact else math.inf, point.reach, found[0]
    return Outcome(point, point.coef, False, taken)


def _rows_are_still(reach: float, last_reach: float, goal: Goal) -> bool:
    """A coefficient with a vast standard error is near its optimum while its rows still move."""
    return reach < (1e-3 if goal.exact else 0.02) or (
        reach < SMALL_REACH and (goal.rough or reach > 0.9 * last_reach)
    )


def _rounding_level(point: Point, goal: Goal) -> float:
    """The longest step that may be rounding alone. It is longer along directions that change no score."""
    return 1e-6 + (1e-7 if point.reach < 1e-10 else 1e-10) * math.sqrt(abs(point.loss) / goal.unit)


def _search_line(
    objective: Objective, penalty: Penalty, mode: int, start: Point, target: Array, in_rounding: bool
) -> tuple[Point, float] | None:
    """A lower point on the way to `target`, and the fraction of the way. Its reach is the whole step's."""
    coef, fraction, thrown = target, 1.0, None
    for _ in range(60):
        move = coef - start.coef
        if fraction < 1 and not move.any():
            break
        trial = objective.at(coef, move, mode)
        # A row thrown far to its wrong side has no curvature left to bring it back.
        allowed = 2 * max(start.worst, 0.0) + 20
        if not math.isfinite(trial.loss):
            fraction *= 1e-20
        elif trial.worst > allowed:
            # Go half the way to where that row crosses over. It may have come from far on its right side.
            speed = (
                trial.reach / fraction
                if thrown is None
                else (thrown[1] - trial.worst) / (thrown[0] - fraction)
            )
            crossing = fraction - trial.worst / speed if speed > 0 else 0.0
            thrown, fraction = (fraction, trial.worst), 0.5 * max(crossing, fraction * allowed / trial.worst)
        elif (in_rounding and trial.reach < 2) or _is_lower(penalty, start, trial, move):
            trial.reach /= fraction
            return trial, fraction
        else:
            fraction *= 0.5 if trial.reach < 16 else 0.25
        coef = start.coef + fraction * (target - start.coef)
    return None


def _is_lower(penalty: Penalty, start: Point, trial: Point, move: Array) -> bool:
    penalty_change = penalty.change(start.coef, trial.coef, move)
    predicted = dot(start.gradient, move) + penalty_change
    if trial.loss - start.loss + penalty_change <= 1e-4 * predicted < 0:
        return True
    # The slopes at the two ends still tell when the difference in loss is lost in rounding.
    change_at_most = dot(trial.gradient, move) + penalty_change
    return change_at_most <= (-0.9 * predicted if trial.reach < SMALL_REACH else 0.0)
