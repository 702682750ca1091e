"""Scores of rows that each have their own fit."""

import numpy as np

from fastlogit.kernels.matrix import dense
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned
from fastlogit.kernels.runtime.columns import Floats, Indices, lesser
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    first_lanes,
    fma,
    load,
    load_first,
    splat,
    store,
    store_first,
    where,
)


@kernel
def own_products(
    numeric: Numeric, span: Span, fits: Indices, centres: Floats, coef: Floats, work: Floats, scores: Floats
) -> None:
    """The intercept's and the numbers' part of each score. Their slopes end a fit's row of `coef`."""
    sums, pitch = work[first_aligned(work) :], span.tile_rows + PADDING  # a vector for each of `LANES` rows
    packed, width, size = sums[LANES * LANES :], centres.shape[1], coef.shape[1]
    for start in range(span.first, span.end, span.ahead):
        count, done = lesser(span.tile_rows, span.end - start), start - span.first
        dense.pack(numeric, start, count, span.end, span.ahead, packed, pitch)
        for i in range(0, count, LANES):
            own = fits[done + i :]
            for lane in range(LANES):
                if i + lane < count:
                    store(sums, lane * LANES, load_first(coef, own[lane] * size, 1))
            for j in range(0, width, LANES):
                square, left = dense.rows_at(packed, j * pitch + i, pitch), width - j
                for lane in range(LANES):
                    if i + lane < count:
                        x = square[lane] - load_first(centres, own[lane] * width + j, left)
                        slopes = load_first(coef, (own[lane] + 1) * size - left, left)
                        total = fma(where(first_lanes(left), x, 0.0), slopes, load(sums, lane * LANES))
                        store(sums, lane * LANES, total)
            parts, total = dense.rows_at(sums, np.int64(0), np.int64(LANES)), splat(0.0)
            for lane in range(LANES):
                total += parts[lane]
            store_first(scores, done + i, count - i, total)
