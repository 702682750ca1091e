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
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned, padded
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Floats, Indices, for_reading, lesser, prefetch
from fastlogit.kernels.runtime.compile import kernel

_evaluate, _max_change = ROW_FUNCTIONS.evaluate, ROW_FUNCTIONS.max_change


class Outputs(NamedTuple):
    gradient: Floats
    gram: Floats  # its first row and lower triangle
    group_gradient: Floats
    cross: Floats  # Xᵀh over each group's rows, then `spare_groups`
    curvature: Floats  # h, for each row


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
    column, for the direction. `groups` is room for two tiles.
    """
    fixed, size, pitch = for_reading(coef), len(coef), span.tile_rows + PADDING
    spare = work[first_aligned(work) :]
    vectors = vectors_in(spare[MOST_VECTORS * pitch :], np.int64(1), pitch)  # type: ignore[arg-type]
    packed, scores, changes = vectors.probabilities[pitch:], vectors.scores, vectors.changes
    residuals, curvature = vectors.residuals, vectors.curvature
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
            # With the next tile's groups, whose effects are fetched meanwhile.
            coming = groups[: lesser(len(groups), len(own))]
            for i in range(len(coming)):
                coming[i] = own[i, c]
            for i in range(count):
                out.group_gradient[np.uint64(coming[i])] += residuals[i]
            for i in range(count, len(coming) if c == 0 else 0):
                prefetch(np.int64(effects.ctypes.data) + effects.strides[0] * coming[i])
                prefetch(np.int64(out.group_gradient.ctypes.data) + 8 * coming[i])
            products.add_by_group(tile, categories, rows, curvature, coming, out.cross)
        for i in range(count):
            kept[i] = curvature[i]
    return loss, worst_margin, change
