"""A stand-in for the Hessian of many classes: each class's own means and scales, and shared correlations.

It sets the pace of conjugate gradients but never their answer.
"""

import math

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import panel_steps, panels
from fastlogit.kernels.matrix.panels import Matrix
from fastlogit.solver import tuning
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.panel_objective import PanelObjective
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.steps.structure import TINY, Structure, levelled
from fastlogit.solver.stopping import FLATTEST


class Kronecker:
    """`penalty` is on the columns of one score."""

    def __init__(self, objective: PanelObjective, penalty: Penalty, structure: Structure) -> None:
        self._objective, self._penalty, self._structure = objective, penalty, structure
        self._free = np.zeros(objective.shape.size, bool)
        self._free[penalty.free] = True
        self._groups = np.zeros(objective.shape.size, np.int64)
        for number, (group, _) in enumerate(structure.groups, 1):
            self._groups[group] = number * self._free[group]
        self._root: Array | None = None  # times its transpose, the inverse of the correlations
        self._root_curvature = math.inf

    def forget(self) -> None:
        """Free the panels, until the next `take_at`."""
        self._means = self._scale = np.zeros(0)

    def take_at(self, coef: Array) -> None:
        self.forget()
        objective, ridge, scores = self._objective, self._penalty.ridge, self._objective.scores
        means, scale = objective.diagonal(coef)
        totals = means[0].astype(float)
        self._group_curvatures = np.zeros((self._groups.max() + 1, len(totals)))
        panel_steps.centre_and_scale(
            self._free, ridge, self._groups, scores, self._group_curvatures, means, scale
        )
        self._means, self._scale = means, scale
        self._group_curvatures *= FLATTEST
        for number, (group, variance) in enumerate(self._structure.groups[: self._groups.max()], 1):
            least = self._group_curvatures[number]
            np.maximum(least, variance * totals + ridge[group].sum(), out=least)
        self._group_curvatures[self._group_curvatures == 0] = math.inf
        if self._structure.level:
            scale[self._free, :scores] = levelled(scale[self._free, :scores].T ** -2).T ** -0.5
        curvature = max(float(np.median(totals[:scores])), TINY)
        moved = abs(math.log(curvature) - math.log(self._root_curvature))
        if self._structure.covariance is not None and moved > math.log(tuning.STALE_CURVATURE):
            self._root = self._inverse_root(curvature * self._structure.covariance)
            self._root_curvature = curvature

    def _inverse_root(self, covariance: Array) -> Array:
        spread = np.sqrt(np.maximum(covariance.diagonal(), 0) + self._penalty.ridge + TINY)
        correlations = np.clip(covariance / spread / spread[:, None], -1, 1)
        correlations[0] = correlations[:, 0] = 0
        np.fill_diagonal(correlations, 1 + tuning.LEAST_EIGENVALUE)
        factor = Cholesky(correlations, self._penalty.free, floor=tuning.LEAST_EIGENVALUE)
        return factor.inverse_root(len(spread)).astype(self._objective.dtype)

    def start_solving(self, residual: Array, out: Array) -> tuple[float, float]:
        """Returns `residual · solution`, and an upper estimate of that for the true Hessian."""
        sums = np.zeros(self._group_curvatures.shape)
        size, most_left = panel_steps.standardise(
            residual, self._means, self._scale, self._penalty.ridge, FLATTEST, self._groups, sums, out
        )
        self._shifts = sums / self._group_curvatures
        if self._root is not None or self._structure.decorrelate is not None:
            solved = self._decorrelated(out)
            size, out[:] = panel_steps.weighted_dot(out, np.ones(len(out)), solved), solved
        return size + float((sums * self._shifts).sum()), most_left

    def turn(self, started: Array, keep: float, direction: Array) -> None:
        """Set the direction to the solution that was `started`, plus `keep` times itself."""
        scores = self._objective.scores
        panel_steps.turn(
            started, self._means, self._scale, self._groups, self._shifts, scores, keep, direction
        )

    def _decorrelated(self, panel: Array) -> Array:
        out, root, decorrelate = np.zeros_like(panel), self._root, self._structure.decorrelate
        if root is None:
            assert decorrelate is not None
            for k in range(self._objective.scores):
                out[:, k] = decorrelate(panel[:, k].astype(float))
            return out
        (size, free), half = root.shape, np.zeros_like(panel)
        panels.add_product(Matrix(root.ravel(), free, size, 1, free), panel, half)
        panels.add_product(Matrix(root.ravel(), size, free, free, 1), half, out)
        return out
