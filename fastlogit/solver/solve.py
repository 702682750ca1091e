"""From a problem to its optimum, or to the reason that it has none.

An ordinary fit is one call of `descend`. Collinearity and separation are looked into only when its
steps show their signs.
"""

import math
from dataclasses import replace

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.errors import ConvergenceError
from fastlogit.kernels.passes import HESSIAN
from fastlogit.solver.blame import blame, pure_columns
from fastlogit.solver.collinearity import WEAK_PIVOT, Basis, untangle
from fastlogit.solver.conjugate import is_singular
from fastlogit.solver.direct import DirectSteps
from fastlogit.solver.newton import SMALL_REACH, Outcome, Step
from fastlogit.solver.objective import Objective, Point, weighted_gram
from fastlogit.solver.problem import Problem, Solution
from fastlogit.solver.separation import Separated, find_separation
from fastlogit.solver.strategy import descend, holds_hessian

_NO_UNIQUE_ANSWER = (
    "Without a penalty this problem has no unique finite answer: {}. Set alpha, for example to 1."
)
_SETTLED_DISTANCE = 1e-3  # by now, rows that can be predicted perfectly are


def solve(problem: Problem, previous: Solution | None = None) -> Solution:
    """`previous` is a solution on the same rows, under another penalty."""
    penalty, size = problem.penalty, problem.objective.shape.size
    unpenalised = penalty.free[penalty.unpenalised()[penalty.free]]
    if not unpenalised.any():  # at most the intercept, so there is exactly one optimum
        warm = (previous.point, previous.curvature) if previous and not previous.basis.replaced else None
        outcome, used, curvature = descend(problem, warm)
        return Solution(checked(problem, outcome), outcome.point, Basis.plain(size), used.free, curvature)
    problem = replace(problem, goal=problem.goal._replace(exact=True))
    if len(unpenalised) > max(problem.objective.shape.rows, 300):
        raise ConvergenceError(_NO_UNIQUE_ANSWER.format("there are more columns than rows"))
    return _Inquiry(problem).solve() if holds_hessian(problem) else _solve_unpenalised_by_products(problem)


def in_basis(problem: Problem, basis: Basis, start: Array) -> Problem:
    objective = problem.objective
    if basis.replaced:
        objective = Objective(basis.source(objective.source), objective.counter)
    start = basis.to_working(start)
    return replace(problem, objective=objective, penalty=basis.penalty(problem.penalty), start=start)


def find_aliases(problem: Problem) -> Basis:
    """Leave out unpenalised columns that earlier ones explain; untangle those that they nearly do."""
    source, (sums, squares) = problem.objective.source, problem.objective.moments()
    lengths = np.sqrt(np.abs(squares + problem.centre * (2 * sums + problem.centre * squares[0])))
    plain, rounding = Basis.plain(source.shape.size), problem.precision * lengths
    return untangle(
        plain, problem.penalty.loose(), lambda basis: weighted_gram(basis.source(source)), rounding
    )


def checked(problem: Problem, outcome: Outcome) -> Array:
    if not outcome.converged:
        ran_out = outcome.steps_taken >= problem.goal.max_steps
        raise ConvergenceError(
            f"The fit did not reach the optimum in {outcome.steps_taken} steps. "
            + (
                "Raise max_iter, or set"
                if ran_out
                else "Look for extreme values in X, offset and weights, or set"
            )
            + " a larger alpha, which makes the problem easier."
        )
    return outcome.coef.reshape(problem.objective.shape.outputs, -1)


