"""Steps by conjugate gradients for two classes on sparse rows in memory."""

from dataclasses import replace

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.cholesky import Cholesky, times, times_transposed
from fastlogit.solver.newton import as_start
from fastlogit.solver.objective import Point
from fastlogit.solver.problem import Problem
from fastlogit.solver.sparse_objective import KeptPoint, Scored, SparseObjective
from fastlogit.solver.steps.conjugate import ConjugateSteps, HessianProducts
from fastlogit.solver.steps.preconditioner import Diagonal

_LEAST_PIVOT = 1e-10  # an earlier fit that the later ones leave less of adds nothing to them


class SparseSteps(ConjugateSteps):
    """A diagonal takes a pass of its own, so it serves until it is stale."""

    objective: SparseObjective

    def __init__(self, problem: Problem, block: Block) -> None:
        super().__init__(problem)
        self.objective = SparseObjective(problem.objective, block)
        self._diagonal: Diagonal | None = None

    def hessian_at(self, point: Point) -> HessianProducts:
        assert isinstance(point, KeptPoint)
        if self.objective.stand_at(point) or self._diagonal is None:
            self._diagonal = Diagonal.at(point, self.penalty)
        return HessianProducts(self.objective, self.penalty, point.coef, self._diagonal, point.drift)

    def resume_at(self, point: Point) -> Point:
        """Along a path of ridges, from the best mix of the last few fits."""
        if not isinstance(point, KeptPoint):
            return super().resume_at(point)
        objective, penalty = self.objective, self.penalty
        if penalty.limits is not None or objective.shape.scattered < tuning.LEAST_ENTRIES_TO_MIX:
            return as_start(replace(point))
        path = (Scored(point.coef, point.scores), *point.path)
        objective.origin = point = replace(point, path=path[: tuning.MIXED_FITS - 1])
        move = self._best_mix(path) - point.coef
        mixed = objective.at(point.coef + move, move)
        is_lower = mixed.loss - point.loss + penalty.change(point.coef, mixed.coef, move) < 0
        return as_start(mixed if is_lower else point)

    def _best_mix(self, path: tuple[Scored, ...]) -> Array:
        """By Newton's method. The fits' scores are known, so this does not read X."""
        block, family, intercept = self.objective.block, self.objective.family, np.zeros(len(path[0].coef))
        intercept[0] = self.penalty.free[0] == 0
        offset = 0.0 if block.offset is None else block.offset.ravel()
        coefs = np.array([intercept, *(fit.coef for fit in path)])
        columns = np.array([np.full(len(block.y), intercept[0]), *(fit.scores - offset for fit in path)])
        ridge, shares = times_transposed(coefs * self.penalty.ridge, coefs), np.eye(len(coefs))[1]
        for _ in range(tuning.MIXING_STEPS):
            scores = (np.einsum("k,ki->i", shares, columns) + offset)[:, None]
            weights = (family.curvatures(scores) * block.weight_column()).ravel()
            slope = times(columns, family.loss_and_residuals(scores, block)[1].ravel()) + times(ridge, shares)
            hessian = times_transposed(columns * weights, columns) + ridge
            shares -= Cholesky(hessian, np.arange(len(shares)), floor=_LEAST_PIVOT, drop=True).solve(slope)
        return np.einsum("k,kj->j", shares, coefs)
