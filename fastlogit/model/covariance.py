"""The covariance of a model's coefficients, which need not be held as a matrix.

Entries are numbered like the rows of `coefficients()`. One that is aliased or at a bound is unknown: it is
NaN in `diagonal` and `block`, and counts as a constant in `quadratic`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.cholesky import Cholesky, times_transposed

_LEAST_PIVOT = 1e-10
_LARGEST_FACTORED = 1000  # entries of a Wald test; more are solved for by conjugate gradients
_RESIDUAL, _MOST_PRODUCTS = 1e-9, 5000


class Wald(NamedTuple):
    statistic: float
    rank: int  # 0 if there is no test


class Covariance(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def diagonal(self) -> Array: ...

    @abstractmethod
    def block(self, entries: Array) -> Array:
        """The covariance matrix of these entries."""

    @abstractmethod
    def quadratic(self, rows: Any) -> Array:
        """The diagonal of A·V·Aᵀ. A has a column for each entry, and is an array or a SciPy sparse one."""

    def dense(self) -> Array:
        return self.block(np.arange(len(self)))

    def wald(self, entries: Array, coef: Array) -> Wald:
        """The test that these known entries are zero. `coef` has a value for every entry."""
        factor = Cholesky(self.block(entries), np.arange(len(entries)), floor=_LEAST_PIVOT, drop=True)
        tested = coef[entries]
        return Wald(dot(factor.solve(tested), tested), int(np.count_nonzero(factor.pivots > _LEAST_PIVOT)))


@dataclass(frozen=True, eq=False)
class DenseCovariance(Covariance):
    matrix: Array

    def __len__(self) -> int:
        return len(self.matrix)

    def diagonal(self) -> Array:
        return self.matrix.diagonal()

    def block(self, entries: Array) -> Array:
        return self.matrix[np.ix_(entries, entries)]

    def quadratic(self, rows: Any) -> Array:
        return _row_sums(rows * _times(rows, self._known))

    @cached_property
    def _known(self) -> Array:
        return np.nan_to_num(self.matrix) if np.isnan(self.matrix).any() else self.matrix

    def dense(self) -> Array:
        return self.matrix


@dataclass(frozen=True, eq=False)
class FactoredCovariance(Covariance):
    """own·ownᵀ + (root·partnerᵀ + partner·rootᵀ) / 2, for a model with a large category.

    `own` is sparse: what each level's own rows give it. The others have a column for each coefficient
    outside the category, and hold what the levels share through those.
    """

    own: Any  # a SciPy CSR array
    root: Array
    partner: Array  # `root` itself, for classical errors
    unknown: Array  # a mask
    tied: int = 0  # the number of classes, if each term's coefficients sum to zero over them

    def __len__(self) -> int:
        return len(self.root)

    def diagonal(self) -> Array:
        variances = _row_sums(self.own * self.own) + np.einsum("ij,ij->i", self.root, self.partner)
        return np.where(self.unknown, np.nan, np.abs(variances))

    def block(self, entries: Array) -> Array:
        own, unknown = self.own[entries], self.unknown[entries]
        matrix = times_transposed(self.root[entries], self.partner[entries])
        matrix += (own @ own.T).toarray()
        matrix += matrix.T
        matrix /= 2
        matrix[unknown] = matrix[:, unknown] = np.nan
        np.fill_diagonal(matrix, self.diagonal()[entries])
        return matrix

    def quadratic(self, rows: Any) -> Array:
        rows = rows * ~self.unknown
        own, root = rows @ self.own, _times(rows, self.root)
        partner = root if self.partner is self.root else _times(rows, self.partner)
        return _row_sums(own * own) + np.einsum("ij,ij->i", root, partner)

    def wald(self, entries: Array, coef: Array) -> Wald:
        if len(entries) <= _LARGEST_FACTORED:
            return super().wald(entries, coef)
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator, cg

        own, root, partner = self.own[entries], self.root[entries], self.partner[entries]
        size, tested = len(entries), coef[entries]
        rank = size - size // self.tied if self.tied else size
        if len(np.unique(own.indices)) + 2 * root.shape[1] < rank:  # as with too few clusters
            return Wald(math.nan, 0)

        def times(vector: Array) -> Array:
            shared = root @ (vector @ partner) + partner @ (vector @ root)
            return own @ (vector @ own) + shared / 2

        scale = _row_sums(own * own) + _LEAST_PIVOT * self.diagonal()[entries]
        solution, unfinished = cg(
            LinearOperator((size, size), times, dtype=float),
            tested,
            rtol=_RESIDUAL,
            maxiter=_MOST_PRODUCTS,
            M=diags_array(1 / np.where(scale > 0, scale, 1.0)),
        )
        return Wald(math.nan, 0) if unfinished else Wald(dot(solution, tested), rank)


def _times(rows: Any, matrix: Array) -> Array:
    return times_transposed(rows, matrix.T) if isinstance(rows, np.ndarray) else rows @ matrix


def _row_sums(matrix: Any) -> Array:
    return np.asarray(matrix.sum(axis=1)).ravel()
