"""Steps by conjugate gradients for many classes under a ridge or no penalty.

Shifting all the classes together changes no probability, and a ridge is least when they sum to zero, so
they are kept so. The inner solves run in float32 while that serves: the outer loop corrects their rounding,
and it ends only on a gradient in float64.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import panel_steps
from fastlogit.solver import tuning
from fastlogit.solver.newton import Iterate, Step, as_start
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.panel_objective import PanelObjective
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem
from fastlogit.solver.steps.conjugate import Approximation, ProductSteps, good_enough
from fastlogit.solver.steps.kronecker import Kronecker
from fastlogit.solver.steps.structure import find_structure
from fastlogit.solver.stopping import SMALL_CHANGE


class _PanelRidge(Penalty):
    """The ridge of one score, on every score of a flat panel."""

    def change(self, start: Array, end: Array, move: Array) -> float:
        start, end, move = (values.reshape(len(self.ridge), -1) for values in (start, end, move))
        return sum(panel_steps.weighted_dot(move, self.ridge, coef) for coef in (start, end)) / 2


class ClassSteps(ProductSteps):
    """Points and steps hold flat panels; `by_score` gives the usual form."""

    objective: PanelObjective

    def __init__(self, problem: Problem) -> None:
        self._problem, self.goal = problem, problem.goal
        self.objective, self.penalty = PanelObjective(problem.objective), _PanelRidge(*problem.penalty)
        if _suits_float32(problem.objective, problem.penalty):
            self.objective.dtype = np.float32
        self._structure = find_structure(problem.objective, problem.penalty, problem.categories)
        self._kronecker = Kronecker(self.objective, self.penalty, self._structure)
        self._drift = math.inf  # the most that any row has changed since that was taken

    def start_at(self, coef: Array, far: bool) -> Point:
        panel = self.objective.panel(self.objective.from_scores(coef))
        panel_steps.combine(panel, np.zeros(len(panel)), panel, self.objective.scores, panel)
        self.objective.rough = far and self.objective.dtype == np.float32
        return as_start(self.objective.at(panel.ravel()))

    def by_score(self, iterate: Iterate, pinned: bool) -> Iterate:
        """With one score after another, and the entries that `full_penalty` holds still back at zero."""
        objective, point, penalty = self.objective, iterate.point, self._problem.full_penalty(pinned)
        if objective.rough:
            self._evaluate_exactly(point)
        self._kronecker.forget()
        self._drift = math.inf
        coef, target = (objective.by_score(objective.to_scores(c)) for c in (point.coef, iterate.step.target))
        if (held := self._problem.baseline) is not None or pinned:
            for values in (coef, target):
                values -= values[held or 0] * (penalty.ridge[: values.shape[1]] == 0)
        gradient = objective.to_scores(point.gradient)
        point = Point(coef.ravel(), point.loss, gradient, point.worst_margin, point.max_change)
        return iterate._replace(
            point=point, step=iterate.step._replace(target=target.ravel()), penalty=penalty
        )

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        self._drift += end.max_change * fraction
        start.coef = start.gradient = np.zeros(0)  # the caller holds that point until the next step is known
        if fraction < 1 and end.max_change < SMALL_CHANGE:  # the quadratic model held, but was solved badly
            self._give_up_float32()

    def propose(self, point: Point) -> Step:
        objective, before = self.objective, self.products
        if self._drift > tuning.STALE_DIAGONAL:
            self._kronecker.take_at(point.coef)
            self._drift = 0.0
        found = good_enough(self._approximations(point), self.goal, point.loss)
        far = max(tuning.ROUGH_SHARE_OF_LOSS * point.loss, self.goal.squared_decrement)
        if objective.rough and not found.squared > far:
            self._evaluate_exactly(point)
            found = good_enough(self._approximations(point), self.goal, point.loss)
        objective.rough &= found.squared * found.share_left > tuning.ROUGH_MARGIN * far
        if objective.dtype == np.float32 and not found.squared + found.most_left < math.inf:
            self._give_up_float32()
            return self.propose(point)
        if self.products - before > tuning.MOST_FLOAT32_PRODUCTS:
            self._give_up_float32()
        coef, target = objective.panel(point.coef), objective.empty(np.float64)
        panel_steps.combine(coef, np.full(len(coef), -1.0), found.solution, objective.scores, target)
        distance = math.sqrt((found.squared + found.most_left) / self.goal.unit)
        return Step(target.ravel(), distance, distance)

    def _evaluate_exactly(self, point: Point) -> None:
        self.objective.rough = False
        exact = self.objective.at(point.coef)
        point.loss, point.gradient = exact.loss, exact.gradient

    def _give_up_float32(self) -> None:
        if self.objective.dtype == np.float32:
            self.objective.dtype, self.objective.rough, self._drift = np.float64, False, math.inf
            self._kronecker = Kronecker(self.objective, self.penalty, self._structure)

    def _approximations(self, point: Point) -> Iterator[Approximation]:
        """Ever better Newton steps, by preconditioned conjugate gradients."""
        objective, kronecker, ridge = self.objective, self._kronecker, self.penalty.ridge
        solution, residual, direction, spare = (objective.empty(objective.dtype) for _ in range(4))
        coef, gradient = objective.panel(point.coef), objective.panel(point.gradient)
        panel_steps.combine(gradient, ridge, coef, objective.scores, residual)
        solution[:] = direction[:] = 0
        squared, size, first_size = 0.0, 1.0, None
        for _ in range(tuning.MOST_PRODUCTS):
            last_size, (size, most_left) = size, kronecker.start_solving(residual, spare)
            first_size = first_size or size
            yield Approximation(
                solution, squared, most_left * math.exp(self._drift), size and size / first_size
            )
            if not size > 0:
                return
            kronecker.turn(spare, size / last_size, direction)
            self.products += 1
            del spare  # its memory serves the product
            spare = objective.hessian_times(point.coef, direction)
            if not (curvature := panel_steps.add_ridge(ridge, direction, spare)) > 0:
                return
            panel_steps.advance(size / curvature, direction, spare, solution, residual)
            squared += size * size / curvature


def suits_panels(problem: Problem) -> bool:
    penalty = problem.penalty
    return (
        problem.objective.family.panel_sums is not None and penalty.limits is None and len(penalty.free) > 0
    )


def _suits_float32(objective: Objective, penalty: Penalty) -> bool:
    """Whether no column is so large or small that it nears the ends of the range, or is nearly constant."""
    sums, squares = objective.moments()
    used = penalty.free[squares[penalty.free] > 0]
    sizes = np.concatenate([squares[used], squares[used] / squares[0], penalty.ridge[penalty.ridge > 1]])
    spread = squares - sums * sums / sums[0] + penalty.ridge
    varies = spread[used[used > 0]] > tuning.LEAST_FLOAT32_VARIANCE * squares[used[used > 0]]
    return bool(varies.all() and (np.abs(np.log10(sizes)) < tuning.MOST_FLOAT32_DIGITS).all())
