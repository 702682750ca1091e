"""A factor that eliminates the levels of a large category first, and then factors their Schur complement.

No row has two levels, so the levels' part of a Hessian is a small block for each: an entry for each score.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import ROUNDING_FLOOR, Cholesky, times, times_transposed

_LEAST_SHARE = 1e-30  # of an entry's curvature, where the levels leave it none but for rounding


class Bordered(NamedTuple):
    """A symmetric matrix that is block diagonal but for the rows and columns of the rest."""

    level_entries: Array  # by score and level
    rest_entries: Array  # score after score, each with its intercept first
    cross: Array  # by entry of the rest, score and level
    rest: Array

    @property
    def size(self) -> int:
        return self.level_entries.size + len(self.rest)

    @property
    def intercepts(self) -> slice:
        """Among the rest."""
        return slice(None, None, len(self.rest) // len(self.level_entries))

    @property
    def blocks(self) -> Array:
        """By score, score and level. On a level's rows, its column equals the intercept's."""
        return self.cross[self.intercepts]

    def sparse_blocks(self, blocks: Array) -> Any:
        """Such blocks as a SciPy CSR array. Their first axis gives its rows, which are all the entries."""
        from scipy.sparse import csr_array

        a, b, level = np.nonzero(blocks)
        places = self.level_entries[a, level], b * blocks.shape[2] + level
        return csr_array((blocks[a, b, level], places), shape=(self.size, self.level_entries.size))


class SchurFactor:
    """Like `Cholesky`, but the levels count as earlier than the rest wherever they stand in `order`."""

    def __init__(
        self,
        matrix: Bordered,
        order: Array,
        ridge: Array | None = None,
        floor: float | Array = ROUNDING_FLOOR,
        drop: bool = False,
    ) -> None:
        self.order, self._matrix = order, matrix
        levels, rest = matrix.level_entries, matrix.rest_entries
        ridge = np.zeros(matrix.size) if ridge is None else ridge
        floors, free = np.zeros(matrix.size), np.zeros(matrix.size, bool)
        pivots = np.zeros(matrix.size)
        floors[order], free[order] = floor, True
        # For each level, the inverse of its block's Cholesky factor.
        self.whitening, pivots[levels] = _inverse_factors(
            matrix.blocks, ridge[levels], free[levels], floors[levels], drop
        )
        self._cross = np.einsum("abl,jbl->jal", self.whitening, matrix.cross).reshape(len(rest), -1)
        complement = matrix.rest - times_transposed(self._cross, self._cross) + np.diag(ridge[rest])
        whole = matrix.rest.diagonal() + ridge[rest]
        np.fill_diagonal(complement, np.maximum(complement.diagonal(), _LEAST_SHARE * whole))
        left = np.divide(complement.diagonal(), whole, out=np.ones(len(rest)), where=whole > 0)
        self._places = np.full(matrix.size, -1)
        self._places[rest] = np.arange(len(rest))
        inner = self._places[order]
        inner = inner[inner >= 0]
        self._rest = Cholesky(complement, inner, floor=(floors[rest] / left)[inner], drop=drop)
        pivots[rest[inner]] = self._rest.pivots * left[inner]
        self.pivots = pivots[order]

    def solve(self, right: Array) -> Array:
        matrix = self._matrix
        whitened = np.einsum("abl,bl->al", self.whitening, right[matrix.level_entries]).ravel()
        on_rest = self._rest.solve(right[matrix.rest_entries] - times(self._cross, whitened))
        return self._completed(on_rest, whitened)

    def regression(self, place: int) -> Array:
        """The coefficients by which the earlier entries explain one of the rest, at this place in `order`."""
        entry = self._places[self.order[place]]
        on_rest = self._rest.regression(int(np.flatnonzero(self._rest.order == entry)[0]))
        return self._completed(on_rest, self._cross[entry])

    def _completed(self, on_rest: Array, whitened: Array) -> Array:
        matrix, out = self._matrix, np.empty(self._matrix.size)
        left = (whitened - np.einsum("jn,j->n", self._cross, on_rest)).reshape(matrix.level_entries.shape)
        out[matrix.rest_entries] = on_rest
        out[matrix.level_entries] = np.einsum("abl,al->bl", self.whitening, left)
        return out

    def log_determinant(self) -> float:
        reciprocals = np.einsum("aal->al", self.whitening)
        return self._rest.log_determinant() - 2 * float(np.log(reciprocals[reciprocals != 0]).sum())

    def own_root(self) -> Any:
        """O, sparse. With R from `shared_root`, the inverse is O·Oᵀ + R·Rᵀ."""
        return self._matrix.sparse_blocks(self.whitening.transpose(1, 0, 2))

    def shared_root(self) -> Array:
        """A column for each of the rest that is in the order."""
        matrix = self._matrix
        on_rest = self._rest.inverse_root(len(matrix.rest))
        root = np.empty((matrix.size, on_rest.shape[1]))
        moved = times_transposed(self._cross.T, on_rest.T).reshape(*matrix.level_entries.shape, root.shape[1])
        root[matrix.rest_entries] = on_rest
        root[matrix.level_entries] = np.einsum("abl,alr->blr", -self.whitening, moved)
        return root

    def inverse_root(self, length: int) -> Array:
        """Dense, and so a square of the levels."""
        return np.hstack([self.own_root().toarray(), self.shared_root()])

    def leverage_rows(self) -> Array:
        """For one score: rows whose squared products with a row x of the design add up to xᵀ·inverse·x.

        As x has just one level, the levels' own parts can share the last of them.
        """
        own = np.zeros(self._matrix.size)
        own[self._matrix.level_entries] = self.whitening[0]
        return np.vstack([self.shared_root().T, own])


def _inverse_factors(
    blocks: Array, ridge: Array, free: Array, floors: Array, drop: bool
) -> tuple[Array, Array]:
    """By Gram-Schmidt on all the blocks at once, with the pivots. Entries that are not free get zeros."""
    inverse, pivots = np.zeros(blocks.shape), np.zeros(free.shape)
    for k in range(len(blocks)):
        along = np.einsum("abl,bl->al", inverse[:k], blocks[k])
        whole = blocks[k, k] + ridge[k]
        left = whole - np.einsum("al,al->l", along, along)
        np.divide(left, whole, out=pivots[k], where=whole > 0)
        raised = np.maximum(np.maximum(np.abs(left), floors[k] * whole), 1e-200)
        inverse[k] = -np.einsum("al,abl->bl", along, inverse[:k])
        inverse[k, k] = 1
        inverse[k] *= (free[k] & (pivots[k] > floors[k]) if drop else free[k]) / np.sqrt(raised)
    return inverse, pivots
