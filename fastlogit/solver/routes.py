"""Choosing the start and the kind of step from the shape of a problem."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.newton import Iterate, as_start, iterations, last
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Warm
from fastlogit.solver.starts import head_start
from fastlogit.solver.steps.conjugate import ConjugateSteps
from fastlogit.solver.steps.direct import DirectSteps
from fastlogit.solver.steps.renewal import Plan
from fastlogit.solver.stopping import SMALL_CHANGE


def can_hold_hessian(problem: Problem) -> bool:
    """Intercepts, baseline levels and a baseline class do not count against the limit."""
    slopes = problem.objective.shape.size - 1 - len(problem.categories)
    return problem.objective.family.rank * slopes <= MAX_HESSIAN_SIZE


def holds_hessian(problem: Problem, warm: bool = False) -> bool:
    objective, scores = problem.objective, problem.objective.family.n_scores
    if not can_hold_hessian(problem):
        return False
    if problem.goal.needs_hessian or scores * objective.shape.size <= tuning.ALWAYS_DIRECT:
        return True
    shares_structure = scores > 1 and problem.penalty.limits is None and not warm
    dearest = tuning.DEAREST_WITH_SHARED_STRUCTURE if shares_structure else tuning.DEAREST_HESSIAN
    return Plan.of(objective, problem.sample_rows()).cost <= dearest


def descend(problem: Problem, warm: Warm | None = None) -> Iterator[Iterate]:
    """The iterations, by the route that suits."""
    if holds_hessian(problem, warm is not None):
        return by_hessian(problem, warm)
    if problem.penalty.limits is not None and not problem.objective.shape.scattered:
        return on_working_sets(problem, warm)
    return by_products(problem, warm)


def by_hessian(problem: Problem, warm: Warm | None = None) -> Iterator[Iterate]:
    objective, penalty = problem.objective, problem.full_penalty(pinned=True)
    warm = warm or head_start(problem, penalty)
    steps = DirectSteps(objective, penalty, problem.goal, problem.sample_rows(), warm and warm.held)
    point = warm.point if warm else as_start(objective.start_at(problem.start.ravel(), mode=steps.mode()))
    return iterations(steps, point)


def by_products(problem: Problem, warm: Warm | None = None) -> Iterator[Iterate]:
    """Conjugate gradients, until a problem proves so ill-conditioned that the Hessian is the cheaper way."""
    objective, could_hold = problem.objective, can_hold_hessian(problem)
    steps = ConjugateSteps(objective, problem.full_penalty(pinned=False), problem.goal, problem.categories)
    budget = tuning.PRODUCTS_BY_HESSIAN_COST * Plan.of(objective, problem.sample_rows()).cost
    start = objective.start_at(warm.point.coef if warm else problem.start.ravel(), mode=steps.mode())
    for iterate in iterations(steps, as_start(start)):
        yield iterate
        if could_hold and steps.products > budget:
            break
    if could_hold and not iterate.converged:
        yield from by_hessian(problem, Warm(iterate.point))


def on_working_sets(problem: Problem, warm: Warm | None) -> Iterator[Iterate]:
    """Solve on the columns that are in use or have the steepest slopes, until no other has any."""
    objective, penalty = problem.objective, problem.full_penalty(pinned=False)
    point = warm.point if warm else objective.start_at(problem.start.ravel())
    chosen, inner = np.zeros(objective.shape.size, bool), None
    for rounds in range(problem.goal.max_steps + 1):
        slope = np.zeros(len(point.coef))
        slope[penalty.free] = penalty.steepest(point.coef, point.gradient)[penalty.free]
        slope = np.abs(objective.by_score(slope)).max(axis=0) / problem.spread() * ~chosen
        if inner is not None:
            converged = inner.converged and not slope.any()
            step = inner.step._replace(target=point.coef, held=None)
            yield Iterate(point, step, penalty, rounds if inner.converged else inner.steps, converged)
            if converged or not inner.converged:
                return
        coef = objective.by_score(point.coef)
        in_use = coef.any(axis=0)
        steepest = np.argsort(-slope, kind="stable")[
            : max(tuning.LEAST_WORKING_SET, np.count_nonzero(in_use))
        ]
        chosen |= in_use
        chosen[steepest[slope[steepest] > 0]] = chosen[0] = True
        columns = np.flatnonzero(chosen)
        part = replace(
            problem,
            objective=objective.only_columns(columns),
            penalty=problem.penalty.only(columns),
            start=coef[:, columns],
        )
        inner = last(by_hessian(part) if part.start.size <= MAX_HESSIAN_SIZE // 2 else by_products(part))
        coef = np.zeros(coef.shape)
        coef[:, columns] = objective.by_score(inner.coef)
        point = objective.at(coef.ravel())


def is_near_optimum(problem: Problem, coef: Array, tolerance: float) -> bool:
    """Whether one more Newton step would be shorter than `tolerance`, and would prove the optimum finite."""
    objective, goal, direct = (
        problem.objective,
        problem.goal._replace(tolerance=tolerance),
        holds_hessian(problem),
    )
    penalty = problem.full_penalty(pinned=direct)
    steps = (
        DirectSteps(objective, penalty, goal)
        if direct
        else ConjugateSteps(objective, penalty, goal, problem.categories)
    )
    step = steps.propose(objective.at(coef, mode=steps.mode()))
    return (
        step.distance <= tolerance and objective.at(step.target, step.target - coef).max_change < SMALL_CHANGE
    )
