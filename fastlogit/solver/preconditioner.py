"""A cheap stand-in for the Hessian, which sets the pace of conjugate gradients but never their answer."""

from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.design import gram_cost
from fastlogit.kernels.algebra import dot
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.objective import Objective, Point, gram_times, weighted_gram
from fastlogit.solver.penalty import Penalty

# What conjugate gradients leave unsolved counts as lying along a direction with this share of a
# column's curvature, or with the ridge's if that is more.
_FLATTEST = 1e-4
_DEAREST_GRAM = 10  # passes
# Each class weighs the rows differently, so its flat directions are only near those of the correlations.
_LEAST_EIGENVALUE = 0.02


class Structure(NamedTuple):
    """What holds of the Hessian at every point, beyond its diagonal."""

    symmetric: bool = False  # the classes may all shift together, which only the ridge resists
    correlations: Cholesky | None = None  # of the columns
    # Columns whose sum hardly varies between rows, so that the intercept can undo a shift of them all.
    # Each group comes with the variance of that sum.
    groups: tuple[tuple[slice, float], ...] = ()


def find_structure(objective: Objective, penalty: Penalty, categories: list[range]) -> Structure:
    """For one pass at most. Under limits the entries in use keep changing, and it does not pay."""
    rows, size, numeric, scattered, outputs = shape = objective.shape
    if penalty.limits is not None or not len(penalty.free):
        return Structure()
    columns = penalty.free[penalty.free // size == penalty.free[0] // size] % size
    symmetric = outputs > 1 and len(penalty.free) == outputs * len(columns)
    cost = rows * gram_cost(numeric, scattered, 1) + size**3 / 15 + 30 * outputs * size**2
    if outputs > 1 and cost <= _DEAREST_GRAM * rows * shape.row_cost():
        return Structure(symmetric, _correlations(objective, columns, penalty.ridge[:size] * outputs))
    if not scattered or columns[0] != 0:
        return Structure(symmetric)
    means = objective.moments()[0] / objective.moments()[0, 0]
    if categories:
        groups = [slice(levels.start + 1, levels.stop) for levels in categories]
        return Structure(symmetric, None, tuple((g, means[g].sum() * means[g.start - 1]) for g in groups))
    centred_sum = np.append(-means[1:].sum(), np.ones(size - 1))
    variance = dot(centred_sum, gram_times(objective, centred_sum)) / objective.moments()[0, 0]
    return Structure(symmetric, None, ((slice(1, size), variance),))


def _correlations(objective: Objective, columns: Array, ridge: Array) -> Cholesky:
    gram = weighted_gram(objective.source, objective.counter)
    if columns[0] == 0:
        gram -= np.outer(gram[0] / gram[0, 0], gram[0])
    scale = np.sqrt(np.maximum(gram.diagonal() + ridge, 1e-200))
    gram = np.clip(gram / scale / scale[:, None], -1, 1)
    gram[0] = gram[:, 0] = 0
    np.fill_diagonal(gram, 1 + _LEAST_EIGENVALUE)
    return Cholesky(gram, columns, floor=_LEAST_EIGENVALUE)


class Diagonal(NamedTuple):
    """The Hessian's diagonal after centring each column, with a row for each score."""

    values: Array  # with the ridge
    means: Array
    ridge: Array

    @classmethod
    def at(cls, point: Point, penalty: Penalty, outputs: int) -> "Diagonal":
        sums, squares = point.curvature.reshape(outputs, 2, -1).transpose(1, 0, 2)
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
        self._means, self._inverse = means * self._mask, self._mask / values
        self._most = self._mask / np.maximum(_FLATTEST * values, ridge)
        self._most[:, 0] = self._inverse[:, 0]
        self._shared = np.divide(1, ridge[0], out=np.zeros(len(ridge[0])), where=ridge[0] > 0)
        self._group_curvatures = [
            np.maximum(
                variance * values[:, 0] + ridge[:, group].sum(axis=1),
                _FLATTEST * values[:, group].sum(axis=1),
            )
            for group, variance in structure.groups
        ]

    def most_energy(self, residual: Array) -> float:
        """An upper estimate of `residual · solution`."""
        centred = self._centred(residual.reshape(self._means.shape))
        return dot(centred.ravel(), (centred * self._most).ravel())

    def solve(self, residual: Array) -> Array:
        by_score = residual.reshape(self._means.shape)
        if not self._structure.symmetric:
            return self._solve_each_score(by_score).ravel()
        shared = by_score.mean(axis=0)
        solution = self._solve_each_score(by_score - shared)
        return (solution + (shared * self._shared - solution.mean(axis=0))).ravel()

    def _centred(self, residual: Array) -> Array:
        return residual - self._means * residual[:, :1]

    def _solve_each_score(self, residual: Array) -> Array:
        centred, (_, correlations, groups) = self._centred(residual), self._structure
        if correlations is None:
            solution = centred * self._inverse
        else:
            scale = np.sqrt(self._inverse)
            solution = scale * np.array([correlations.solve(row) for row in centred * scale])
        for (group, _), curvature in zip(groups, self._group_curvatures, strict=True):
            solution[:, group] += (centred[:, group].sum(axis=1) / curvature)[:, None] * self._mask[:, group]
        solution[:, 0] -= np.einsum("kj,kj->k", self._means, solution)
        return solution
