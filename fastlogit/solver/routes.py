"""Choosing the start and the kind of step from the shape of a problem."""

import math
from collections.abc import Iterator

from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.column_objective import ColumnObjective
from fastlogit.solver.newton import Iterate, as_start, iterations
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Warm
from fastlogit.solver.sparse_objective import can_keep_rows, sparse_block
from fastlogit.solver.starts import head_start, starts_from_samples
from fastlogit.solver.steps.classes import ClassSteps, suits_panels
from fastlogit.solver.steps.conjugate import ConjugateSteps, ProductSteps
from fastlogit.solver.steps.coordinates import CoordinateSteps
from fastlogit.solver.steps.direct import DirectSteps
from fastlogit.solver.steps.renewal import Plan
from fastlogit.solver.steps.sparse import SparseSteps
from fastlogit.solver.stopping import SMALL_CHANGE
from fastlogit.solver.working_sets import on_working_sets, suits_working_sets


def eliminated_category(problem: Problem) -> range | None:
    """The design columns of the large category that the problem's Hessians eliminate."""
    return problem.objective.levels


def can_hold_hessian(problem: Problem) -> bool:
    """Intercepts, baseline levels and a baseline class do not count against the limit."""
    if eliminated_category(problem):
        return True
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
    if suits_working_sets(problem):
        return on_working_sets(problem, warm, _on_working_set, by_products)
    return by_products(problem, warm)


def by_hessian(problem: Problem, warm: Warm | None = None) -> Iterator[Iterate]:
    objective, penalty = problem.objective, problem.full_penalty(pinned=True)
    warm = warm or head_start(problem, penalty)
    sample_rows = problem.sample_rows()
    if warm is None and starts_from_samples(problem):  # it failed, so such samples miss rows that matter
        sample_rows *= tuning.SAMPLE_GROWTH
    steps = DirectSteps(objective, penalty, problem.goal, sample_rows, warm and warm.held)
    point = warm.point if warm else as_start(objective.start_at(problem.start.ravel(), mode=steps.mode()))
    if objective.shape.rows < 2 * sample_rows:
        return iterations(steps, point)
    return _until_samples_fail(problem, steps, point)


def _until_samples_fail(problem: Problem, steps: DirectSteps, point: Point) -> Iterator[Iterate]:
    """Hessians that miss a few outlying rows can take hundreds of steps, where the whole one takes ten."""
    for iterate in iterations(steps, point):
        yield iterate
        taken, held = iterate.steps, iterate.step.held
        goes_on = not iterate.converged and tuning.MOST_STEPS_ON_SAMPLES <= taken < problem.goal.max_steps
        if goes_on and held is not None and not held.whole and iterate.point.max_change > tuning.LARGE_DRIFT:
            rest = problem.goal._replace(max_steps=problem.goal.max_steps - taken)
            for later in iterations(DirectSteps(steps.objective, steps.penalty, rest), iterate.point):
                yield later._replace(steps=taken + later.steps)
            return


def product_steps(problem: Problem) -> ProductSteps:
    if suits_panels(problem):
        return ClassSteps(problem)
    block = sparse_block(problem.objective) if can_keep_rows(problem.objective) else None
    return ConjugateSteps(problem) if block is None else SparseSteps(problem, block)


def by_products(problem: Problem, warm: Warm | None = None) -> Iterator[Iterate]:
    """Conjugate gradients, until a problem proves so ill-conditioned that the Hessian is the cheaper way."""
    steps, could_hold = product_steps(problem), can_hold_hessian(problem)
    budget = tuning.PRODUCTS_BY_HESSIAN_COST * _hessian_in_products(problem, steps.objective)
    start = warm.point if warm else problem.start.ravel()
    iterate = steps.run_from(start, warm is None and not problem.resumed, budget if could_hold else math.inf)
    hands_over = could_hold and not iterate.converged
    iterate = steps.by_score(iterate, pinned=hands_over)
    del steps  # with its memory
    yield iterate
    if hands_over:
        yield from by_hessian(problem, Warm(iterate.point))


def _hessian_in_products(problem: Problem, by_products: Objective) -> float:
    objective = problem.objective
    one_pass, product = (o.shape.rows * o.row_cost + tuning.PASS_OVERHEAD for o in (objective, by_products))
    return Plan.of(objective, problem.sample_rows()).cost * one_pass / product


def _on_working_set(part: Problem, warm: Warm | None) -> Iterator[Iterate]:
    if isinstance(part.objective, ColumnObjective):
        return iter([CoordinateSteps(part).run_from(part.start.ravel(), far=False)])
    return by_hessian(part, warm) if part.start.size <= MAX_HESSIAN_SIZE // 2 else by_products(part, warm)


def is_near_optimum(problem: Problem, coef: Array, tolerance: float) -> bool:
    """Whether one more Newton step would be shorter than `tolerance`, and would prove the optimum finite."""
    objective, problem = problem.objective, problem.with_goal(tolerance=tolerance)
    if holds_hessian(problem):
        direct = DirectSteps(objective, problem.full_penalty(pinned=True), problem.goal)
        step = direct.propose(objective.at(coef, mode=direct.mode()))
    else:
        steps = product_steps(problem.with_goal(max_steps=0))
        step = steps.by_score(steps.run_from(coef, far=False), pinned=False).step
    return (
        step.distance <= tolerance and objective.at(step.target, step.target - coef).max_change < SMALL_CHANGE
    )
