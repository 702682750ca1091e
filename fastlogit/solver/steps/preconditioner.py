"""A cheap stand-in for the Hessian, which sets the pace of conjugate gradients but never their answer."""

from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import vector_steps
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.objective import Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.steps.structure import Structure, centred_moments, levelled
from fastlogit.solver.stopping import FLATTEST


class Diagonal(NamedTuple):
    """The Hessian's diagonal after centring each column, with a row for each score."""

    values: Array  # with the ridge
    means: Array
    ridge: Array

    @classmethod
    def at(cls, point: Point, penalty: Penalty) -> "Diagonal":
        assert point.diagonal is not None
        ridge = penalty.ridge.reshape(len(point.diagonal), -1)
        has_intercept = bool((penalty.free[:1] % ridge.shape[1] == 0).any())
        means, values = centred_moments(point.diagonal[:, 0], point.diagonal[:, 1], ridge, has_intercept)
        return cls(values, means, ridge)


class Preconditioner:
    """For these `entries`. Residuals are zero at the others."""

    def __init__(self, diagonal: Diagonal, structure: Structure, entries: Array) -> None:
        values, means, ridge = diagonal
        self.mask = np.zeros(values.size)
        self.mask[entries] = 1
        self._structure, self._masks = structure, self.mask.reshape(values.shape)
        self._means = means * self._masks
        self._inverse = self._masks / (levelled(values) if structure.level else values)
        self._most = self._masks / np.maximum(FLATTEST * values, ridge)
        self._most[:, 0] = self._inverse[:, 0]
        self._group_curvatures = [
            np.maximum(
                variance * values[:, 0] + ridge[:, group].sum(axis=1),
                FLATTEST * values[:, group].sum(axis=1),
            )
            for group, variance in structure.groups
        ]

    def solve(self, residual: Array) -> tuple[Array, float]:
        """The solution, and an upper estimate of `residual · solution` for the true Hessian."""
        solutions, most_left = np.empty(self._masks.shape), 0.0
        groups, decorrelate = self._structure.groups, self._structure.decorrelate
        for k, own in enumerate(residual.reshape(solutions.shape)):
            solution, mask = solutions[k], self._masks[k]
            most_left += vector_steps.centre(own, self._means[k], self._most[k], solution)
            totals = [dot(solution[group], mask[group]) for group, _ in groups]
            if decorrelate is None:
                solution *= self._inverse[k]
            else:
                scale = np.sqrt(self._inverse[k])
                solution[:] = scale * decorrelate(solution * scale)
            for (group, _), total, curvature in zip(groups, totals, self._group_curvatures, strict=True):
                vector_steps.add_multiple(total / curvature[k], mask[group], solution[group])
            solution[0] -= dot(self._means[k], solution)
        return solutions.ravel(), most_left
