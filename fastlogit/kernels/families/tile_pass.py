"""One read of a block of rows under a family: its loss, gradient and curvature, a tile at a time."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.matrix import categorical, dense, in_place, products
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.passes import unpack
from fastlogit.kernels.matrix.products import PADDING, Span, Tile, first_aligned, padded
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Column, Floats, for_reading, greater, lesser, read_into
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import LANES, first_lanes, load, splat, store, where

# What a pass adds up beside the loss.
GRADIENT = 0
HESSIAN = 1  # the gradient, and for each pair of classes a Gram matrix: its first row and lower triangle
DIAGONAL = 2  # the gradient, and for each score Xᵀh and (X²)ᵀh
PRODUCT = 3  # the Hessian times the direction, in the gradient's place
HESSIAN_BUT_PAIRS = 4  # leaves out the part among the categories; each matrix's weights follow the last one

_GRAMS_AT_ONCE, _MULTIPLIED = 36, 4  # vectors for `dense.add_grams`
_WIDTH_BY_GRAM = 5  # with more columns for each matrix, to multiply each pair of them would cost the most


class Targets(NamedTuple):
    """From the span's first row on."""

    y: Column
    weight: Column
    offset: Column
    offset_step: int  # bytes from one score's offset to the next one's


class Totals(NamedTuple):
    """What a pass adds to."""

    gradient: Floats
    curvature: Floats  # as the mode says
    moments: Floats  # Xᵀw and (X²)ᵀw, unless it is empty


class Vectors(NamedTuple):
    """A tile's values by row. The last four hold a vector for each score, `pitch` apart."""

    n_scores: int
    pitch: int
    y: Floats
    weights: Floats
    curvature: Floats  # the weights of one Gram matrix
    scores: Floats
    changes: Floats  # of the scores, along the direction
    residuals: Floats  # the loss's derivative by each score
    probabilities: Floats


class RowFunctions(NamedTuple):
    """What a family supplies. Each takes the `Vectors` and their number of rows, in whole vectors."""

    evaluate: Any  # (…, weighted): sets the residuals; returns the loss and the worst margin
    max_change: Any  # the most by which the changes move the log-odds of any row
    curvature_times: Any  # sets the residuals to their change along the direction
    pair_curvature: Any  # (…, a, b): sets the curvature to its size between classes a and b


def workspace(tile_rows: int, columns: int, n_scores: int) -> Floats:
    for_grams = (n_scores > 1) * (_MULTIPLIED + _GRAMS_AT_ONCE)
    return products.workspace(tile_rows, MOST_VECTORS + 3 + 4 * n_scores + columns + for_grams)


@inline
def vectors_in(work: Floats, n_scores: int, pitch: int) -> Vectors:
    by_score, size = work[3 * pitch :], n_scores * pitch
    return Vectors(
        n_scores,
        pitch,
        work,
        work[pitch:],
        work[2 * pitch :],
        by_score,
        by_score[size:],
        by_score[2 * size :],
        by_score[3 * size :],
    )


@helper
def read_outcomes(targets: Targets, start: int, count: int, y: Floats, weights: Floats) -> bool:
    """Returns whether there are weights. Padding rows get none."""
    weighted, _, _ = targets.weight
    read_into(targets.y, start, count, y)
    if weighted:
        read_into(targets.weight, start, count, weights)
    for i in range(0, padded(count), LANES):
        present = first_lanes(count - i)
        store(y, i, where(present, load(y, i), 0.0))
        store(weights, i, where(present, load(weights, i) if weighted else splat(1.0), 0.0))
    return weighted != 0


@inline
def read_targets(targets: Targets, start: int, count: int, spare: Floats, vectors: Vectors) -> bool:
    """`read_outcomes`, after adding the offset to the scores."""
    offset, step, pitch = targets.offset, targets.offset_step, vectors.pitch
    products.add_columns(offset, step, vectors.n_scores, start, count, pitch, spare, vectors.scores)
    return read_outcomes(targets, start, count, vectors.y, vectors.weights)


