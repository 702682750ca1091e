"""Under limits, solve on the columns that are in use or have the steepest slopes, until no other has any."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning
from fastlogit.solver.column_objective import ColumnObjective, bytes_needed, entries_by_column
from fastlogit.solver.newton import Iterate, last
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.problem import Problem, Warm
from fastlogit.solver.sparse_objective import sparse_block
from fastlogit.solver.steps.conjugate import is_separated

Route = Callable[[Problem, Warm | None], Iterator[Iterate]]


def suits_working_sets(problem: Problem) -> bool:
    """Dense columns can be picked out where they lie. Sparse ones are copied, if a lasso makes them few."""
    limits = problem.penalty.limits
    if limits is None or not problem.objective.shape.scattered:
        return limits is not None
    return bool(limits.l1.any()) and sparse_block(problem.objective) is not None


def on_working_sets(problem: Problem, warm: Warm | None, on_part: Route, on_all: Route) -> Iterator[Iterate]:
    """`on_all` takes over if a working set is too large for a copy to pay."""
    # Sparse columns get no Hessian, and their steps fade out under separation as they do at an optimum.
    may_separate = problem.objective.shape.scattered and problem.penalty.free_unconstrained().any()
    for end in _rounds(problem, warm, on_part, on_all):
        diverges = end.converged and may_separate and is_separated(problem.objective, end.penalty, end.point)
        yield end._replace(converged=False) if diverges else end


def _rounds(problem: Problem, warm: Warm | None, on_part: Route, on_all: Route) -> Iterator[Iterate]:
    objective, penalty = problem.objective, problem.full_penalty(pinned=False)
    point = warm.point if warm else objective.start_at(problem.start.ravel())
    block = sparse_block(objective)
    working = _WorkingSet(problem) if block is None else _SparseWorkingSet(problem, block, warm is None)
    for rounds in range(1, problem.goal.max_steps + 2):
        columns = working.grow(point)
        if (part := working.problem_on(columns, point)) is None:
            yield from on_all(problem, Warm(point))
            return
        inner, coef = last(on_part(part, None)), np.zeros(problem.start.shape)
        del part  # with its memory
        coef[:, columns] = objective.by_score(inner.coef)
        point = objective.at(coef.ravel())
        converged = inner.converged and working.is_enough(point)
        step = inner.step._replace(target=point.coef, held=None)
        yield Iterate(point, step, penalty, rounds if inner.converged else inner.steps, converged)
        if converged or not inner.converged:
            return


class _WorkingSet:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._penalty = problem, problem.full_penalty(pinned=False)
        self._chosen = np.zeros(problem.objective.shape.size, bool)

    def grow(self, point: Point) -> Array:
        in_use = self._in_use(point)
        return self._add(in_use, self._slopes(point), max(tuning.LEAST_WORKING_SET, int(in_use.sum())))

    def problem_on(self, columns: Array, point: Point) -> Problem | None:
        """With the others' coefficients at zero."""
        return self._with(self._problem.objective.only_columns(columns), columns, point)

    def is_enough(self, point: Point) -> bool:
        """Given the optimum of the last problem."""
        return not self._slopes(point)[~self._chosen].any()

    def _in_use(self, point: Point) -> Array:
        return np.any(self._problem.objective.by_score(point.coef), axis=0)

    def _slopes(self, point: Point, share: float = 1.0) -> Array:
        """Each scaled column's steepest way down, among its scores, under this share of the L1 penalty."""
        (free, _, limits), slopes = self._penalty, np.zeros(len(point.coef))
        assert limits is not None
        penalty = self._penalty._replace(limits=limits._replace(l1=share * limits.l1))
        slopes[free] = np.abs(penalty.steepest(point.coef, point.gradient)[free])
        return self._problem.objective.by_score(slopes).max(axis=0) / self._problem.spread()

    def _add(self, in_use: Array, slopes: Array, most: int) -> Array:
        chosen = self._chosen
        chosen |= in_use
        steep = np.flatnonzero((slopes > 0) & ~chosen)
        chosen[steep[np.argsort(-slopes[steep], kind="stable")[:most]]] = chosen[0] = True
        return np.flatnonzero(chosen)

    def _with(self, objective: Objective, columns: Array, point: Point) -> Problem:
        problem = self._problem
        if self._chosen.all():  # nothing is left out, so its passes count
            objective.counter = problem.objective.counter
        start = problem.objective.by_score(point.coef)[:, columns]
        return replace(problem, objective=objective, penalty=problem.penalty.only(columns), start=start)


class _SparseWorkingSet(_WorkingSet):
    """Each round costs a copy, so they are few. The first are `rough`, and only find the columns in use."""

    def __init__(self, problem: Problem, block: Block, rough: bool) -> None:
        super().__init__(problem)
        self._block, self._counts, self._rough = block, entries_by_column(block), rough
        self._tolerance = problem.goal.tolerance

    def grow(self, point: Point) -> Array:
        goal, in_use, slopes = self._problem.goal, self._in_use(point), self._slopes(point)
        most = max(tuning.LEAST_SPARSE_WORKING_SET, tuning.SPARSE_GROWTH * int(in_use.sum()))
        if self._rough and self._chosen.any():
            self._chosen[:], self._rough = False, int(np.count_nonzero(slopes[~in_use])) > most
        if not self._rough:
            self._tolerance = goal.tolerance
            return self._add(in_use, self._slopes(point, tuning.NEARLY_STEEP), most)
        way_left = math.sqrt(dot(slopes, slopes) / self._problem.objective.moments()[0, 0] / goal.unit)
        self._tolerance = max(goal.tolerance, tuning.ROUGH_ROUND * way_left)
        return self._add(in_use, slopes, most)

    def problem_on(self, columns: Array, point: Point) -> Problem | None:
        objective, entries = self._problem.objective, self._counts[columns].sum()
        # A column's entries are strewn over all the rows, where a row's are mostly in a few common columns.
        tall = objective.family.n_scores == 1 and objective.shape.rows > tuning.MOST_CACHED_ROWS
        if tall and entries > tuning.MOST_SHARE_IF_TALL * self._counts.sum():
            return None
        if bytes_needed(objective, entries) > tuning.MOST_COPIED_BYTES:
            return None
        objective.counter.add()  # the copy reads every entry
        copied = ColumnObjective(objective, self._block, columns, self._counts)
        return self._with(copied, columns, point).with_goal(tolerance=self._tolerance)

    def is_enough(self, point: Point) -> bool:
        return self._tolerance == self._problem.goal.tolerance and super().is_enough(point)
