"""Starts near the optimum. They only save time: the main loop still gives the verdict."""

import math

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels import passes, undamped
from fastlogit.kernels.passes import GRADIENT, HESSIAN
from fastlogit.solver.curvature import Curvature, Plan
from fastlogit.solver.direct import DirectSteps
from fastlogit.solver.newton import Goal, Step, first_point, minimise
from fastlogit.solver.objective import Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem

Warm = tuple[Point, Curvature | None]

_SMALL_COST = 200_000  # cycles in a pass
_LEAST_STEP_IN_PARTS = 50  # a pass over a sample still visits every part
_MOST_STEPS = 12
_FAR_WRONG = 50  # log-odds: where a sample that missed an outlier can leave that row


def head_start(problem: Problem, penalty: Penalty) -> Warm | None:
    """The first point on all the rows, with any curvature known; None if no start pays, or if it fails."""
    shape = problem.objective.shape
    if shape.rows * (shape.row_cost() + shape.gram_cost()) <= _SMALL_COST:
        return _start_in_one_call(problem, penalty)
    return _start_from_samples(problem, penalty)


def _start_in_one_call(problem: Problem, penalty: Penalty) -> Warm | None:
    """Undamped steps, which are given up at the first sign of overshooting, collinearity or separation."""
    objective, goal = problem.objective, problem.goal
    _, size, _, scattered, outputs = objective.shape
    plain = (
        outputs == 1 and not scattered and penalty.limits is None and goal.max_steps >= undamped.MOST_PASSES
    )
    if not plain or (block := objective.source.only_block()) is None or block.design.sparse is not None:
        return None
    tile_rows = block.design.tile_rows(1, for_gram=True)
    numeric, *_, span = block.design.arguments(tile_rows)
    room = passes.workspace(tile_rows, size, 1), np.empty((2, size, size)), np.zeros((4, size))
    coef, gradient, hessian, moments = (
        np.zeros((size, 2)),
        np.empty(size),
        np.empty(size**2),
        np.zeros(2 * size),
    )
    coef[:, 0], enough = problem.start[0], goal.tolerance**2 * goal.unit
    count, arrived, (loss, worst, reach) = undamped.newton_steps(
        numeric, span, block.targets(), penalty[:2], enough, room, coef, gradient, hessian, moments
    )
    point = Point(coef[:, 0].copy(), loss, gradient, worst, reach, hessian, moments)
    objective.complete(point, HESSIAN, count)
    return (point, Curvature(point.curvature, 1)) if arrived else None


def _start_from_samples(problem: Problem, penalty: Penalty) -> Warm | None:
    """Rough fits to a small sample and then a larger one."""
    objective, sample_rows = problem.objective, problem.sample_rows()
    coarse = objective.shape.rows // sample_rows
    if coarse < (3 if objective.source.in_memory else _LEAST_STEP_IN_PARTS):
        return None
    hessian_step = Plan.of(objective.shape, sample_rows).step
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
    objective, unit = problem.objective, problem.goal.unit * step
    sample = objective.sampled(step) if objective.source.in_memory else objective.leading(step)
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
    if not steps.curvature.whole:
        steps = DirectSteps(sample, penalty, goal, sample.shape.rows)
        return steps.propose(first_point(sample, proposed[0], HESSIAN)).target, steps
    return proposed[0], steps


def _prime_at_most(limit: int) -> int:
    return next(n for n in range(limit, 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