@helper
def _keep_weights(
    vectors: Vectors, count: int, gram: int, visited: int, size: int, curvature: Floats
) -> None:
    """After the Gram matrices comes a row for each, with the weights of all the rows that a pass visits."""
    grams = greater(1, vectors.n_scores * (vectors.n_scores - 1) // 2)
    rows = len(curvature) // grams - size * size
    out = curvature[grams * size * size + gram * rows + visited :]
    for i in range(count):
        out[i] = vectors.curvature[i]


def _named_after(family: RowFunctions, function: Any) -> Any:
    """Machine code is cached and linked by module and name, which must differ between families."""
    function.__module__ = family.evaluate.__module__
    return function


def _grams_together_for(family: RowFunctions) -> Callable[..., Any]:
    pair_curvature = family.pair_curvature

    def add_grams(tile: Tile, vectors: Vectors, room: Floats, out: Floats) -> None:
        """Those of each pair of classes, for a tile of numbers alone."""
        (packed, width, _, count, pitch), classes = tile, vectors.n_scores
        whole, weights, done, held = padded(count), room[_MULTIPLIED * pitch :], np.int64(0), np.int64(0)
        for a in range(classes - 1):
            for b in range(a + 1, classes):
                pair_curvature(vectors, whole, a, b)
                for i in range(0, whole, LANES):
                    store(weights, held * pitch + i, load(vectors.curvature, i))
                held += 1
                if held == _GRAMS_AT_ONCE or a == classes - 2:
                    sums = out[done * (width + 1) * (width + 1) :]
                    dense.add_grams(packed, width, whole, pitch, weights, held, room, sums)
                    done, held = done + held, np.int64(0)

    return helper(_named_after(family, add_grams))


def accumulate_for(
    family: RowFunctions, reads_in_place: bool = False, many_scores: bool = False
) -> Callable[..., Any]:
    """The pass, to be compiled. `reads_in_place` suits a family of one score."""
    evaluate, max_change, curvature_times, pair_curvature = family
    add_grams_together = _grams_together_for(family)

    def accumulate(
        numeric: Numeric,
        categories: Categories | None,
        rows: SparseRows | None,
        span: Span,
        targets: Targets,
        coef: Floats,
        mode: int,
        work: Floats,
        totals: Totals,
    ) -> tuple[float, float, float]:
        """Add to `totals`, and return the loss, the worst margin and the largest change of log-odds.

        `coef` has a column for each score, then, if there is a direction, as many again.
        """
        (gradient, curvature, moments), fixed = totals, for_reading(coef)
        size, width, pitch = len(coef), len(numeric.centre), span.tile_rows + PADDING
        n_scores = len(gradient) // size
        layout: Any = np.int64(PACKED)
        if reads_in_place:  # noqa: SIM102  (alone, so that Numba can leave the code out)
            if (mode == GRADIENT or mode == PRODUCT) and not len(moments) and rows is None:  # noqa: SIM109
                layout = in_place.layout(numeric)
        spare = work[first_aligned(work) :]
        vectors = vectors_in(spare[MOST_VECTORS * pitch :], n_scores, pitch)
        packed = vectors.probabilities[n_scores * pitch :]
        loss, worst_margin, change, visited = 0.0, -math.inf, 0.0, np.int64(0)
        for start in range(span.first, span.end, span.ahead):
            tile = products.tile_at(numeric, categories, layout, span, start, packed)
            count, whole, upcoming = tile.rows, padded(tile.rows), start + span.ahead
            products.times(tile, categories, rows, fixed, vectors.scores)
            if reads_in_place and rows is None and tile.width < width:
                alone = np.bool_(False)
                in_place.add_scores(
                    numeric, layout, start, count, upcoming, alone, pitch, fixed, vectors.scores
                )
            weighted = read_targets(targets, start - span.first, count, spare, vectors)
            tile_loss, margin = evaluate(vectors, whole, weighted)
            loss, worst_margin = loss + tile_loss, max(worst_margin, margin)
            if mode == PRODUCT:
                curvature_times(vectors, whole)
            elif coef.shape[1] > n_scores:
                change = max(change, max_change(vectors, whole))
            products.add_transposed(tile, categories, rows, vectors.residuals, n_scores, gradient, size)
            if reads_in_place and rows is None and tile.width < width:
                slopes = gradient[size - width :]
                in_place.add_transposed(numeric, layout, start, count, upcoming, vectors.residuals, slopes)
            if len(moments):
                products.add_moments(tile, categories, rows, vectors.weights, moments, size)
            if many_scores and categories is None and rows is None:
                grams = lesser(_GRAMS_AT_ONCE, n_scores * (n_scores - 1) // 2)
                if mode == HESSIAN and width <= _WIDTH_BY_GRAM * grams:
                    add_grams_together(tile, vectors, packed[width * pitch :], curvature)
                    continue
            if mode == HESSIAN or mode == HESSIAN_BUT_PAIRS:  # noqa: SIM109
                gram = np.int64(0)
                for a in range(greater(1, n_scores - 1)):
                    for b in range(a + 1, greater(2, n_scores)):
                        pair_curvature(vectors, whole, a, b)
                        weights, out = vectors.curvature, curvature[gram * size * size :]
                        products.add_gram_but_pairs(tile, categories, rows, weights, spare, out, size)
                        if categories is not None:
                            if mode == HESSIAN:
                                categorical.add_gram(categories.places, count, weights, out, size)
                            else:
                                _keep_weights(vectors, count, gram, visited, size, curvature)
                        gram += 1
                visited += count
            elif mode == DIAGONAL:
                for a in range(n_scores):
                    pair_curvature(vectors, whole, a, a)
                    products.add_moments(
                        tile, categories, rows, vectors.curvature, curvature[2 * a * size :], size
                    )
        return loss, worst_margin, change

    return _named_after(family, accumulate)


def residuals_for(family: RowFunctions) -> Callable[..., Any]:
    """The kernel for rows whose scores are known, to be compiled."""
    evaluate = family.evaluate

    def residuals(targets: Targets, tile_rows: int, work: Floats, out: Floats) -> float:
        """Write the residuals of the scores in `targets.offset`, and return the loss."""
        pitch, spare = tile_rows + PADDING, work[first_aligned(work) :]
        vectors, loss = vectors_in(spare[pitch:], out.shape[1], pitch), 0.0
        for start in range(0, len(out), tile_rows):
            count = lesser(tile_rows, len(out) - start)
            for k in range(vectors.n_scores):
                products.fill(0.0, count, vectors.scores[k * pitch :])
            weighted = read_targets(targets, start, count, spare, vectors)
            loss += evaluate(vectors, padded(count), weighted)[0]
            unpack(vectors.residuals, count, pitch, out[start:])
        return loss

    return _named_after(family, residuals)
