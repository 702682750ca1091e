"""Which columns to name when the data is separated."""

from dataclasses import replace

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.solver.problem import Problem
from fastlogit.solver.separation import Proof, find_separation, one_sided_columns
from fastlogit.solver.strategy import descend

_MOST_COLUMNS_TO_REFIT = 256


def pure_columns(problem: Problem) -> list[int]:
    """The unpenalised levels, baselines included, and sparse columns in which some class never occurs."""
    if not problem.objective.shape.scattered or not problem.one_signed:
        return []
    columns = one_sided_columns(problem.objective.source)
    return columns[problem.penalty.unrestrained()[columns]].tolist()


def blame(problem: Problem, proof: Proof, coef: Array) -> list[int]:
    """The pure levels, and the other columns that the live rows leave undetermined."""
    pure, spread, columns = pure_columns(problem), problem.spread(), len(problem.penalty.free)
    # A pure baseline leaves every other level of its category undetermined, through no fault of theirs.
    excused = {0, *pure}.union(*(levels for levels in problem.categories if not set(pure).isdisjoint(levels)))
    size = np.abs(proof.undetermined).max(axis=0) * spread
    suspects = [
        column for column in np.flatnonzero(size > 1e-7 * size.max()).tolist() if column not in excused
    ]
    if suspects and (proof.live_rows < columns or len(coef) > 1) and columns <= _MOST_COLUMNS_TO_REFIT:
        # Where hardly a row is live, or a whole class is set apart, every column is undetermined.
        strength = np.ptp(np.vstack([coef, 0 * coef[0]]), axis=0) * spread
        suspects = _fewest_that_separate(
            problem, sorted(suspects, key=lambda column: -strength[column]), proof
        )
    return [*pure, *suspects] or [0]


def _fewest_that_separate(problem: Problem, suspects: list[int], proof: Proof) -> list[int]:
    """Refit with few of the `suspects`, strongest first, until as much is settled as with all."""
    free, start = problem.penalty.free, problem.start

    def suffice(kept: list[int]) -> bool:
        penalty = problem.penalty._replace(free=free[~np.isin(free, suspects) | np.isin(free, kept)])
        part = replace(problem, penalty=penalty, goal=problem.goal._replace(max_steps=100))
        outcome, used, _ = descend(part, watch=lambda _, point, step: step.distance < 1e-3)
        coef, endless = outcome.coef.reshape(start.shape), used.free[used.unpenalised()[used.free]]
        found = find_separation(problem.objective.source, endless, coef, start, problem.spread())
        return found is not None and found.settled >= proof.settled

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
