"""Passes for a scan, in which many fits share their covariates and differ in one last column."""

import math

from fastlogit.kernels.matrix.algebra import factorise, invert_factor
from fastlogit.kernels.matrix.dense import Numeric, add_moments, add_scores, add_transposed, multiply, pack
from fastlogit.kernels.runtime.columns import Flag, Floats, Indices, lesser
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    count_true,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where,
)
from fastlogit.kernels.runtime.vector_math import log1p_of_share, sigmoid_pair

TILE_ROWS = 128
PITCH = TILE_ROWS + 8  # so that a tile's columns fall in different sets of the cache
SCORES, EVENTS, WEIGHTS = range(3)  # the rows of `null`, which has a column for each row of the data


@helper
def _copy_tile(source: Floats, start: int, rows: int, tile: Floats) -> None:
    for j in range(len(source)):
        values = source[j]
        for i in range(0, rows, LANES):
            store(tile, j * PITCH + i, load(values, start + i))


@kernel
def screen(numeric: Numeric, end: int, shared: Floats, tile: Floats, vectors: Floats, out: Floats) -> None:
    """Gᵀ·v for each row v of `shared`, and then (G²)ᵀ·v for its last."""
    width, last = len(numeric.centre), len(shared) - 1
    for start in range(0, end, TILE_ROWS):
        rows = lesser(TILE_ROWS, shared.shape[1] - start)
        pack(numeric, start, lesser(TILE_ROWS, end - start), end, TILE_ROWS, tile, PITCH)
        _copy_tile(shared, start, rows, vectors)
        add_transposed(tile, width, rows, PITCH, vectors, last, out, width)
        sums = out[last * width :]
        add_moments(tile, width, rows, PITCH, vectors[last * PITCH :], sums, sums[width:])


@kernel
def unpack(
    numeric: Numeric, end: int, null: Floats, columns: Floats, ranges: Floats, counts: Indices
) -> None:
    """Copy the columns one after another, and describe the rows that have a weight and a value.

    A row of `ranges` gets minus the least and the greatest value among the non-events, then the events.
    """
    pitch, y, weights = null.shape[1], null[EVENTS], null[WEIGHTS]
    pack(numeric, 0, end, end, 32, columns, pitch)
    for k in range(len(counts)):
        low_0 = high_0 = low_1 = high_1 = splat(-math.inf)
        count = 0
        for i in range(0, pitch, LANES):
            g, events = load(columns, k * pitch + i), load(y, i)
            used = (load(weights, i) > 0.0) & (g == g)
            in_0, in_1 = used & (events < 1.0), used & (events > 0.0)
            low_0, high_0 = where(in_0, maximum(-g, low_0), low_0), where(in_0, maximum(g, high_0), high_0)
            low_1, high_1 = where(in_1, maximum(-g, low_1), low_1), where(in_1, maximum(g, high_1), high_1)
            count += count_true(used)
        counts[k] = count
        ranges[k, 0], ranges[k, 1] = lane_max(low_0), lane_max(high_0)
        ranges[k, 2], ranges[k, 3] = lane_max(low_1), lane_max(high_1)


@helper
def _leverages(tile: Floats, rows: int, root: Floats, work: Floats, out: Floats) -> None:
    """xᵀ·H⁻¹·x for each row x, where H⁻¹ = root·rootᵀ."""
    size = len(root)
    for i in range(0, size * PITCH, LANES):
        store(work, i, splat(0.0))
    add_scores(tile, size, rows, PITCH, root, work)
    for i in range(0, rows, LANES):
        total = splat(0.0)
        for j in range(size):
            total = fma(load(work, j * PITCH + i), load(work, j * PITCH + i), total)
        store(out, i, total)


@kernel
def add_sums(
    basis: Floats,
    null: Floats,
    columns: Floats,
    places: Indices,
    coef: Floats,
    roots: Floats,
    whole: Flag,
    work: Floats,
    sums: Floats,
    losses: Floats,
) -> None:
    """One pass for the fit of each of the `columns` in `places`, without the rows in which it is NaN.

    A fit's `sums` are rows: the gradient, the Hessian's last row and, if `whole`, the upper triangle of
    its other rows. Only a whole pass adds up the loss. With `roots`, the sums are those of Firth's fit.
    """
    last, size, firth = len(basis), len(basis) + 1, len(roots) > 0
    tile, vectors = work[0], work[1]
    own, scores, weights, curvature = tile[last * PITCH :], work[2], work[2, PITCH:], work[2, 2 * PITCH :]
    y, given, offsets = null[EVENTS], null[WEIGHTS], null[SCORES]
    for start in range(0, null.shape[1], TILE_ROWS):
        rows = lesser(TILE_ROWS, null.shape[1] - start)
        _copy_tile(basis, start, rows, tile)
        for k in range(len(places)):
            column = columns[places[k]]
            for i in range(0, rows, LANES):
                g, weight = load(column, start + i), load(given, start + i)
                used = (weight > 0.0) & (g == g)
                store(own, i, where(used, g, 0.0))
                store(weights, i, where(used, weight, 0.0))
                store(scores, i, load(offsets, start + i))
            add_scores(tile, size, rows, PITCH, coef[k], scores)
            if firth:
                _leverages(tile, rows, roots[k], vectors, curvature)
            loss = splat(0.0)
            for i in range(0, rows, LANES):
                z, events, weight = load(scores, i), load(y, start + i), load(weights, i)
                p, q, e = sigmoid_pair(z)
                residual, h = p * (1.0 - events) - q * events, p * q
                if firth:  # a row gains its leverage in weight, half of it as events
                    share = h * load(curvature, i)
                    residual, h = fma(share, p - 0.5, residual), fma(share, h, h)
                elif whole:
                    own_loss = fma(where(z > 0.0, 1.0 - events, events), abs(z), log1p_of_share(e))
                    loss = fma(weight, own_loss, loss)
                store(vectors, i, weight * residual)
                store(vectors, PITCH + i, weight * h * load(own, i))
                store(curvature, i, weight * h)
            losses[k] += lane_sum(loss)
            others = last if whole else 0
            multiply(tile, others, rows, PITCH, curvature, vectors[2 * PITCH :])
            for j in range(0, size, 4):
                count = 2 + lesser(others, j + 4)
                add_transposed(
                    tile[j * PITCH :], lesser(4, size - j), rows, PITCH, vectors, count, sums[k, j:], size
                )


@kernel
def invert(
    hessians: Floats, order: Indices, zeros: Floats, work: Floats, pivots: Floats, roots: Floats
) -> None:
    """For each lower triangle, the upper triangular root of its inverse, into zeros."""
    for k in range(len(hessians)):
        factorise(hessians[k], zeros, order, (0, len(order)), len(order) > 0, work, pivots[k])
        invert_factor(work, (0, len(order)), roots[k])
