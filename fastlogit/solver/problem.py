"""What the solver is asked, and what it answers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Shape
from fastlogit.kernels.algebra import dot
from fastlogit.solver.collinearity import Basis
from fastlogit.solver.curvature import Curvature
from fastlogit.solver.newton import Goal
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty

MAX_HESSIAN_SIZE = 5_000


@dataclass(frozen=True)
class Problem:
    objective: Objective
    penalty: Penalty  # on the columns of one score
    goal: Goal
    start: Array  # a row for each score
    baseline: int | None  # the class whose coefficients stay zero
    rarest_share: float  # of the weight, among the classes
    centre: Array  # subtracted from each column
    precision: Array  # the relative rounding error of each column's values
    categories: list[range]  # each one's coefficient numbers
    one_signed: bool  # no category or sparse entry is negative

    def sample_rows(self) -> int:
        """Enough rows for a sample to show the shape of the whole."""
        _, size, _, _, outputs = self.objective.shape
        return int(max(12_000, 40 * size * max(1, outputs - 1), 12 * max(size, 20) / self.rarest_share))

    def spread(self) -> Array:
        """The root mean square of each centred column; 1 for an empty one."""
        squares = self.objective.moments()[1]
        return np.sqrt(np.where(squares > 0, squares / squares[0], 1.0))


class Solution(NamedTuple):
    coef: Array  # a row for each score, on the original columns
    point: Point  # at or next to `coef`, in the basis
    basis: Basis
    free: Array  # the entries of `point.coef` that were fitted
    curvature: Curvature | None  # near `point`

    def loss(self, penalty: Penalty) -> float:
        """At `coef`, which lies one short Newton step from `point`."""
        if self.basis.replaced:  # such a fit ends on a step too short to change the loss
            return self.point.loss
        start, end = self.point.coef, self.coef.ravel()
        move, penalty = end - start, penalty.for_scores(len(self.coef), None, pinned=False)
        pull = dot(penalty.ridge * end, move) + penalty.lasso_change(start, end)
        return self.point.loss + (dot(self.point.gradient, move) - pull) / 2


def default_tolerance(shape: Shape, exact: bool) -> float:
    """In standard errors: rounding where that is cheap, 0.01 for a large fit with no covariance."""
    rows, entries = shape.rows, shape.rows * (shape.numeric + shape.scattered + 1)
    if entries <= 500_000:
        return 1e-9
    if exact or (rows < 100_000 and entries * shape.outputs < 10_000_000):
        return 1e-6
    return min(0.01, math.sqrt(1e-9 * rows))
