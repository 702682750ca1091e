"""Firth's fit, which adds half the log determinant of the information to the log-likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Block
from fastlogit.kernels.passes import GRADIENT, HESSIAN
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.curvature import Curvature
from fastlogit.solver.direct import DirectSteps
from fastlogit.solver.newton import minimise
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.problem import Problem, Solution
from fastlogit.solver.solve import checked, find_aliases, in_basis


class FirthObjective(Objective):
    """Its gradient is that of the plain loss after each row gains its leverage in weight, half as events."""

    def __init__(self, plain: Objective, free: Array) -> None:
        super().__init__(plain.source)
        self._plain, self._free = plain, free

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        plain = self._plain.at(coef, direction, HESSIAN)
        if not np.isfinite(plain.loss):
            return plain
        factor = Cholesky(plain.curvature, self._free)
        rows = np.vstack([coef, factor.inverse_root(len(coef)).T])
        weighted = Objective(
            self.source.edited(partial(_add_leverage, rows)), self._plain.counter, with_moments=False
        )
        point = weighted.at(coef, mode=HESSIAN)
        # Far out the information underflows, and leverages with it.
        loss = plain.loss - factor.log_determinant() / 2 if np.isfinite(point.loss) else np.inf
        return replace(point, loss=loss, worst=plain.worst, reach=plain.reach)


def _add_leverage(rows: Array, block: Block) -> Block:
    """`rows` is the coefficients, then a root of the inverse information."""
    scores = block.design.scores(rows)
    odds = np.exp(-np.abs(scores[:, 0] + (0 if block.offset is None else block.offset)))
    # The leverage of a row, for each unit of its weight.
    share = odds / (1 + odds) ** 2 * np.einsum("ij,ij->i", scores[:, 1:], scores[:, 1:])
    return block._replace(y=(block.y + share / 2) / (1 + share)).reweighted(1 + share)


def solve_firth(problem: Problem) -> Solution:
    basis = find_aliases(problem)
    working = in_basis(problem, basis, problem.start)
    objective = FirthObjective(working.objective, working.penalty.free)
    steps = DirectSteps(objective, working.penalty, working.goal, objective.shape.rows)
    outcome = minimise(objective, working.penalty, steps, objective.at(working.start.ravel()), working.goal)
    coef = checked(working, outcome)
    point = working.objective.at(coef.ravel(), mode=HESSIAN)
    return Solution(
        basis.to_original(coef), point, basis, working.penalty.free, Curvature(point.curvature, 1)
    )
