"""A cheap stand-in for the Hessian, which sets the pace of conjugate gradients but never their answer."""

from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.objective import Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.steps.structure import Structure, levelled
from fastlogit.solver.stopping import FLATTEST


class Diagonal(NamedTuple):
    """The Hessian's diagonal after centring each column, with a row for each score."""

    values: Array  # with the ridge
    means: Array
    ridge: Array

    @classmethod
    def at(cls, point: Point, penalty: Penalty) -> "Diagonal":
        assert point.diagonal is not None
        sums, squares = point.diagonal.transpose(1, 0, 2)
        has_intercept = (penalty.free[:1] % sums.shape[1] == 0).any()
        means, ridge = (
            sums / np.maximum(sums[:, :1], 1e-300) * has_intercept,
            penalty.ridge.reshape(sums.shape),
        )
        means[:, 0] = 0
        spread = np.maximum(squares - means * sums, 1e-12 * squares)
        return cls(np.maximum(spread + ridge, 1e-200), means, ridge)


class Preconditioner:
    """For the entries at which `mask` is 1. Residuals are zero at the others."""

    def __init__(self, diagonal: Diagonal, structure: Structure, mask: Array) -> None:
        values, means, ridge = diagonal
        self._structure, self._mask = structure, mask.reshape(values.shape)
        self._means = means * self._mask
        self._inverse = self._mask / (levelled(values) if structure.level else values)
        self._most = self._mask / np.maximum(FLATTEST * values, ridge)
        self._most[:, 0] = self._inverse[:, 0]
        self._group_curvatures = [
            np.maximum(
                variance * values[:, 0] + ridge[:, group].sum(axis=1),
                FLATTEST * values[:, group].sum(axis=1),
            )
            for group, variance in structure.groups
        ]

    def most_left(self, residual: Array) -> float:
        """An upper estimate of `residual · solution`."""
        centred = self._centred(residual.reshape(self._means.shape))
        return dot(centred.ravel(), (centred * self._most).ravel())

    def solve(self, residual: Array) -> Array:
        return self._solve_each_score(residual.reshape(self._means.shape)).ravel()

    def _centred(self, residual: Array) -> Array:
        return residual - self._means * residual[:, :1]

    def _solve_each_score(self, residual: Array) -> Array:
        centred, decorrelate, groups = (
            self._centred(residual),
            self._structure.decorrelate,
            self._structure.groups,
        )
        if decorrelate is None:
            solution = centred * self._inverse
        else:
            scale = np.sqrt(self._inverse)
            solution = scale * np.array([decorrelate(row) for row in centred * scale])
        for (group, _), curvature in zip(groups, self._group_curvatures, strict=True):
            solution[:, group] += (centred[:, group].sum(axis=1) / curvature)[:, None] * self._mask[:, group]
        solution[:, 0] -= np.einsum("kj,kj->k", self._means, solution)
        return solution
