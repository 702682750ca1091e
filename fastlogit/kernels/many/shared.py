"""One read of the rows for several fits, which differ in their outcomes, weights and coefficients."""

from typing import NamedTuple

import numpy as np

from fastlogit.kernels.families import binomial
from fastlogit.kernels.families.tile_pass import Vectors
from fastlogit.kernels.matrix import products
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned, padded
from fastlogit.kernels.runtime.columns import (
    Column,
    Floats,
    Indices,
    for_reading,
    lesser,
    prefetch,
    read_into,
)
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import LANES, first_lanes, lane_sum, load, splat, store, where
from fastlogit.kernels.runtime.vector_math import exp_nonpositive

# Which loss a fit gets. A step that only sets the pace needs none; under UNWEIGHTED, weights are 0 or 1.
NO_LOSS, UNWEIGHTED, WEIGHTED = range(3)

_CACHE_LINE, _MOST_AHEAD = 64, 512  # bytes

_evaluate = binomial.ROW_FUNCTIONS.evaluate


class Sums(NamedTuple):
    """What a pass adds to: a row for each fit."""

    loss: Floats
    curvature: Floats  # of the intercept
    gradient: Floats
    grams: Floats  # for the leading fits only: the first row and the lower triangle
    moments: Floats  # likewise: Xᵀw, then (X²)ᵀw


def workspace(tile_rows: int, columns: int, fits: int) -> Floats:
    return products.workspace(tile_rows, MOST_VECTORS + 3 + fits + columns)


@helper
def _read_ahead(column: Indices, start: int, count: int, out: Floats) -> None:
    """Also fetch the next tile's values: the processor cannot follow so many columns by itself."""
    address, stride, kind = column[0], column[1], column[2]
    read_into((address, stride, kind), start, count, out)
    for at in range(0, lesser(count * stride, _MOST_AHEAD), _CACHE_LINE):
        prefetch(address + (start + count) * stride + at)


@kernel
def shared_pass(
    numeric: Numeric,
    categories: Categories | None,
    span: Span,
    outcomes: Indices,
    losses: Indices,
    offset: Column,
    coef: Floats,
    work: Floats,
    out: Sums,
) -> None:
    """`coef` has a column for each fit, and `outcomes` a row with two `Column`s: its y and its weights.

    Each residual takes its score's place. A fit that gets a Gram matrix or moments must get its loss.
    """
    (size, fits), pitch = coef.shape, span.tile_rows + PADDING
    spare = work[first_aligned(work) :]
    y = spare[MOST_VECTORS * pitch :]
    weights, curvature, scores, packed = y[pitch:], y[2 * pitch :], y[3 * pitch :], y[(3 + fits) * pitch :]
    for start in range(span.first, span.end, span.ahead):
        tile = products.tile_at(numeric, categories, np.int64(PACKED), span, start, packed)
        count, whole = tile.rows, padded(tile.rows)
        products.times(tile, categories, None, for_reading(coef), scores)
        products.add_columns(offset, np.int64(0), fits, start, count, pitch, spare, scores)
        for k in range(fits):
            own, has_weights = scores[k * pitch :], outcomes[k, 3] != 0
            _read_ahead(outcomes[k], start, count, y)
            if has_weights:
                _read_ahead(outcomes[k, 3:], start, count, weights)
            total = splat(0.0)
            if losses[k] == NO_LOSS:
                for i in range(0, whole, LANES):  # two short loops overlap their rows better than one
                    store(curvature, i, exp_nonpositive(-abs(load(own, i))))
                for i in range(0, whole, LANES):
                    e, present = load(curvature, i), first_lanes(count - i)
                    large, weight = 1.0 / (e + 1.0), load(weights, i) if has_weights else splat(1.0)
                    p = where(load(own, i) >= 0.0, large, e * large)
                    store(own, i, where(present, weight * (p - load(y, i)), 0.0))
                    total += where(present, weight * large * (e * large), 0.0)
            else:
                for i in range(0, whole, LANES):
                    present = first_lanes(count - i)
                    store(y, i, where(present, load(y, i), 0.0))
                    store(weights, i, where(present, load(weights, i) if has_weights else splat(1.0), 0.0))
                vectors = Vectors(1, pitch, y, weights, curvature, own, own, own, own)
                out.loss[k] += _evaluate(vectors, whole, losses[k] == WEIGHTED)[0]
                for i in range(0, whole, LANES):
                    total += load(curvature, i)
            out.curvature[k] += lane_sum(total)
            if k < len(out.grams):
                products.add_gram(tile, categories, None, curvature, spare, out.grams[k], size)
            if k < len(out.moments):
                products.add_moments(tile, categories, None, weights, out.moments[k], size)
        products.add_transposed(tile, categories, None, scores, fits, out.gradient.reshape(-1), size)
