"""Unpenalised fits of many classes that want no errors, where a Hessian would serve only the checks.

While no probability is tiny, the Hessian is no nearer to singular than the columns' own small Gram matrix.
"""

import math

from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.checks.collinearity import find_aliases
from fastlogit.solver.newton import Iterate, iterations
from fastlogit.solver.problem import Problem, Solution
from fastlogit.solver.routes import can_hold_hessian, eliminated_category, product_steps
from fastlogit.solver.steps.classes import suits_panels
from fastlogit.solver.steps.renewal import Plan

# Separated rows leave a slope above this tolerance until their log-odds are far beyond this spread.
_TOLERANCE, _WIDEST_SPREAD = 1e-9, 16
_MOST_EXCESS = 5  # over that spread; beyond it, the tolerance that it needs would be lost in rounding
_FIRST_STEPS = 2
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
    # The wider the rows' log-odds spread, the smaller the slope that separation would leave.
    start, tolerance = problem.start.ravel(), min(goal.tolerance, _TOLERANCE)
    for is_first in (True, False):
        if (end := _descend(problem.with_goal(tolerance=tolerance), start, is_first, cost)) is None:
            return None
        excess = objective.at(end.coef, end.coef).max_change - _WIDEST_SPREAD
        if not excess < _MOST_EXCESS:
            return None
        start, tolerance = end.coef, min(tolerance, _TOLERANCE * math.exp(-excess))
        if excess < 0 or end.step.distance <= tolerance:
            return Solution.at(end, problem, basis)
    return None


def _descend(problem: Problem, start: Array, far: bool, hessian_cost: float) -> Iterate | None:
    """None unless it converges by tame steps, and at less cost than Hessians would."""
    steps = product_steps(problem.with_goal(max_steps=min(problem.goal.max_steps, tuning.MOST_START_STEPS)))
    for iterate in iterations(steps, steps.start_at(start, far)):
        # The first steps often overshoot, even where nothing is separated.
        goes_far = iterate.steps > _FIRST_STEPS and iterate.point.max_change > _WIDEST_SPREAD
        if goes_far or steps.products > tuning.PRODUCTS_BY_HESSIAN_COST * hessian_cost:
            return None
    return steps.by_score(iterate, pinned=True) if iterate.converged else None
