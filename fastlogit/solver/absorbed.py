"""A problem with absorbed effects, on the one Newton loop: its steps, and its checks."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import HESSIAN
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.absorbed_hessian import TIGHT, AbsorbedHessian, regress
from fastlogit.solver.absorbed_objective import AbsorbedObjective, AbsorbedPoint
from fastlogit.solver.checks.collinearity import Basis, untangle
from fastlogit.solver.newton import Iterate, Step, as_start, iterations
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem, Solution, Status, Warm
from fastlogit.solver.stopping import SMALL_CHANGE, Goal, HeldHessian

# In log-odds. Among many groups a few always overshoot, and a line search would hold back all for them.
_LONGEST_OWN_STEP = 3.0
_LOOSE, _FOR_ALIASES = 1e-2, 1e-6  # tolerances of conjugate gradients
_NEAR_CHANGE = 1e-3  # after a step this short, the Hessian may be the last
# Rows that still move at these distances from the optimum are perhaps, and surely, predicted perfectly.
_SETTLING, _SETTLED = 1e-2, 1e-5
_NEGLIGIBLE = 1e-3  # of the largest change of a row


class AbsorbedSteps:
    """Newton's steps. Far from the optimum, the effects are solved for only roughly."""

    def __init__(self, objective: Objective, penalty: Penalty, goal: Goal, start: Array | None) -> None:
        self.objective, self.penalty, self.goal = objective, penalty, goal
        self._start, self._last_distance = start, math.inf

    def mode(self) -> int:
        return HESSIAN

    def propose(self, point: Point) -> Step:
        assert isinstance(point, AbsorbedPoint)
        curvature, penalty = point.curvature, self.penalty
        near = point.max_change < _NEAR_CHANGE or self._last_distance < _SETTLING
        tolerance = TIGHT if near else _LOOSE * min(1.0, point.max_change)
        damping = np.maximum(np.abs(curvature.group_gradient) / _LONGEST_OWN_STEP - curvature.cross[:, 0], 0)
        regression = regress(curvature, tolerance, damping, self._start)
        hessian = AbsorbedHessian(curvature, regression, penalty.free, penalty.ridge)
        slope = point.gradient + penalty.ridge * point.coef
        direction = hessian.factor.newton_direction(slope)
        distance = math.sqrt(abs(dot(direction, slope)) / self.goal.unit)
        self._start, self._last_distance = regression.coef, distance
        final = near and regression.solved
        return Step(point.coef - direction, distance, distance, near, final, HeldHessian(hessian, 1))

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        """Each step has a Hessian of its own."""


class Absorbed(NamedTuple):
    solution: Solution  # with the effects before the design's columns
    objective: AbsorbedObjective  # in its basis
    unbounded: bool = False  # some effects have no finite estimate, though the coefficients do


def solve_absorbed(problem: Problem, objective: AbsorbedObjective, effects: Array) -> Absorbed:
    """`problem` is that of the design alone, whose intercept is not free. `effects` is their start."""
    count, (free, ridge, _) = len(effects), problem.penalty
    start = np.concatenate([effects, np.zeros(len(ridge))])
    penalty = Penalty(free + count, np.concatenate([np.zeros(count), ridge]))
    basis, point, regression = _without_aliases(problem, objective, penalty, start)
    working, penalty = objective.in_basis(basis), basis.penalty(penalty)
    steps = AbsorbedSteps(working, penalty, problem.goal, regression)
    for iterate in iterations(steps, as_start(point)):
        point, step = iterate.point, iterate.step  # type: ignore[assignment]
        if step.distance > _SETTLING or not SMALL_CHANGE <= point.max_change < math.inf:
            continue
        move = step.target - point.coef
        changes = np.abs(basis.to_original(move)[count:]) * problem.spread() * (ridge == 0)
        moving = np.flatnonzero(changes > _NEGLIGIBLE * point.max_change).tolist()
        if moving or step.distance < _SETTLED:
            endless = working.worst_change(move) < _NEGLIGIBLE * point.max_change
            if moving and endless:
                return Absorbed(Solution.failed(problem, Status.SEPARATED, moving), working)
            if not moving and step.final and (endless or step.distance < _SETTLED**2):
                return Absorbed(_solution(iterate, Status.OK, basis), working, endless)
    status = Status.OUT_OF_STEPS if iterate.steps >= problem.goal.max_steps else Status.STUCK
    return Absorbed(_solution(iterate, Status.OK if iterate.converged else status, basis), working)


def _solution(last: Iterate, status: Status, basis: Basis) -> Solution:
    """The last step is too short to change the loss."""
    coef = basis.to_original(last.coef[None])
    return Solution(status, coef, basis, last.point.loss, last.steps, Warm(last.point, last.step.held))


def _without_aliases(
    problem: Problem, objective: AbsorbedObjective, penalty: Penalty, start: Array
) -> tuple[Basis, AbsorbedPoint, Array]:
    """The basis, the first point in it, and the regression of its columns on the effects."""
    found: list[Any] = []

    def gram_in(basis: Basis) -> AbsorbedHessian:
        point = objective.in_basis(basis).at(basis.to_working(start[None])[0])
        regression = regress(point.curvature, _FOR_ALIASES, np.zeros(objective.effects), None)
        found[:] = basis, point, regression.coef
        return AbsorbedHessian(point.curvature, regression, penalty.free)

    # The rows count by their curvature, which is at most a quarter of their weight.
    rounding = np.concatenate([np.zeros(objective.effects), problem.rounding() / 2])
    basis = untangle(Basis.plain(len(start)), penalty.free_unconstrained(), gram_in, rounding)
    if basis.replaced or found[0].replaced:
        gram_in(basis)
    return basis, found[1], found[2]
