"""The second derivatives of a loss."""

from functools import cached_property

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import Cholesky, times, times_transposed


class Hessian:
    """Of the loss and a ridge. Solutions and covariances are on the `free` entries, and zero elsewhere."""

    def __init__(self, matrix: Array, free: Array | None = None, ridge: Array | None = None) -> None:
        self.matrix, self.ridge = matrix, ridge
        self.free = np.arange(len(matrix)) if free is None else free

    def on(self, free: Array, ridge: Array | None = None) -> "Hessian":
        """The same loss's, with these entries free and this ridge."""
        return Hessian(self.matrix, free, ridge)

    @cached_property
    def _factor(self) -> Cholesky:
        return Cholesky(self.matrix, self.free, self.ridge)

    @property
    def pivots(self) -> Array:
        """For each free entry, the share of its curvature that the earlier ones leave unexplained."""
        return self._factor.pivots

    def diagonal(self) -> Array:
        return self.matrix.diagonal() if self.ridge is None else self.matrix.diagonal() + self.ridge

    def times(self, vector: Array) -> Array:
        product = times(self.matrix, vector)
        return product if self.ridge is None else product + self.ridge * vector

    def solve(self, right: Array) -> Array:
        return self._factor.solve(right)

    def log_determinant(self) -> float:
        return self._factor.log_determinant()

    def covariance_roots(self, meat: Array | None = None) -> tuple[Array, Array]:
        """A and B with A·Bᵀ the inverse, or the sandwich around `meat`.

        Their rows for any coefficients, or for combinations of them, give those ones' covariance.
        """
        root = self._factor.inverse_root(len(self.matrix))
        if meat is None:
            return root, root
        return root, times_transposed(root, times_transposed(root.T, times_transposed(root.T, meat)))
