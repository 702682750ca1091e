"""Starts near the optimum. They only save time: the main loop still gives the verdict."""

import math
from dataclasses import replace

import numpy as np

from fastlogit.families.family import Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import tile_pass
from fastlogit.kernels.families.tile_pass import GRADIENT, HESSIAN, Totals
from fastlogit.kernels.many.newton import Room, Stop
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.solver import tuning
from fastlogit.solver.newton import Step, as_start, iterations
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem, Warm
from fastlogit.solver.steps.classes import ClassSteps, suits_panels
from fastlogit.solver.steps.direct import DirectSteps
from fastlogit.solver.steps.renewal import Plan
from fastlogit.solver.stopping import Goal, HeldHessian

_MOST_PASSES = 12  # in one call


def head_start(problem: Problem, penalty: Penalty) -> Warm | None:
    """None if no start pays, or if it fails."""
    objective = problem.objective
    if objective.shape.rows * (objective.row_cost + objective.hessian_cost) <= tuning.ONE_CALL_COST:
        return _start_in_one_call(problem, penalty)
    cost = Plan.of(objective, problem.sample_rows()).cost
    if suits_panels(problem) and problem.goal.needs_hessian and cost > tuning.DEAREST_HESSIAN:
        return _start_by_products(problem)
    return _start_from_samples(problem, penalty) if starts_from_samples(problem) else None


def starts_from_samples(problem: Problem) -> bool:
    objective = problem.objective
    least = tuning.LEAST_STRIDE if objective.source.in_memory else tuning.LEAST_STRIDE_IN_PARTS
    return not problem.resumed and objective.shape.rows >= least * problem.sample_rows()


def _start_by_products(problem: Problem) -> Warm | None:
    """Where a Hessian is needed but dear, conjugate gradients go all the way, so that one is enough."""
    goal = problem.goal._replace(max_steps=min(problem.goal.max_steps, tuning.MOST_START_STEPS))
    budget = tuning.START_PRODUCTS_BY_HESSIAN_COST * Plan.of(problem.objective, problem.sample_rows()).cost
    steps = ClassSteps(replace(problem, goal=goal))
    iterate = steps.run_from(problem.start.ravel(), True, budget)
    if not (iterate.converged or iterate.point.max_change < tuning.SETTLING_CHANGE):
        return None  # the rows may be separated, which the checks must see from the beginning
    iterate = steps.by_score(iterate, pinned=True)
    point = problem.objective.at(iterate.coef, mode=HESSIAN)
    assert point.hessian is not None
    point.max_change = iterate.point.max_change
    return Warm(point, HeldHessian(point.hessian, 1))


def _start_in_one_call(problem: Problem, penalty: Penalty) -> Warm | None:
    """Newton steps, which are given up at a sign of collinearity, or if they go on as under separation."""
    objective, goal, newton_steps = problem.objective, problem.goal, problem.objective.family.newton_steps
    size = objective.shape.size
    source = objective.quickest_source
    plain = size == 1 + source.shape.numeric and penalty.limits is None and goal.max_steps >= _MOST_PASSES
    if not (newton_steps and plain) or (block := source.only_block()) is None:
        return None
    numeric, _, _, span = block.design.kernel_arguments(block.design.tile_rows(1, for_gram=True))
    room = Room(tile_pass.workspace(span.tile_rows, size, 1), np.empty((2, size, size)), np.zeros((4, size)))
    coef, totals = np.zeros((size, 2)), Totals(np.empty(size), np.empty(size**2), np.zeros(2 * size))
    coef[:, 0] = problem.start[0]
    passes, decrement, (loss, worst_margin, max_change) = newton_steps(
        numeric,
        None,
        span,
        block.targets(),
        penalty.free,
        penalty.ridge,
        Stop(goal.squared_decrement, _MOST_PASSES, WEAK_PIVOT, -math.inf),
        coef,
        room,
        totals,
    )
    block.design.with_squares_of_ones(totals.moments)
    point = objective.point(coef[:, 0].copy(), Sums(loss, worst_margin, max_change, totals), HESSIAN, passes)
    arrived = decrement <= goal.squared_decrement and passes > 1
    return Warm(point, HeldHessian(point.hessian, 1)) if arrived and point.hessian else None


def _start_from_samples(problem: Problem, penalty: Penalty) -> Warm | None:
    """Rough fits to a small sample and then a larger one."""
    objective, sample_rows = problem.objective, problem.sample_rows()
    coarse = objective.shape.rows // sample_rows
    hessian_stride = Plan.of(objective, sample_rows).stride
    fine = max(hessian_stride, math.isqrt(coarse // tuning.LEAST_STRIDE), tuning.LEAST_FINE_STRIDE)
    strides = [coarse, fine] if coarse >= tuning.COARSE_BY_FINE * fine else [coarse]
    coef = problem.start.ravel()
    # Prime strides do not fall in with a period in the rows.
    for level, stride in enumerate(map(_prime_at_most, strides)):
        if (step := _fit_sample(problem, penalty, stride, coef, first=level == 0)) is None:
            return None
        coef, held = step.target, step.held
    assert held is not None and held.taken_at is not None
    point = objective.start_at(coef, coef - held.taken_at, HESSIAN if hessian_stride == 1 else GRADIENT)
    held = held._replace(stride=stride, drift=point.max_change, corrected=None)
    return (
        Warm(as_start(point), held)
        if point.worst_margin < max(tuning.FAR_WRONG, tuning.FAR_WRONG_SHARE * point.loss / problem.goal.unit)
        else None
    )


def _fit_sample(problem: Problem, penalty: Penalty, stride: int, start: Array, first: bool) -> Step | None:
    """The last step, which rests on the whole sample's Hessian."""
    objective, unit = problem.objective, problem.goal.unit * stride
    sample = objective.sampled(stride) if objective.source.in_memory else objective.leading(stride)
    # A rare level has few rows here, so it is held near zero by about one row's curvature.
    ridge = objective.by_score(penalty.ridge).copy()
    for levels in problem.categories:
        ridge[:, levels] += unit / 4
    penalty = penalty._replace(ridge=ridge.ravel())
    # The sample's own optimum lies about √(unknowns) of its standard errors from the true one.
    noise = math.sqrt(len(penalty.free))
    goal = Goal(noise / 4, unit, tuning.MOST_SAMPLE_STEPS, class_totals=problem.goal.class_totals)
    # Far from the optimum, a dear Hessian is not worth even all of the sample's rows.
    # But fewer would miss the rare levels, and the far tails that decide a curve's ends.
    thins = first and not (objective.shape.scattered or objective.source.is_computed)
    steps = DirectSteps(sample, penalty, goal, sample.shape.rows // (tuning.COARSE_BY_FINE if thins else 1))
    point = as_start(sample.at(start, mode=steps.mode()))
    if not math.isfinite(point.loss + point.gradient.sum()):
        return None  # the first pass over all the rows says why
    for iterate in iterations(steps, point):
        if sample.counter.count > 2 * (iterate.steps + 1) + tuning.MOST_SAMPLE_RETREATS:
            return None
        if iterate.step.distance < noise and iterate.point.max_change < tuning.SAMPLE_MAX_CHANGE:
            break
    step = iterate.step
    if iterate.steps == tuning.MOST_SAMPLE_STEPS or step.held is None:
        return None
    if step.held.whole:
        return step
    return DirectSteps(sample, penalty, goal).propose(as_start(sample.at(step.target, mode=HESSIAN)))


def _prime_at_most(limit: int) -> int:
    return next(n for n in range(limit, 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
