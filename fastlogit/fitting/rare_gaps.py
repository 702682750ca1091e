"""A few missing values often share one outcome by chance. Their term then gives way, and the fit goes on."""

from dataclasses import replace

import numpy as np

from fastlogit.solver.problem import Problem, Solution, Status
from fastlogit.solver.solve import solve
from fastlogit.terms.gaps import gap_labels
from fastlogit.training.training import Training

_MOST_ROWS = 10  # more rows that a gap predicts perfectly may be a leak, which the user should hear of


def without_rare_gaps(training: Training, problem: Problem, solution: Solution) -> Solution:
    """Solve again with the separated terms of rare missing and special values at zero, if there are any."""
    spec = training.spec
    gaps = gap_labels(spec.schema, spec.chosen or ()) if solution.status is Status.SEPARATED else set()
    if not gaps:
        return solution
    _, amounts = training.blocks.moments()  # an indicator is its own square
    rows = amounts if training.counts else amounts / amounts[0] * training.survey.used_rows
    rare = {
        label for label, count in zip(spec.labels, rows, strict=True) if label in gaps and count <= _MOST_ROWS
    }
    too_rare: list[int] = []
    while solution.status is Status.SEPARATED:
        free = problem.penalty.free
        blamed = [j for j in solution.separated if j in free and _involves(spec.labels[j], rare)]
        if not blamed:
            return solution
        too_rare += blamed
        # A level that is held at zero must not be blamed again, so it counts as penalised, like a baseline.
        ridge = problem.penalty.ridge.copy()
        ridge[blamed] = 1
        penalty = problem.penalty._replace(free=free[~np.isin(free, blamed)], ridge=ridge)
        solution = solve(problem := replace(problem, penalty=penalty))
    basis = solution.basis._replace(aliased=sorted([*solution.basis.aliased, *too_rare]))
    return replace(solution, basis=basis, too_rare=too_rare)


def _involves(label: str, factors: set[str]) -> bool:
    """Alone or in an interaction."""
    return any(f":{factor}:" in f":{label}:" for factor in factors)
