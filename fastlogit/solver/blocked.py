"""Factors and products of matrices that outgrow the cache, a panel of columns at a time and on the pool.

The blocks depend on the sizes alone, so the number of threads changes no bit.
"""

from functools import partial

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import algebra, panels
from fastlogit.kernels.matrix.panels import Matrix
from fastlogit.kernels.runtime import threads

WIDTH = 80  # columns of a panel; a power of two would crowd its rows into a few sets of the cache
_HEIGHT = 3 * WIDTH  # rows that meet it at a time


def _panel(values: Array) -> Array:
    out: Array = panels.empty(len(values), values.shape[1], float)
    out[:, : values.shape[1]], out[:, values.shape[1] :] = values, 0
    return out


def _add_product(a: Array, rows: slice, first: int, panel: Array, out: Array) -> None:
    """Add the `rows` of a contiguous `a` times the panel. They are zero before column `first`."""
    pitch, depth = a.shape[1], len(panel) - first
    if depth > 0:
        values = a.ravel()[rows.start * pitch + first :]
        panels.add_product(Matrix(values, len(out), depth, pitch, 1), panel[first:], out)


def _row_blocks(start: int, stop: int) -> list[slice]:
    return [slice(first, min(first + _HEIGHT, stop)) for first in range(start, stop, _HEIGHT)]


def factorise(matrix: Array, ridge: Array, order: Array, drop: bool, factor: Array, pivots: Array) -> None:
    """See `algebra.factorise`."""

    def unexplained(columns: slice, earlier: Array, rows: slice) -> Array:
        rest = _panel(matrix[np.ix_(order[rows], order[columns])])
        _add_product(factor, rows, 0, earlier, rest)
        return rest

    def fill(columns: slice, earlier: Array, corner: Array, rows: slice) -> None:
        algebra.divide_rows(corner, rest := unexplained(columns, earlier, rows))
        factor[rows, columns] = rest[:, : len(corner)]

    diagonal = (matrix.diagonal() + ridge)[order]
    for columns in threads.spans(len(order), WIDTH):
        earlier = _panel(-factor[columns, : columns.start].T)
        corner = unexplained(columns, earlier, columns)
        corner[np.diag_indices(len(corner))] += ridge[order[columns]]
        algebra.factorise_block(corner, diagonal[columns], drop, pivots[columns])
        factor[columns, columns] = corner[:, : len(corner)]
        if below := _row_blocks(columns.stop, len(order)):
            threads.run(partial(fill, columns, earlier, corner), below)


def invert_factor(factor: Array, out: Array) -> None:
    """L⁻ᵀ, into zeros."""

    def fill(columns: slice, earlier: Array, corner: Array, rows: slice) -> None:
        rest = _panel(np.eye(rows.stop - rows.start, len(corner), rows.start - columns.start))
        _add_product(out, rows, rows.start, earlier, rest)
        algebra.divide_rows(corner, rest)
        out[rows, columns] = rest[:, : len(corner)]

    for columns in threads.spans(len(factor), WIDTH):
        earlier, corner = _panel(-factor[columns, : columns.start].T), factor[columns, columns].copy()
        threads.run(partial(fill, columns, earlier, corner), _row_blocks(0, columns.stop))


def times_transposed(a: Array, b: Array) -> Array:
    """a·bᵀ. If `a` is `b`, only half is computed, and the zeros of a triangular one are skipped."""
    symmetric, a, out = a is b, np.ascontiguousarray(a, float), np.empty((len(a), len(b)))
    leading_zeros = (a != 0).argmax(axis=1) if symmetric else np.zeros(len(a), int)

    def fill(columns: slice) -> None:
        panel, width = _panel(b[columns].T), columns.stop - columns.start
        for rows in _row_blocks(columns.start if symmetric else 0, len(a)):
            product = _panel(np.zeros((rows.stop - rows.start, width)))
            _add_product(a, rows, int(leading_zeros[rows].min()), panel, product)
            out[rows, columns] = product[:, :width]
            if symmetric:
                out[columns, rows] = product[:, :width].T

    threads.run(fill, threads.spans(len(b), WIDTH))
    return out
