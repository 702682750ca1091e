"""Which columns to name when the data is separated."""

from dataclasses import replace

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.solver.problem import Problem
from fastlogit.solver.separation import one_sided_columns
from fastlogit.solver.strategy import descend

_MOST_COLUMNS_TO_REFIT = 256


def pure_columns(problem: Problem) -> list[int]:
    """The unpenalised levels, baselines included, and sparse columns in which some class never occurs."""
    if not problem.objective.shape.scattered or not problem.one_signed:
        return []
    columns = one_sided_columns(problem.objective.source)
    return columns[problem.penalty.unrestrained()[columns]].tolist()


def blame(problem: Problem, undetermined: Array, live_rows: int, coef: Array, least_loss: float) -> list[int]:
    """The pure levels, and the other columns that the live rows leave `undetermined`."""
    pure, spread = pure_columns(problem), problem.spread()
    # A pure baseline leaves every other level of its category undetermined, through no fault of theirs.
    excused = {0, *pure}.union(*(levels for levels in problem.categories if not set(pure).isdisjoint(levels)))
    size = np.abs(undetermined).max(axis=0) * spread
    suspects = [
        column for column in np.flatnonzero(size > 1e-7 * size.max()).tolist() if column not in excused
    ]
    if live_rows < len(problem.penalty.free) <= _MOST_COLUMNS_TO_REFIT:
        # So few rows are live that they determine nothing, and every column is a suspect.
        strength = np.abs(coef).max(axis=0) * spread
        suspects = _fewest_that_separate(
            problem, sorted(suspects, key=lambda column: -strength[column]), least_loss
        )
    return [*pure, *suspects] or [0]


def _fewest_that_separate(problem: Problem, suspects: list[int], least_loss: float) -> list[int]:
    """Refit with few of the `suspects`, strongest first, until the loss falls as far as with all."""
    free, enough = problem.penalty.free, least_loss + 1e-3 * problem.goal.unit

    def suffice(kept: list[int]) -> bool:
        penalty = problem.penalty._replace(free=free[~np.isin(free, suspects) | np.isin(free, kept)])
        part = replace(problem, penalty=penalty, goal=problem.goal._replace(tolerance=1e-3, max_steps=100))
        outcome, _, _ = descend(
            part, watch=lambda _, point, step: point.loss < enough or step.distance < 1e-3
        )
        return outcome.point.loss < enough

    if suffice([]):
        return []
    if alone := [column for column in suspects[:8] if suffice([column])]:
        return alone
    count = 2
    while count < len(suspects) and not suffice(suspects[:count]):
        count *= 2
    kept = suspects[:count]
    for column in kept[::-1] if len(kept) <= 16 else []:
        if suffice(fewer := [other for other in kept if other != column]):
            kept = fewer
    return kept
