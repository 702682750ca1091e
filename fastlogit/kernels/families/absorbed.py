"""The pass of two classes with absorbed effects: `tile_pass`, with a sum for each group beside it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.families.binomial import ROW_FUNCTIONS
from fastlogit.kernels.families.tile_pass import Targets, read_targets, vectors_in
from fastlogit.kernels.matrix import products
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.products import PADDING, Span, Tile, first_aligned, padded
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Floats, Indices, for_reading, lesser, prefetch, square_at
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import LANES, first_lanes, fma, load, store, transposed, where

_evaluate, _max_change = ROW_FUNCTIONS.evaluate, ROW_FUNCTIONS.max_change


class Outputs(NamedTuple):
    gradient: Floats
    gram: Floats  # its first row and lower triangle
    group_gradient: Floats
    cross: Floats  # Xᵀh over each group's rows, with room for `LANES` numbers after the last
    curvature: Floats  # h, for each row


@helper
def _add_numbers_by_group(
    tile: Tile,
    vector: Floats,
    groups: Indices,
    coming: NDArray[np.int32],
    fetched: tuple[int, int, int, int],
    out: Floats,
) -> None:
    """The numeric part of `products.add_by_group`, a square of rows and columns at a time.

    Meanwhile it fetches the first group of each `coming` row from two tables, given as address and row bytes.
    """
    packed, width, _, count, pitch = tile
    size, address = out.shape[1], np.int64(packed.ctypes.data)
    for i in range(0, count, LANES):
        for k in range(i, lesser(i + LANES, len(coming))):
            prefetch(fetched[0] + fetched[1] * coming[k, 0])
            prefetch(fetched[2] + fetched[3] * coming[k, 0])
        for j in range(0, width, LANES):
            square = transposed(square_at(address + 8 * (j * pitch + i), 8 * pitch, np.int64(0)))
            present = first_lanes(width - j)
            for k in range(LANES):
                row = lesser(i + k, count - 1)
                at, weight = (groups[row] + 1) * size - width + j, vector[row] if i + k < count else 0.0
                store(out, at, fma(where(present, square[k], 0.0), weight, load(out, at)))


@kernel
def accumulate(
    numeric: Numeric,
    categories: Categories | None,
    rows: SparseRows | None,
    span: Span,
    targets: Targets,
    codes: NDArray[np.int32],
    absorbed: int,
    coef: Floats,
    effects: Floats,
    groups: Indices,
    work: Floats,
    out: Outputs,
) -> tuple[float, float, float]:
    """Add to `out`, and return the loss, the worst margin and the largest change of log-odds.

    The first `absorbed` columns of `codes` are each row's places in `effects`. That and `coef` have a second
    column, for the direction. `groups` is room for a tile.
    """
    fixed, size, pitch = for_reading(coef), len(coef), span.tile_rows + PADDING
    spare = work[first_aligned(work) :]
    vectors = vectors_in(spare[MOST_VECTORS * pitch :], np.int64(1), pitch)  # type: ignore[arg-type]
    packed, scores, changes = vectors.probabilities[pitch:], vectors.scores, vectors.changes
    residuals, curvature = vectors.residuals, vectors.curvature
    cross = np.int64(out.cross.ctypes.data)
    of_cross = cross, 8 * size, cross + 8 * size - 8, 8 * size
    of_effects = (
        np.int64(effects.ctypes.data),
        np.int64(16),
        np.int64(out.group_gradient.ctypes.data),
        np.int64(8),
    )
    loss, worst_margin, change = 0.0, -math.inf, 0.0
    for start in range(span.first, span.end, span.ahead):
        tile = products.tile_at(numeric, categories, np.int64(PACKED), span, start, packed)
        count, whole, done = tile.rows, padded(tile.rows), start - span.first
        own, kept = codes[done:], out.curvature[done:]
        products.times(tile, categories, rows, fixed, scores)
        for c in range(absorbed):
            for i in range(count):
                group = np.uint32(own[i, c])
                scores[i] += effects[group, 0]
                changes[i] += effects[group, 1]
        weighted = read_targets(targets, done, count, spare, vectors)
        tile_loss, margin = _evaluate(vectors, whole, weighted)
        loss, worst_margin = loss + tile_loss, max(worst_margin, margin)
        change = max(change, _max_change(vectors, whole))
        products.add_transposed(tile, categories, rows, residuals, np.int64(1), out.gradient, size)
        products.add_gram(tile, categories, rows, curvature, spare, out.gram, size)
        for c in range(absorbed):
            for i in range(count):
                groups[i] = own[i, c]
                out.group_gradient[np.uint32(own[i, c])] += residuals[i]
            without_numbers = Tile(packed, np.int64(0), start, count, pitch)  # type: ignore[arg-type]
            products.add_by_group(without_numbers, categories, rows, curvature, groups, out.cross)
            _add_numbers_by_group(
                tile, curvature, groups, own[count:], of_effects if c else of_cross, out.cross
            )
        for i in range(count):
            kept[i] = curvature[i]
    return loss, worst_margin, change