class _Inquiry:
    """A fit with unpenalised columns. It restarts in a better basis if its Hessian is nearly singular."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._basis = Basis.plain(problem.objective.shape.size)
        self._without_aliases: Basis | None = None
        self._restart_from: Array | None = None
        self._rebases_left = 2
        self._steps_to_next_look = 0
        self._last_look: list[Array] = []

    def solve(self) -> Solution:
        working = self._problem
        while True:
            self._restart_from = None
            outcome, used, curvature = descend(working, watch=self._watch)
            if self._restart_from is None:
                break
            working = in_basis(self._problem, self._basis, self._restart_from)
        if not outcome.converged:
            self._look_for_separation(outcome.point)
        coef = self._basis.to_original(checked(working, outcome))
        return Solution(coef, outcome.point, self._basis, used.free, curvature)

    def _watch(self, steps: DirectSteps, point: Point, step: Step) -> bool:
        """Returns whether to restart."""
        held = steps.curvature
        weak = held is not None and held.whole and steps.least_loose_pivot(held) < WEAK_PIVOT
        if weak and self._without_aliases is None:
            self._basis = self._without_aliases = find_aliases(self._problem)
            if self._basis.aliased or self._basis.replaced:
                self._restart_from = self._problem.start
                return True
        if step.distance > _SETTLED_DISTANCE or not (weak or SMALL_REACH <= point.reach < math.inf):
            return False
        self._steps_to_next_look -= 1
        if self._steps_to_next_look < 0 or (
            weak and min(step.distance, step.after) <= self._problem.goal.tolerance
        ):
            self._steps_to_next_look = 4
            self._look_for_separation(point)
        if weak and self._rebases_left:
            self._rebases_left -= 1
            self._rebase(self._original(point))
        return self._restart_from is not None

    def _original(self, point: Point) -> Array:
        return self._basis.to_original(point.coef.reshape(self._problem.objective.shape.outputs, -1))

    def _rebase(self, coef: Array) -> None:
        """Untangle columns that are nearly collinear just on the rows that still have curvature."""

        def gram_in(basis: Basis) -> Array:
            working = in_basis(self._problem, basis, coef)
            hessian = working.objective.at(working.start.ravel(), mode=HESSIAN).curvature
            return np.einsum("kikj->ij", hessian.reshape(2 * working.start.shape))

        self._basis, self._restart_from = untangle(self._basis, self._problem.penalty.loose(), gram_in), coef

    def _look_for_separation(self, point: Point) -> None:
        problem = self._problem
        basis = self._without_aliases or Basis.plain(problem.objective.shape.size)
        working = in_basis(problem, basis, self._original(point))
        penalty = working.penalty.for_scores(len(working.start), problem.baseline, pinned=True)
        coef, endless = working.start.ravel(), penalty.unpenalised()
        if penalty.limits is not None:
            endless &= np.where(coef > 0, penalty.limits[2] == np.inf, penalty.limits[1] == -np.inf)
        free = penalty.free[endless[penalty.free]]
        # A coefficient may first have gone the wrong way, so the way since the last look is tried too.
        starts, self._last_look = [problem.start, *self._last_look], [self._original(point)]
        proofs = (
            find_separation(
                working.objective.source, free, working.start, basis.to_working(start), working.spread()
            )
            for start in starts
        )
        if proof := next(filter(None, proofs), None):
            reduced = replace(problem, penalty=basis._replace(replaced=[]).penalty(problem.penalty))
            proof = proof._replace(undetermined=basis.to_original(proof.undetermined))
            raise Separated(blame(reduced, proof, self._original(point)))


def _solve_unpenalised_by_products(problem: Problem) -> Solution:
    """With no Hessian to inspect, only what single columns show can be named."""
    objective, loose = problem.objective, problem.penalty.loose()
    empty = loose[objective.moments()[1][loose] == 0]
    if columns := pure_columns(problem):
        raise Separated(columns)
    basis = Basis.plain(objective.shape.size)._replace(aliased=empty.tolist())
    goal = problem.goal._replace(max_steps=min(problem.goal.max_steps, 40))
    outcome, used, _ = descend(replace(in_basis(problem, basis, problem.start), goal=goal))
    if not outcome.converged:
        raise ConvergenceError(_NO_UNIQUE_ANSWER.format("the coefficients keep growing, as under separation"))
    if used.limits is None and is_singular(objective, used, outcome.point):
        raise ConvergenceError(_NO_UNIQUE_ANSWER.format("some columns are collinear"))
    return Solution(checked(problem, outcome), outcome.point, basis, used.free, None)
