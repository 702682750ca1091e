"""Firth's fit, which adds half the log determinant of the information to the log-likelihood."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import GRADIENT, HESSIAN
from fastlogit.solver.checks.collinearity import find_aliases
from fastlogit.solver.newton import iterations, last
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.problem import Problem, Solution, Warm
from fastlogit.solver.steps.direct import DirectSteps
from fastlogit.solver.stopping import HeldHessian


class FirthObjective(Objective):
    """Its gradient is that of the plain loss after each row gains its leverage in weight, half as events."""

    def __init__(self, plain: Objective, free: Array) -> None:
        super().__init__(plain.source, plain.family, levels=plain.levels)
        self._plain, self._free = plain, free

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        plain = self._plain.at(coef, direction, HESSIAN)
        if plain.hessian is None or not np.isfinite(plain.loss):
            return plain
        information = plain.hessian.on(self._free)
        source = self.source.then(
            partial(_add_leverage, np.vstack([coef, information.factor.leverage_rows()]))
        )
        point = Objective(source, self.family, self._plain.counter, levels=self.levels).at(coef, mode=HESSIAN)
        # Far out the information underflows, and leverages with it.
        loss = plain.loss - information.log_determinant() / 2 if np.isfinite(point.loss) else np.inf
        return replace(point, loss=loss, worst_margin=plain.worst_margin, max_change=plain.max_change)


def _add_leverage(rows: Array, block: Block) -> Block:
    """`rows` is the coefficients, then the `leverage_rows` of the information."""
    scores = block.design.times(rows)
    odds = np.exp(-np.abs(scores[:, 0] + (0 if block.offset is None else block.offset)))
    # The leverage of a row, for each unit of its weight.
    share = odds / (1 + odds) ** 2 * np.einsum("ij,ij->i", scores[:, 1:], scores[:, 1:])
    return block._replace(y=(block.y + share / 2) / (1 + share)).reweighted(1 + share)


def solve_firth(problem: Problem) -> Solution:
    basis = find_aliases(problem)
    working = problem.in_basis(basis, problem.start)
    objective = FirthObjective(working.objective, working.penalty.free)
    end = last(
        iterations(DirectSteps(objective, working.penalty, working.goal), objective.at(working.start.ravel()))
    )
    # The likelihood and the information that are reported are the plain ones.
    point = working.objective.at(end.coef, mode=HESSIAN)
    assert point.hessian is not None
    held = HeldHessian(point.hessian.on(working.penalty.free), 1)
    return replace(Solution.at(end, working, basis), loss=point.loss, warm=Warm(point, held))
