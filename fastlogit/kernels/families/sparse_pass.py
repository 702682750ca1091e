"""Reads of sparse rows under two classes, for fits that hold no Hessian.

Each row's score and curvature are kept, so that a pass gathers from one vector and scatters to one other.
Rows without weight, such as a fold leaves out, are not read.
"""

import math
from typing import Any

import numpy as np

from fastlogit.kernels.families.binomial import ROW_FUNCTIONS
from fastlogit.kernels.families.tile_pass import Targets, Vectors
from fastlogit.kernels.matrix import sparse
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Floats, number_at
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES

TILE_ROWS = 64
WORK = 6, TILE_ROWS  # the shape of the room that a gradient needs
_evaluate, _max_change = ROW_FUNCTIONS.evaluate, ROW_FUNCTIONS.max_change


@inline
def _number(column: tuple[int, int, int], row: int, default: float) -> float:
    address, stride, kind = column
    return number_at(address + row * stride, kind) if address else default


@helper
def _add_transposed(rows: SparseRows, start: int, vector: Floats, out: Floats) -> None:
    """Meanwhile the next tile is fetched, since this one is in the cache and leaves the memory idle."""
    total, slopes = 0.0, out[1:]
    for i, factor in enumerate(vector):
        sparse.fetch_row(rows, rows.values, min(start + i + TILE_ROWS, len(rows.starts) - 2))
        if factor:
            total += factor
            sparse.add_row(rows, start + i, factor, slopes)
    out[0] += total


@kernel
def add_gradient(
    rows: SparseRows,
    targets: Targets,
    coef: Floats,
    earlier_scores: Floats,
    scores: Floats,
    curvature: Floats,
    work: Floats,
    out: Floats,
) -> tuple[float, float, float]:
    """Write the scores and the curvature. Returns the loss, the worst margin and the largest change.

    `coef` may hold just the intercept.
    """
    y, weights, h, z, changes, residuals = work[0], work[1], work[2], work[3], work[4], work[5]
    n_scores: Any = np.int64(1)
    tile = Vectors(n_scores, work.shape[1], y, weights, h, z, changes, residuals, residuals)
    loss, worst_margin, change, slopes = 0.0, -math.inf, 0.0, coef[1:]
    for start in range(0, len(scores), TILE_ROWS):
        count = min(TILE_ROWS, len(scores) - start)
        whole = count + -count % LANES
        for i in range(count):
            row = start + i
            y[i], weights[i] = _number(targets.y, row, 0.0), _number(targets.weight, row, 1.0)
            score = coef[0] + _number(targets.offset, row, 0.0)
            if weights[i] and len(slopes):
                score += sparse.row_times(rows, row, slopes)
            changes[i] = score - earlier_scores[row]
            z[i] = scores[row] = score
        for i in range(count, whole):
            y[i] = weights[i] = z[i] = changes[i] = 0
        tile_loss, margin = _evaluate(tile, whole, targets.weight[0] != 0)
        loss, worst_margin = loss + tile_loss, max(worst_margin, margin)
        change = max(change, _max_change(tile, whole))
        for i in range(count):
            curvature[start + i] = h[i]
        _add_transposed(rows, start, residuals[:count], out)
    return loss, worst_margin, change


@kernel
def add_hessian_product(
    rows: SparseRows, curvature: Floats, vector: Floats, work: Floats, out: Floats
) -> None:
    """A tile's rows are all gathered before any is scattered, so that neither waits for the other."""
    slopes = vector[1:]
    for start in range(0, len(curvature), TILE_ROWS):
        tile = curvature[start : start + TILE_ROWS]
        for i, h in enumerate(tile):
            work[i] = h * (vector[0] + sparse.row_times(rows, start + i, slopes)) if h else 0.0
        _add_transposed(rows, start, work[: len(tile)], out)


@kernel
def add_moments(rows: SparseRows, values: sparse.Values, weights: Floats, out: Floats) -> None:
    """Xᵀw and (X²)ᵀw. The latter is left out if all values are 1."""
    if values is None:
        _add_transposed(rows, np.int64(0), weights, out[0])
    else:
        sums, squares, total = out[0, 1:], out[1, 1:], 0.0
        for row, weight in enumerate(weights):
            if weight:
                total += weight
                for entry in sparse.entries_of(rows, row):
                    column, value = rows.columns[entry], np.float64(values[entry])
                    sums[column] += weight * value
                    squares[column] += weight * value * value
        out[0, 0] += total
