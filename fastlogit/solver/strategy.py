"""Choosing the start and the inner step from the shape of a problem."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Block
from fastlogit.solver.conjugate import ConjugateSteps
from fastlogit.solver.direct import Curvature, DirectSteps, hessian_plan
from fastlogit.solver.newton import SMALL_REACH, Goal, Outcome, Step, minimise
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem

Warm = tuple[Point, Curvature | None]
Result = tuple[Outcome, Penalty, Curvature | None]

_DEAREST_HESSIAN = 30  # passes: about what conjugate gradients take for a whole fit


def holds_hessian(problem: Problem) -> bool:
    shape = problem.objective.shape
    unknowns = shape.outputs * shape.size
    if unknowns > MAX_HESSIAN_SIZE + shape.outputs * (1 + len(problem.categories)) + shape.size * (
        shape.outputs > 1
    ):
        return False
    return (
        problem.goal.exact
        or unknowns <= 200
        or hessian_plan(shape, problem.sample_rows())[1] <= _DEAREST_HESSIAN
    )


def descend(
    problem: Problem,
    warm: Warm | None = None,
    watch: Callable[[DirectSteps, Point, Step], bool] = lambda steps, point, step: False,
    direct: bool = False,
) -> Result:
    """Run the loop with the inner step that suits. `watch` may interrupt steps that hold a Hessian."""
    objective, goal = problem.objective, problem.goal
    if not direct and not holds_hessian(problem):
        if problem.penalty.limits is not None and not objective.shape.scattered:
            return _descend_on_working_sets(problem, warm)
        return _descend_by_products(problem, warm)
    penalty = problem.penalty.for_scores(objective.shape.outputs, problem.baseline, pinned=True)
    start = problem.start
    if warm is None and (sampled := _fit_sample(problem)) is not None:
        point = objective.at(sampled[0])
        point.reach = math.inf
        # A sample that missed an outlier can leave that row far on its wrong side.
        warm = (point, sampled[1]) if point.worst < 50 else None
    steps = DirectSteps(objective, penalty, goal, problem.sample_rows(), warm[1] if warm else None)
    point = warm[0] if warm else _evaluate_start(objective, start.ravel(), steps.mode())
    outcome = minimise(objective, penalty, steps, point, goal, partial(watch, steps))
    return outcome, penalty, steps.curvature


def is_near_optimum(problem: Problem, coef: Array, tolerance: float) -> bool:
    """Whether one more Newton step would be shorter than `tolerance`, and would prove the optimum finite."""
    objective, goal = problem.objective, problem.goal._replace(tolerance=tolerance)
    direct = holds_hessian(problem)
    penalty = problem.penalty.for_scores(objective.shape.outputs, problem.baseline, pinned=direct)
    steps = (
        DirectSteps(objective, penalty, goal, objective.shape.rows)
        if direct
        else ConjugateSteps(objective, penalty, goal)
    )
    step = steps.propose(objective.at(coef, mode=steps.mode()))
    return step.distance <= tolerance and objective.at(step.target, step.target - coef).reach < SMALL_REACH


def _evaluate_start(objective: Objective, coef: Array, mode: int) -> Point:
    point = objective.at(coef, mode=mode)
    point.reach = math.inf  # no step has shown yet that the quadratic model holds
    return point


def _fit_sample(problem: Problem) -> tuple[Array, Curvature] | None:
    """A rough fit to evenly spaced rows, and its curvature."""
    objective = problem.objective
    step = objective.shape.rows // problem.sample_rows()
    if step < 3 or not objective.source.in_memory:
        return None
    step = _prime_at_most(step)  # so as not to fall in with a period in the rows
    sample = objective.sampled(step)
    penalty = problem.penalty.for_scores(sample.shape.outputs, problem.baseline, pinned=True)
    # The sample's own optimum lies about √(unknowns) of its standard errors from the true one.
    goal = Goal(0.25 * math.sqrt(len(penalty.free)), problem.goal.unit * step, max_steps=10)
    steps = DirectSteps(sample, penalty, goal, problem.sample_rows())
    proposed = [problem.start.ravel()]

    def close_enough(point: Point, proposal: Step) -> bool:
        proposed[0] = proposal.target
        return proposal.distance < 4 * goal.tolerance and point.reach < 3

    start = _evaluate_start(sample, proposed[0], steps.mode())
    outcome = minimise(sample, penalty, steps, start, goal, close_enough)
    if steps.curvature is None or outcome.steps_taken == goal.max_steps:
        return None
    return proposed[0], Curvature(steps.curvature.matrix, step, drift=100.0)


def _prime_at_most(limit: int) -> int:
    return next(n for n in range(limit, 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))


def _descend_by_products(problem: Problem, warm: Warm | None) -> Result:
    objective, shape = problem.objective, problem.objective.shape
    penalty = problem.penalty.for_scores(shape.outputs, problem.baseline, pinned=False)
    steps = ConjugateSteps(objective, penalty, problem.goal)
    could_hold = holds_hessian(replace(problem, goal=problem.goal._replace(exact=True)))
    budget = 4 * hessian_plan(shape, problem.sample_rows())[1] if could_hold else math.inf
    start = _evaluate_start(objective, warm[0].coef if warm else problem.start.ravel(), steps.mode())
    outcome = minimise(
        objective, penalty, steps, start, problem.goal, lambda point, step: steps.products > budget
    )
    if not outcome.converged and could_hold:  # so ill-conditioned that the Hessian is the cheaper way
        return descend(problem, (outcome.point, None), direct=True)
    return outcome, penalty, None


def _descend_on_working_sets(problem: Problem, warm: Warm | None) -> Result:
    """Solve on the columns that are in use or most want to be, until no other wants to."""
    objective, outputs = problem.objective, problem.objective.shape.outputs
    penalty = problem.penalty.for_scores(outputs, problem.baseline, pinned=False)
    point = warm[0] if warm else objective.at(problem.start.ravel())
    chosen, outcome = np.zeros(objective.shape.size, bool), None
    for _ in range(problem.goal.max_steps):
        coef = point.coef.reshape(outputs, -1)
        pull = np.zeros(coef.size)
        pull[penalty.free] = penalty.steepest(point.coef, point.gradient)[penalty.free]
        pull = np.abs(pull.reshape(coef.shape)).max(axis=0) / problem.spread() * ~chosen
        if outcome is not None and not (outcome.converged and pull.any()):
            return outcome._replace(point=point, coef=point.coef), penalty, None
        chosen |= coef.any(axis=0)
        strongest = np.argsort(-pull, kind="stable")[: max(32, np.count_nonzero(coef.any(axis=0)))]
        chosen[strongest[pull[strongest] > 0]] = chosen[0] = True
        columns = np.flatnonzero(chosen)
        source = objective.source.viewed(
            partial(_only_columns, columns[1:] - 1), size=len(columns), numeric=len(columns) - 1
        )
        part = replace(
            problem,
            objective=Objective(source),
            penalty=problem.penalty.only(columns),
            start=coef[:, columns],
        )
        small = outputs * len(columns) <= MAX_HESSIAN_SIZE // 2
        outcome = descend(part, direct=True)[0] if small else _descend_by_products(part, None)[0]
        coef = np.zeros(coef.shape)
        coef[:, columns] = outcome.coef.reshape(outputs, -1)
        point = objective.at(coef.ravel())
    return Outcome(point, point.coef, False, problem.goal.max_steps), penalty, None


def _only_columns(columns: Array, block: Block) -> Block:
    return block._replace(design=block.design.only_columns(columns))
