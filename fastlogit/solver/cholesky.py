"""A Cholesky factor that copes with singular matrices, and whose verdicts do not depend on units."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.runtime import threads
from fastlogit.solver import blocked

ROUNDING_FLOOR = 1e-14
_WORK_PER_CALL = 1 << 28  # multiplications, so that Ctrl-C is heard
_LEAST_BLOCKED_SIZE = 640  # a smaller factor stays in the cache
_LEAST_BLOCKED_WORK = 1 << 26  # multiplications in a product


def _row_spans(rows: int, work_per_row: int) -> list[tuple[int, int]]:
    if rows * work_per_row <= _WORK_PER_CALL:
        return [(0, rows)]
    step = max(8, _WORK_PER_CALL // max(1, work_per_row))
    return [(start, min(start + step, rows)) for start in range(0, rows, step)]


class Cholesky:
    """The factor of `matrix + diag(ridge)` on the entries in `order`.

    `pivots` gives the share of each entry that the earlier ones leave unexplained. One below `floor`
    is raised to it; with `drop`, the entry is left out instead, and solutions are 0 there.
    """

    def __init__(
        self,
        matrix: Array,
        order: Array,
        ridge: Array | None = None,
        floor: float | Array = ROUNDING_FLOOR,
        drop: bool = False,
    ) -> None:
        size = len(order)
        self.order, self.pivots, self._factor = order, np.empty(size), np.empty((size, size))
        self._matrix, self.pivots[:] = matrix, floor
        ridge = np.zeros(len(matrix)) if ridge is None else ridge
        if size < _LEAST_BLOCKED_SIZE:
            algebra.factorise(matrix, ridge, order, (0, size), drop, self._factor, self.pivots)
        else:
            blocked.factorise(matrix, ridge, order, drop, self._factor, self.pivots)

    def solve(self, right: Array, leading: int | None = None) -> Array:
        """The solution on the first `leading` entries of the order, with zeros elsewhere."""
        out = np.zeros(len(right))
        algebra.solve(self._factor, self.order[:leading], right, np.empty(len(right)), out)
        return out

    def regression(self, place: int) -> Array:
        """The coefficients by which the earlier entries explain the one at this place in the order."""
        return self.solve(self._matrix[self.order[place]], leading=place)

    def leverage_rows(self) -> Array:
        """Rows whose squared products with any x add up to xᵀ·inverse·x."""
        return self.inverse_root(len(self._matrix)).T

    def log_determinant(self) -> float:
        return float(-2 * np.log(self._factor.diagonal()).sum())

    def inverse_root(self, length: int) -> Array:
        """R, with `length` rows, such that R·Rᵀ is the inverse on the order and 0 elsewhere."""
        size = len(self.order)
        root, placed = np.zeros((size, size)), np.zeros((length, size))
        if size < _LEAST_BLOCKED_SIZE:
            spans = _row_spans(size, 8 * size**2)
            threads.run(lambda span: algebra.invert_factor(self._factor, span, root), spans)
        else:
            blocked.invert_factor(self._factor, root)
        placed[self.order] = root
        return placed


def times(matrix: Array, vector: Array) -> Array:
    out = np.empty(len(matrix))
    algebra.times(matrix, vector, out)
    return out


def times_transposed(a: Array, b: Array) -> Array:
    """a·bᵀ, on the pool."""
    if len(a) * b.size >= _LEAST_BLOCKED_WORK and min(len(a), *b.shape) >= blocked.WIDTH:
        return blocked.times_transposed(a, b)
    a, b, out = np.ascontiguousarray(a), np.ascontiguousarray(b), np.empty((len(a), len(b)))
    threads.run(lambda span: algebra.times_transposed(a, b, span, out), _row_spans(len(a), 16 * b.size))
    return out
