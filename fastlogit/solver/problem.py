"""What the solver is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.newton import Iterate
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.stopping import Goal, HeldHessian

MAX_HESSIAN_SIZE = 5_000


@dataclass(frozen=True)
class Problem:
    objective: Objective
    penalty: Penalty  # on the columns of one score
    goal: Goal
    start: Array  # a row for each score
    baseline: int | None  # the score whose coefficients stay zero
    rarest_share: float  # of the weight, among the classes
    centre: Array  # subtracted from each column
    precision: Array  # the relative rounding error of each column's values
    categories: list[range]  # each one's coefficient numbers
    one_signed: bool  # no category or sparse entry is negative
    resumed: bool = False  # `start` is an earlier model's, so a rough fit would not improve on it

    def full_penalty(self, pinned: bool) -> Penalty:
        """On all the scores; see `Penalty.for_scores`."""
        return self.penalty.for_scores(self.objective.family, self.baseline, pinned)

    def unconstrained_columns(self) -> Array:
        """Those that may be collinear: free to move, and not the family's own."""
        columns = self.penalty.free_unconstrained()
        return columns[~np.isin(columns, self.objective.family.own)]

    def sample_rows(self) -> int:
        """Enough rows for a sample to show the shape of the whole."""
        if self.objective.by_level:
            return self.objective.shape.rows
        size, rank = self.objective.shape.size, self.objective.family.rank
        rare_rows = tuning.RARE_ROWS_BY_COLUMN * max(size, tuning.LEAST_COUNTED_COLUMNS)
        by_size = tuning.SAMPLE_ROWS_BY_COEFFICIENT * size * rank
        return int(max(tuning.LEAST_SAMPLE_ROWS, by_size, rare_rows / self.rarest_share))

    def spread(self) -> Array:
        """The root mean square of each centred column; 1 for an empty one."""
        _, squares = self.objective.moments()
        return np.sqrt(np.where(squares > 0, squares / squares[0], 1.0))

    def rounding(self) -> Array:
        """The length of each column's rounding error, which its values had before they were centred."""
        sums, squares = self.objective.moments()
        return self.precision * np.sqrt(np.abs(squares + self.centre * (2 * sums + self.centre * squares[0])))

    def with_goal(self, **changes: float) -> "Problem":
        return replace(self, goal=self.goal._replace(**changes))  # type: ignore[arg-type]

    def in_basis(self, basis: Basis, start: Array) -> "Problem":
        objective = self.objective
        if basis.replaced:
            source = basis.source(objective.source)
            objective = Objective(source, objective.family, objective.counter, levels=objective.levels)
        return replace(
            self, objective=objective, penalty=basis.penalty(self.penalty), start=basis.to_working(start)
        )


class Status(Enum):
    OK = auto()
    OUT_OF_STEPS = auto()
    STUCK = auto()  # no lower point was found
    SEPARATED = auto()
    # The next three come where there is no Hessian to name the columns by.
    TOO_WIDE = auto()
    DIVERGING = auto()
    COLLINEAR = auto()


class Warm(NamedTuple):
    """A start whose pass is already made."""

    point: Point
    held: HeldHessian | None = None


@dataclass(frozen=True)
class Solution:
    status: Status
    coef: Array  # a row for each score, on the original columns
    basis: Basis
    loss: float = np.nan  # unpenalised
    steps: int = 0
    warm: Warm | None = None  # at or next to `coef`, in the basis
    separated: Sequence[int] = ()  # the columns, baseline levels included, that have no finite estimate
    too_rare: Sequence[int] = ()  # those of the basis's aliased columns that were left out for that reason

    @property
    def hessian(self) -> Hessian:
        """In the basis, on the entries that were fitted. The goal must have asked for it."""
        assert self.warm is not None and self.warm.held is not None
        return self.warm.held.hessian

    @classmethod
    def failed(cls, problem: Problem, status: Status, separated: Sequence[int] = ()) -> "Solution":
        return cls(status, problem.start, Basis.plain(problem.objective.shape.size), separated=separated)

    @classmethod
    def at(cls, last: Iterate, problem: Problem, basis: Basis) -> "Solution":
        """Where the iterations of a problem in this basis ended."""
        point, coef, penalty = last.point, last.coef, last.penalty
        status = Status.OUT_OF_STEPS if last.steps >= problem.goal.max_steps else Status.STUCK
        # The last step may not have had a pass. Its quadratic model gives the loss.
        move = coef - point.coef
        penalty_slope = dot(penalty.ridge * coef, move) + penalty.l1_change(point.coef, coef)
        return cls(
            Status.OK if last.converged else status,
            basis.to_original(problem.objective.by_score(coef)),
            basis,
            point.loss + (dot(point.gradient, move) - penalty_slope) / 2,
            last.steps,
            Warm(point, last.step.held),
        )
