"""Passes for a scan, in which many fits share their covariates and differ in one last column."""

import math

import numpy as np

from fastlogit.kernels.matrix.algebra import factorise, invert_factor
from fastlogit.kernels.matrix.dense import (
    ROW_GROUP,
    Numeric,
    _load_four,
    add_scores,
    add_transposed,
    fma_four,
    multiply,
    pack,
)
from fastlogit.kernels.runtime.columns import Flag, Floats, Indices, lesser, prefetch
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    count_true,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from fastlogit.kernels.runtime.vector_math import exp_nonpositive, log1p, log1p_of_share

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
    """Gᵀ·v for each row v of `shared` but the last, (G²)ᵀ·v for that, and the largest of G and of -G."""
    width, last = len(numeric.centre), len(shared) - 1
    for start in range(0, end, TILE_ROWS):
        rows = lesser(TILE_ROWS, shared.shape[1] - start)
        pack(numeric, start, lesser(TILE_ROWS, end - start), end, TILE_ROWS, tile, PITCH)
        _copy_tile(shared, start, rows, vectors)
        add_transposed(tile, width, rows, PITCH, vectors, last, out, width)
        for j in range(width):
            even = odd = high = low = splat(0.0)
            for i in range(0, rows, 2 * LANES):
                a, b = load(tile, j * PITCH + i), load(tile, j * PITCH + i + LANES)
                even = fma(a * a, load(vectors, last * PITCH + i), even)
                odd = fma(b * b, load(vectors, last * PITCH + i + LANES), odd)
                high, low = maximum(maximum(a, b), high), minimum(minimum(a, b), low)
            out[last * width + j] += lane_sum(even + odd)
            at = (last + 1) * width + j
            out[at] = lane_max(maximum(high, out[at]))
            out[at + width] = lane_max(maximum(-low, out[at + width]))


@kernel
def unpack(
    numeric: Numeric, end: int, null: Floats, tile: Floats, columns: Floats, ranges: Floats, counts: Indices
) -> None:
    """Copy the columns to the rows of `columns`, and describe the rows that have a weight and a value.

    For each column, `ranges` has four vectors that are raised lane by lane: to minus the least and to the
    greatest value among the non-events, and then among the events.
    """
    y, weights = null[EVENTS], null[WEIGHTS]
    for start in range(0, end, TILE_ROWS):
        pack(numeric, start, lesser(TILE_ROWS, end - start), end, TILE_ROWS, tile, PITCH)
        for k in range(len(counts)):
            column, own, count = columns[k], ranges[k], 0
            low_0, high_0 = load(own, 0), load(own, LANES)
            low_1, high_1 = load(own, 2 * LANES), load(own, 3 * LANES)
            for i in range(start, lesser(start + TILE_ROWS, len(y)), LANES):
                g, events = load(tile, k * PITCH + i - start), load(y, i)
                prefetch(np.int64(column.ctypes.data) + 8 * (i + TILE_ROWS))
                store(column, i, g)
                used = (load(weights, i) > 0.0) & (g == g)
                in_0, in_1 = used & (events < 1.0), used & (events > 0.0)
                low_0 = maximum(where(in_0, -g, -math.inf), low_0)
                high_0 = maximum(where(in_0, g, -math.inf), high_0)
                low_1 = maximum(where(in_1, -g, -math.inf), low_1)
                high_1 = maximum(where(in_1, g, -math.inf), high_1)
                count += count_true(used)
            counts[k] += count
            for place, extreme in enumerate((low_0, high_0, low_1, high_1)):
                store(own, place * LANES, extreme)


@helper
def _add_score(tile: Floats, rows: int, coef: Floats, scores: Floats) -> None:
    """`add_scores` for one score, at half its cost."""
    for i in range(0, rows, ROW_GROUP):
        sums = _load_four(scores, i)
        for j in range(len(coef)):
            sums = fma_four(_load_four(tile, j * PITCH + i), splat(coef[j]), sums)
        for part in range(4):
            store(scores, i + part * LANES, sums[part])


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


@helper
def _loss(scores: Floats, odds: Floats, y: Floats, weights: Floats, rows: int, weighted: Flag) -> float:
    """`odds` are e^-|score|. Unless `weighted`, the weights are 0 or 1, and one logarithm serves all rows."""
    loss = product = splat(0.0)
    for i in range(0, rows, LANES):
        z, events, weight = load(scores, i), load(y, i), load(weights, i)
        loss = fma(weight * where(z > 0.0, 1.0 - events, events), abs(z), loss)
        if weighted:
            loss = fma(weight, log1p_of_share(load(odds, i)), loss)
        else:
            product = fma(product + 1.0, load(odds, i) * weight, product)
    return lane_sum(loss + log1p(product))


@kernel
def add_sums(
    basis: Floats,
    null: Floats,
    columns: Floats,
    places: Indices,
    coef: Floats,
    roots: Floats,
    shifts: Floats,
    whole: Flag,
    weighted: Flag,
    work: Floats,
    sums: Floats,
    losses: Floats,
) -> None:
    """One pass for the fit of each of the `columns` in `places`, without the rows in which it is NaN.

    A fit's `sums` are rows: the gradient, the Hessian's last row and, if `whole`, the upper triangle of
    its other rows. With `roots`, the sums are those of Firth's fit. With `shifts`, they are for the column
    plus that combination of the basis. Only a whole pass, or one with shifts, adds up the loss.
    """
    last, size, firth = len(basis), len(basis) + 1, len(roots) > 0
    tile, vectors = work[0], work[1]
    own, scores, weights = tile[last * PITCH :], work[2], work[2, PITCH:]
    curvature, odds = work[2, 2 * PITCH :], work[2, 3 * PITCH :]
    y, given, offsets = null[EVENTS], null[WEIGHTS], null[SCORES]
    for start in range(0, null.shape[1], TILE_ROWS):
        rows = lesser(TILE_ROWS, null.shape[1] - start)
        _copy_tile(basis, start, rows, tile)
        for k in range(len(places)):
            column = columns[places[k]]
            for i in range(0, rows, LANES):
                g, weight = load(column, start + i), load(given, start + i)
                prefetch(np.int64(column.ctypes.data) + 8 * (start + i + TILE_ROWS))
                used = (weight > 0.0) & (g == g)
                store(own, i, where(used, g, 0.0))
                store(weights, i, where(used, weight, 0.0))
                store(scores, i, load(offsets, start + i))
            _add_score(tile, rows, coef[k], scores)
            if len(shifts):
                _add_score(tile, rows, shifts[k], own)
            if firth:
                _leverages(tile, rows, roots[k], vectors, curvature)
            for i in range(0, rows, LANES):
                store(odds, i, exp_nonpositive(-abs(load(scores, i))))
            for i in range(0, rows, LANES):
                e, events, weight = load(odds, i), load(y, start + i), load(weights, i)
                large, positive = 1.0 / (e + 1.0), load(scores, i) >= 0.0
                p, q = where(positive, large, e * large), where(positive, e * large, large)
                residual, h = p * (1.0 - events) - q * events, p * q
                if firth:  # a row gains its leverage in weight, half of it as events
                    gain = h * load(curvature, i)
                    residual, h = fma(gain, p - 0.5, residual), fma(gain, h, h)
                store(vectors, i, weight * residual)
                store(vectors, PITCH + i, weight * h * load(own, i))
                store(curvature, i, weight * h)
            if (whole or len(shifts)) and not firth:
                losses[k] += _loss(scores, odds, y[start:], weights, rows, weighted)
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
