"""A start for a large fit, from rough fits to a small sample and then a larger one."""

import math

from fastlogit.data.arrays import Array
from fastlogit.kernels.passes import GRADIENT, HESSIAN
from fastlogit.solver.direct import Curvature, DirectSteps, hessian_plan
from fastlogit.solver.newton import Goal, Step, first_point, minimise
from fastlogit.solver.objective import Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem

_MOST_STEPS = 12
_FAR_WRONG = 50  # log-odds: where a sample that missed an outlier can leave that row


def start_from_samples(problem: Problem, penalty: Penalty) -> tuple[Point, Curvature | None] | None:
    """The first point on all the rows, with a sample's curvature; None if sampling does not pay or fails."""
    objective, sample_rows = problem.objective, problem.sample_rows()
    coarse = objective.shape.rows // sample_rows
    if coarse < 3 or not objective.source.in_memory:
        return None
    hessian_step = hessian_plan(objective.shape, sample_rows)[0]
    fine = max(hessian_step, math.isqrt(coarse // 3), 5)
    coef = problem.start.ravel()
    # Prime steps do not fall in with a period in the rows.
    for level, step in enumerate(map(_prime_at_most, [coarse, fine] if coarse >= 4 * fine else [coarse])):
        if (fitted := _fit_sample(problem, penalty, step, coef, level == 0)) is None:
            return None
        coef, steps = fitted
    assert steps.curvature is not None and steps.anchor is not None
    point = objective.at(coef, coef - steps.anchor, HESSIAN if hessian_step == 1 else GRADIENT)
    curvature = Curvature(steps.curvature.matrix, step, point.reach)
    point.reach = math.inf
    return (point, curvature) if point.worst < _FAR_WRONG else None


def _fit_sample(
    problem: Problem, penalty: Penalty, step: int, start: Array, first: bool
) -> tuple[Array, DirectSteps] | None:
    sample, unit = problem.objective.sampled(step), problem.goal.unit * step
    # A rare level has few rows here, so it is held near zero by about one row's worth of ridge.
    ridge = penalty.ridge.reshape(problem.start.shape).copy()
    for levels in problem.categories:
        ridge[:, levels] += unit / 4
    penalty = penalty._replace(ridge=ridge.ravel())
    # The sample's own optimum lies about √(unknowns) of its standard errors from the true one.
    noise = math.sqrt(len(penalty.free))
    goal = Goal(noise / 4, unit, _MOST_STEPS, weight=problem.goal.weight)
    # Far from the optimum, a dear Hessian is not worth even all of the sample's rows.
    steps = DirectSteps(sample, penalty, goal, sample.shape.rows // (4 if first else 1))
    proposed = [start]

    def close_enough(point: Point, proposal: Step) -> bool:
        proposed[0] = proposal.target
        return proposal.distance < noise and point.reach < 2

    point = first_point(sample, start, steps.mode())
    if not math.isfinite(point.loss + point.gradient.sum()):
        return None  # the first pass over all the rows says why
    outcome = minimise(sample, penalty, steps, point, goal, close_enough)
    if outcome.steps_taken == _MOST_STEPS or steps.curvature is None:
        return None
    if steps.curvature.step > 1:
        steps = DirectSteps(sample, penalty, goal, sample.shape.rows)
        return steps.propose(first_point(sample, proposed[0], HESSIAN)).target, steps
    return proposed[0], steps


def _prime_at_most(limit: int) -> int:
    return next(n for n in range(limit, 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
