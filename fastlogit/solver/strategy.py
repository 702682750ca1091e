"""Choosing the start and the inner step from the shape of a problem."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Block
from fastlogit.solver.conjugate import ConjugateSteps
from fastlogit.solver.curvature import Curvature, Plan
from fastlogit.solver.direct import DirectSteps
from fastlogit.solver.newton import SMALL_REACH, Outcome, Step, first_point, minimise
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem
from fastlogit.solver.starts import Warm, head_start

Result = tuple[Outcome, Penalty, Curvature | None]

_DEAREST_HESSIAN = 30  # passes: about what conjugate gradients take for a whole fit
_DEAREST_FOR_CLASSES = 12  # they take fewer for many classes, unless one Hessian can serve a path of fits


def holds_hessian(problem: Problem, warm: bool = False) -> bool:
    shape = problem.objective.shape
    unknowns = shape.outputs * shape.size
    # Intercepts, baseline levels and a baseline class do not count against the limit.
    uncounted = shape.outputs * (1 + len(problem.categories)) + shape.size * (shape.outputs > 1)
    if unknowns - uncounted > MAX_HESSIAN_SIZE:
        return False
    if problem.goal.exact or unknowns <= 200:
        return True
    quick_without = shape.outputs > 1 and problem.penalty.limits is None and not warm
    return Plan.of(shape, problem.sample_rows()).cost <= (
        _DEAREST_FOR_CLASSES if quick_without else _DEAREST_HESSIAN
    )


def descend(
    problem: Problem,
    warm: Warm | None = None,
    watch: Callable[[DirectSteps, Point, Step], bool] = lambda steps, point, step: False,
    direct: bool = False,
) -> Result:
    """Run the loop with the inner step that suits. `watch` may interrupt steps that hold a Hessian."""
    objective, goal = problem.objective, problem.goal
    if not direct and not holds_hessian(problem, warm is not None):
        if problem.penalty.limits is not None and not objective.shape.scattered:
            return _descend_on_working_sets(problem, warm)
        return _descend_by_products(problem, warm)
    penalty = problem.penalty.for_scores(objective.shape.outputs, problem.baseline, pinned=True)
    warm = warm or head_start(problem, penalty)
    steps = DirectSteps(objective, penalty, goal, problem.sample_rows(), warm[1] if warm else None)
    point = warm[0] if warm else first_point(objective, problem.start.ravel(), steps.mode())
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
        else ConjugateSteps(objective, penalty, goal, problem.categories)
    )
    step = steps.propose(objective.at(coef, mode=steps.mode()))
    return step.distance <= tolerance and objective.at(step.target, step.target - coef).reach < SMALL_REACH


def _descend_by_products(problem: Problem, warm: Warm | None) -> Result:
    objective, shape = problem.objective, problem.objective.shape
    penalty = problem.penalty.for_scores(shape.outputs, problem.baseline, pinned=False)
    steps = ConjugateSteps(objective, penalty, problem.goal, problem.categories)
    could_hold = holds_hessian(replace(problem, goal=problem.goal._replace(exact=True)))
    budget = 4 * Plan.of(shape, problem.sample_rows()).cost if could_hold else math.inf
    start = first_point(objective, warm[0].coef if warm else problem.start.ravel(), steps.mode())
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
