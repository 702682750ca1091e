"""Unpenalised fits of many classes that want no errors, where a Hessian would serve only the checks.

While no probability is tiny, the Hessian is no nearer to singular than the columns' own small Gram matrix.
"""

from fastlogit.solver import tuning
from fastlogit.solver.checks.collinearity import find_aliases
from fastlogit.solver.newton import iterations
from fastlogit.solver.problem import Problem, Solution
from fastlogit.solver.routes import can_hold_hessian, eliminated_category, product_steps
from fastlogit.solver.steps.classes import suits_panels
from fastlogit.solver.steps.renewal import Plan

# Separated rows leave a slope above this tolerance until their log-odds are far beyond this spread.
_TOLERANCE, _WIDEST_SPREAD = 1e-9, 16
_DEAREST_CHECK = 2 * tuning.DEAREST_HESSIAN  # passes


def solve_if_plainly_regular(problem: Problem) -> Solution | None:
    """None if the Hessian is needed or cheap, or if collinearity or separation cannot be ruled out."""
    objective, goal = problem.objective, problem.goal
    if goal.needs_hessian or not suits_panels(problem) or eliminated_category(problem):
        return None
    cost = Plan.of(objective, objective.shape.rows).cost
    too_wide = objective.shape.size > objective.shape.rows
    if cost <= _DEAREST_CHECK or too_wide or not can_hold_hessian(problem):
        return None
    basis = find_aliases(problem)
    if basis.aliased or basis.replaced:
        return None
    most_steps = min(goal.max_steps, tuning.MOST_START_STEPS)
    strict = problem.with_goal(tolerance=min(goal.tolerance, _TOLERANCE), max_steps=most_steps)
    steps = product_steps(strict)
    for iterate in iterations(steps, steps.start_at(problem.start.ravel(), far=True)):
        goes_far = iterate.steps > 0 and iterate.point.max_change > _WIDEST_SPREAD
        if goes_far or steps.products > tuning.PRODUCTS_BY_HESSIAN_COST * cost:
            return None
    if not iterate.converged:
        return None
    iterate = steps.by_score(iterate, pinned=True)
    spread = objective.at(iterate.coef, iterate.coef).max_change
    return Solution.at(iterate, problem, basis) if spread < _WIDEST_SPREAD else None
