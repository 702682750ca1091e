"""The one outer loop: propose a step, test for the optimum, search along the line."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from fastlogit.inputs.arrays import Array
from fastlogit.solver.line_search import search_line
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.stopping import Goal, HeldHessian, has_stalled, is_rounding, rows_are_still


class Step(NamedTuple):
    target: Array
    distance: float  # an upper estimate of the way to the optimum, in standard errors
    distance_after: float  # the same from the target; infinite if unknown
    exact: bool = True  # a true Newton step
    final: bool = True  # whether the Hessian behind it is good enough to stop on
    held: HeldHessian | None = None

    def is_within(self, tolerance: float) -> bool:
        return min(self.distance, self.distance_after) <= tolerance


class Steps(Protocol):
    """A way to propose steps."""

    objective: Objective
    penalty: Penalty
    goal: Goal

    def mode(self) -> int:
        """What the next pass should add up."""

    def propose(self, point: Point) -> Step: ...

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        """Learn that this fraction of the step was taken."""


class Iterate(NamedTuple):
    point: Point
    step: Step  # proposed from there
    penalty: Penalty
    steps: int  # taken so far
    converged: bool

    @property
    def coef(self) -> Array:
        """The best that is known."""
        take_step = self.converged and self.step.distance_after <= self.step.distance
        return self.step.target if take_step else self.point.coef


def as_start(point: Point) -> Point:
    point.max_change = math.inf  # no step has shown yet that the quadratic model holds
    return point


def iterations(steps: Steps, point: Point) -> Iterator[Iterate]:
    """Each point on the way. They end at the optimum, at the most steps, or where no lower point is found."""
    objective, penalty, goal = steps.objective, steps.penalty, steps.goal
    last_distance = last_change = math.inf
    for taken in range(goal.max_steps + 1):
        step = steps.propose(point)
        in_rounding = is_rounding(step.distance, point.loss, point.max_change, goal)
        stalled = step.exact and in_rounding and has_stalled(step.distance, last_distance)
        near = step.is_within(goal.tolerance) or stalled
        converged = near and step.final and rows_are_still(point.max_change, last_change, goal)
        yield Iterate(point, step, penalty, taken, converged)
        if converged or taken == goal.max_steps:
            return
        found = search_line(objective, penalty, steps.mode(), point, step.target, in_rounding)
        if found is None:
            return
        lower, fraction = found
        steps.moved(point, lower, fraction)
        last_distance, last_change, point = step.distance if step.exact else math.inf, point.max_change, lower


def last(iterates: Iterator[Iterate]) -> Iterate:
    return deque(iterates, maxlen=1)[0]
