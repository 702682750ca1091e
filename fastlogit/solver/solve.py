"""From a problem to its optimum, or to the reason that it has none.

An ordinary fit is one run of `descend`. Collinearity and separation are looked into only when its
steps show their signs.
"""

import math
from dataclasses import replace

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.solver import tuning
from fastlogit.solver.checks.collinearity import Basis, find_aliases, untangle
from fastlogit.solver.checks.culprits import pure_columns, separated_columns
from fastlogit.solver.checks.separation import SETTLED_DISTANCE
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.newton import last
from fastlogit.solver.problem import Problem, Solution, Status
from fastlogit.solver.regular import solve_if_plainly_regular
from fastlogit.solver.routes import by_hessian, can_hold_hessian, descend, eliminated_category
from fastlogit.solver.steps.conjugate import is_singular
from fastlogit.solver.steps.direct import least_pivot
from fastlogit.solver.stopping import SMALL_CHANGE

_ALWAYS_TRIED = 300  # unpenalised columns, however few the rows
_MOST_REBASES = 2
_MOST_STEPS_BY_PRODUCTS = 40  # a fit with no penalty that takes more is diverging


def solve(problem: Problem, previous: Solution | None = None) -> Solution:
    """`previous` is a solution on the same rows, under another penalty."""
    shape, unpenalised = problem.objective.shape, problem.penalty.free_unpenalised()
    if not unpenalised.any():  # at most the intercept, so there is exactly one optimum
        return _solve_penalised(problem, previous)
    if solution := solve_if_plainly_regular(problem):
        return solution
    problem = problem if problem.goal.needs_hessian else problem.with_goal(needs_hessian=True)
    if len(unpenalised) > max(shape.rows, _ALWAYS_TRIED):
        return Solution.failed(problem, Status.TOO_WIDE)
    if _counting_comes_first(problem) and (pure := pure_columns(problem)):
        return Solution.failed(problem, Status.SEPARATED, pure)
    return _solve_with_checks(problem) if can_hold_hessian(problem) else _solve_by_products(problem)


def _counting_comes_first(problem: Problem) -> bool:
    """Among many levels some are often pure. That proves separation if each level and baseline can move."""
    penalty = problem.penalty
    if not eliminated_category(problem) or not penalty.unconstrained()[penalty.free].all():
        return False
    return 0 in penalty.free or problem.categories[0].start in penalty.free


def _solve_penalised(problem: Problem, previous: Solution | None) -> Solution:
    """Hashed features leave most columns empty, and those need no memory for each score."""
    objective, (rows, size, _, scattered) = problem.objective, problem.objective.shape
    warm = previous.warm if previous and not previous.basis.replaced else None
    mostly_coefficients = tuning.VECTORS_HELD * problem.start.size > rows * scattered > 0
    may_drop = mostly_coefficients and not problem.categories and not can_hold_hessian(problem)
    if may_drop and objective.on_used_columns is not None:
        used, reduced = objective.on_used_columns
        part = replace(
            problem, objective=reduced, penalty=problem.penalty.only(used), start=problem.start[:, used]
        )
        solution = Solution.at(last(descend(part, warm)), part, Basis.plain(len(used)))
        coef = problem.penalty.within_bounds(np.zeros(problem.start.shape))
        coef[:, used] = solution.coef
        return replace(solution, coef=coef)
    return Solution.at(last(descend(problem, warm)), problem, Basis.plain(size))


def _solve_with_checks(problem: Problem) -> Solution:
    """With unpenalised columns. The fit starts again in a better basis if its Hessian is nearly singular."""
    basis, working = Basis.plain(problem.objective.shape.size), problem
    without_aliases: Basis | None = None
    rebases = steps_to_next_look = 0
    looked_from: list[Array] = []
    while True:
        for iterate in by_hessian(working):
            point, step = iterate.point, iterate.step
            weak = (
                step.held is not None
                and step.held.whole
                and least_pivot(step.held, iterate.penalty) < WEAK_PIVOT
            )
            if weak and without_aliases is None:
                basis = without_aliases = find_aliases(problem)
                if basis.aliased or basis.replaced:
                    coef = problem.start
                    break
            if step.distance > SETTLED_DISTANCE or not (weak or SMALL_CHANGE <= point.max_change < math.inf):
                continue
            coef = basis.to_original(problem.objective.by_score(point.coef))
            steps_to_next_look -= 1
            if steps_to_next_look < 0 or (weak and step.is_within(problem.goal.tolerance)):
                if columns := separated_columns(problem, without_aliases, coef, looked_from):
                    return Solution.failed(problem, Status.SEPARATED, columns)
                steps_to_next_look, looked_from = tuning.STEPS_BETWEEN_LOOKS, [coef]
            if weak and rebases < _MOST_REBASES:
                basis, rebases = _rebased(problem, basis, coef), rebases + 1
                break
        else:
            solution = Solution.at(iterate, working, basis)
            if not iterate.converged and (
                columns := separated_columns(problem, without_aliases, solution.coef, looked_from)
            ):
                return Solution.failed(problem, Status.SEPARATED, columns)
            return solution
        working = problem.in_basis(basis, coef)


def _rebased(problem: Problem, basis: Basis, coef: Array) -> Basis:
    """Untangle columns that are nearly collinear just on the rows that still have curvature."""

    def gram_in(basis: Basis) -> Hessian:
        working = problem.in_basis(basis, coef)
        return working.objective.hessian_at(working.start.ravel()).summed(len(coef))

    return untangle(basis, problem.unconstrained_columns(), gram_in)


def _solve_by_products(problem: Problem) -> Solution:
    """With unpenalised columns and no Hessian to inspect, only what single columns show can be named."""
    objective, unconstrained = problem.objective, problem.penalty.free_unconstrained()
    _, squares = objective.moments()
    if columns := pure_columns(problem):
        return Solution.failed(problem, Status.SEPARATED, columns)
    basis = Basis.plain(objective.shape.size)._replace(
        aliased=unconstrained[squares[unconstrained] == 0].tolist()
    )
    working = problem.in_basis(basis, problem.start)
    end = last(descend(working.with_goal(max_steps=min(problem.goal.max_steps, _MOST_STEPS_BY_PRODUCTS))))
    if not end.converged:
        return Solution.failed(problem, Status.DIVERGING)
    if end.penalty.limits is None and is_singular(objective, end.penalty, end.point):
        return Solution.failed(problem, Status.COLLINEAR)
    return Solution.at(end, working, basis)
