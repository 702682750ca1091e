"""The second derivatives of a loss, as a dense matrix. `elimination` has the kind for a large category."""

from functools import cached_property

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import ROUNDING_FLOOR, Cholesky, times, times_transposed
from fastlogit.solver.schur import SchurFactor

Factor = Cholesky | SchurFactor


class Hessian:
    """Of the loss and a ridge. Solutions and covariances are on the `free` entries, and zero elsewhere."""

    def __init__(self, matrix: Array, free: Array | None = None, ridge: Array | None = None) -> None:
        self.matrix, self.ridge = matrix, ridge
        self.free = np.arange(len(matrix)) if free is None else free

    def on(self, free: Array, ridge: Array | None = None) -> "Hessian":
        """The same loss's, with these entries free and this ridge."""
        return Hessian(self.matrix, free, ridge)

    def factored(self, floor: float | Array = ROUNDING_FLOOR, drop: bool = False) -> Factor:
        """On the free entries; see `Cholesky`."""
        return Cholesky(self.matrix, self.free, self.ridge, floor, drop)

    @cached_property
    def factor(self) -> Factor:
        return self.factored()

    @property
    def pivots(self) -> Array:
        """For each free entry, the share of its curvature that the earlier ones leave unexplained."""
        return self.factor.pivots

    def diagonal(self) -> Array:
        return self.matrix.diagonal() if self.ridge is None else self.matrix.diagonal() + self.ridge

    def times(self, vector: Array) -> Array:
        product = times(self.matrix, vector)
        return product if self.ridge is None else product + self.ridge * vector

    def solve(self, right: Array) -> Array:
        return self.factor.solve(right)

    def log_determinant(self) -> float:
        return self.factor.log_determinant()

    def summed(self, scores: int) -> "Hessian":
        """The sum of each score's own block."""
        size = len(self.matrix) // scores
        return Hessian(np.einsum("kikj->ij", self.matrix.reshape(scores, size, scores, size)))

    def covariance_roots(self, meat: Array | None = None) -> tuple[Array, Array]:
        """A and B with A·Bᵀ the inverse, or the sandwich around `meat`.

        Their rows for any coefficients, or for combinations of them, give those ones' covariance.
        """
        root = self.factor.inverse_root(len(self.diagonal()))
        if meat is None:
            return root, root
        return root, times_transposed(root, times_transposed(root.T, times_transposed(root.T, meat)))
