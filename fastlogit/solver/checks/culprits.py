"""Which columns to name when the data is separated."""

from dataclasses import replace

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.checks.separation import SETTLED_DISTANCE, Proof, find_separation, one_sided_columns
from fastlogit.solver.problem import Problem
from fastlogit.solver.routes import descend

_NEGLIGIBLE = 1e-7  # a column's share in an undetermined direction
_MOST_STEPS, _MOST_TRIED_ALONE, _MOST_TRIED_WITHOUT = 100, 8, 16  # of the refits


def pure_columns(problem: Problem) -> list[int]:
    """The unconstrained levels, baselines included, and sparse columns in which some class never occurs."""
    if not problem.objective.shape.scattered or not (problem.one_signed or problem.categories):
        return []
    columns = one_sided_columns(problem.objective)
    if not problem.one_signed:
        columns = columns[(columns >= problem.categories[0].start) & (columns < problem.categories[-1].stop)]
    return columns[problem.penalty.unconstrained()[columns]].tolist()


def separated_columns(problem: Problem, basis: Basis | None, coef: Array, earlier: list[Array]) -> list[int]:
    """The columns at fault, if the way to `coef` proves separation. `basis` leaves out the aliased ones.

    A coefficient may first have gone the wrong way, so the way from each `earlier` point is tried too.
    """
    basis = basis or Basis.plain(problem.objective.shape.size)
    working = problem.in_basis(basis, coef)
    penalty = working.full_penalty(pinned=True)
    unbounded = penalty.unpenalised()
    if penalty.limits is not None:
        unbounded &= np.isinf(np.where(working.start.ravel() > 0, penalty.limits.upper, penalty.limits.lower))
    free = penalty.free[unbounded[penalty.free]]
    for start in map(basis.to_working, [problem.start, *earlier]):
        if proof := find_separation(working.objective, free, working.start, start, working.spread()):
            reduced = replace(problem, penalty=basis._replace(replaced=[]).penalty(problem.penalty))
            return _culprits(
                reduced, proof._replace(undetermined=basis.to_original(proof.undetermined)), coef
            )
    return []


def _culprits(problem: Problem, proof: Proof, coef: Array) -> list[int]:
    """The pure levels, and the other columns that the live rows leave undetermined."""
    pure, spread, columns = pure_columns(problem), problem.spread(), len(problem.penalty.free)
    # A pure baseline leaves every other level of its category undetermined, through no fault of theirs.
    excused = {0, *pure}.union(*(levels for levels in problem.categories if not set(pure).isdisjoint(levels)))
    excused |= set(problem.objective.family.own)
    size = np.abs(proof.undetermined).max(axis=0) * spread
    suspects = [
        column for column in np.flatnonzero(size > _NEGLIGIBLE * size.max()).tolist() if column not in excused
    ]
    # Where hardly a row is live, or a whole class is set apart, every column is undetermined.
    if (
        suspects
        and (proof.live_rows < columns or problem.objective.family.n_classes > 2)
        and columns <= tuning.MOST_COLUMNS_TO_REFIT
    ):
        strength = np.ptp(np.vstack([coef, 0 * coef[0]]), axis=0) * spread
        suspects = _fewest_that_separate(
            problem, sorted(suspects, key=lambda column: -strength[column]), proof
        )
    return [*pure, *suspects] or [0]


def _fewest_that_separate(problem: Problem, suspects: list[int], proof: Proof) -> list[int]:
    """Refit with few of the `suspects`, strongest first, until as much is settled as with all."""
    objective, free = problem.objective, problem.penalty.free

    def suffice(kept: list[int]) -> bool:
        penalty = problem.penalty._replace(free=free[~np.isin(free, suspects) | np.isin(free, kept)])
        for end in descend(replace(problem, penalty=penalty).with_goal(max_steps=_MOST_STEPS)):
            if end.step.distance < SETTLED_DISTANCE:
                break
        coef = objective.by_score(end.point.coef)
        found = find_separation(
            objective, end.penalty.free_unpenalised(), coef, problem.start, problem.spread()
        )
        return found is not None and found.settled >= proof.settled

    if suffice([]):
        return []
    if alone := [column for column in suspects[:_MOST_TRIED_ALONE] if suffice([column])]:
        return alone
    count = 2
    while count < len(suspects) and not suffice(suspects[:count]):
        count *= 2
    kept = suspects[:count]
    for column in kept[::-1] if len(kept) <= _MOST_TRIED_WITHOUT else []:
        if suffice(fewer := [other for other in kept if other != column]):
            kept = fewer
    return kept
