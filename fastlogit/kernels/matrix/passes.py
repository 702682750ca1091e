"""One read of a block of rows, a tile at a time, for the products that involve no outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix import categorical, dense, in_place, products
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import MOST_VECTORS, Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import Column, Floats, Indices, lesser
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import LANES, count_true, load, splat, store, store_first
from fastlogit.kernels.runtime.vector_math import sigmoid_pair, softmax_at

# What `times` applies to a row's scores. The last is their product with the row itself.
IDENTITY, SIGMOID, SOFTMAX, QUADRATIC = range(4)
# What `add_products` adds up for each vector. The last leaves out the part among the categories.
TRANSPOSED, GRAM, MOMENTS, BY_GROUP, GRAM_BUT_PAIRS = range(5)


@helper
def unpack(vectors: Floats, count: int, pitch: int, out: NDArray[Any]) -> None:
    """From a tile's vectors to the columns of `out`."""
    if out.shape[1] == 1:
        for i in range(0, count, LANES):
            store_first(out, i, count - i, load(vectors, i))
        return
    width = out.shape[1]
    done = count - count % LANES if width >= LANES else 0
    for i in range(0, done, LANES):
        for next_column in range(0, width, LANES):
            k = lesser(next_column, width - LANES)  # the last square overlaps the one before
            square = dense.rows_at(vectors, k * pitch + i, pitch)
            for lane in range(LANES):
                store_first(out, (i + lane) * width + k, LANES, square[lane])
    for k in range(width):
        vector = vectors[k * pitch :]
        for i in range(done, count):
            out[np.uint64(i), np.uint64(k)] = vector[np.uint64(i)]


@kernel
def times(
    numeric_fields: tuple[Any, ...],
    categories: Categories | None,
    rows: SparseRows | None,
    span_fields: tuple[int, int, int, int],
    offset: Column,
    coef: Floats,
    link: int,
    in_place_too: bool | None,
    work: Floats,
    out: Floats,
) -> bool:
    """Write X·coef + offset through the link. Returns whether all scores are finite.

    With None for `in_place_too`, tiles are always packed, and there is half as much code to compile.
    Two tuples come plain: Numba takes a microsecond to recognise a named one, a fifth of one row's time.
    """
    numeric, span = Numeric(*numeric_fields), Span(*span_fields)
    outputs, pitch = coef.shape[1], span.tile_rows + PADDING
    spare = work[first_aligned(work) :]
    scores, packed = spare[pitch:], spare[(1 + outputs) * pitch :]
    layout: Any = np.int64(PACKED)
    if in_place_too is not None:  # noqa: SIM102  (alone, so that Numba can leave the code out)
        if outputs <= 2 and rows is None and link != QUADRATIC:
            layout = in_place.layout(numeric)
    zero_if_finite = splat(0.0)
    for start in range(span.first, span.end, span.ahead):
        tile = products.tile_at(numeric, categories, layout, span, start, packed)
        count = tile.rows
        products.times(tile, categories, rows, coef, scores)
        if in_place_too is not None:  # noqa: SIM102
            if rows is None and tile.width < len(numeric.centre):
                upcoming, alone = start + span.ahead, np.bool_(True)
                in_place.add_scores(numeric, layout, start, count, upcoming, alone, pitch, coef, scores)
        products.add_columns(offset, np.int64(0), outputs, start - span.first, count, pitch, spare, scores)
        for i in range(0, count, LANES):
            for k in range(outputs):
                zero_if_finite += load(scores, k * pitch + i) * 0.0
                if link == SIGMOID:
                    store(scores, k * pitch + i, sigmoid_pair(load(scores, k * pitch + i))[0])
            if link == SOFTMAX:
                softmax_at(scores, outputs, i, pitch, scores)
        if link == QUADRATIC:
            products.dot_with_rows(tile, categories, rows, scores[: outputs * pitch])
        unpack(scores, count, pitch, out[start - span.first :])
    return count_true(zero_if_finite != 0.0) == 0


@kernel
def add_products(
    numeric: Numeric,
    categories: Categories | None,
    rows: SparseRows | None,
    span: Span,
    first_vector: Column,
    step: int,
    product: int,
    groups: Indices,
    work: Floats,
    out: Floats,
) -> None:
    """Add one product of X with each of several vectors, which lie `step` bytes apart.

    `out` has a matrix for each vector, with a column for each coefficient.
    """
    count, height, size = out.shape
    pitch, flat = span.tile_rows + PADDING, out.reshape(-1)
    spare = work[first_aligned(work) :]
    vectors, packed = spare[MOST_VECTORS * pitch :], spare[(MOST_VECTORS + count) * pitch :]
    for start in range(span.first, span.end, span.ahead):
        tile = products.tile_at(numeric, categories, np.int64(PACKED), span, start, packed)
        for k in range(count):
            products.fill(0.0, tile.rows, vectors[k * pitch :])
        products.add_columns(first_vector, step, count, start - span.first, tile.rows, pitch, spare, vectors)
        if product == TRANSPOSED:
            products.add_transposed(tile, categories, rows, vectors, count, flat, size)
            continue
        for k in range(count):
            vector, sums = vectors[k * pitch :], flat[k * height * size :]
            if product == GRAM or product == GRAM_BUT_PAIRS:  # noqa: SIM109
                products.add_gram_but_pairs(tile, categories, rows, vector, spare, sums, size)
                if categories is not None:  # noqa: SIM102  (alone, so that Numba can leave the code out)
                    if product == GRAM:
                        categorical.add_gram(categories.places, tile.rows, vector, sums, size)
            elif product == MOMENTS:
                products.add_moments(tile, categories, rows, vector, sums, size)
            else:
                products.add_by_group(tile, categories, rows, vector, groups[start - span.first :], out[k])


@kernel
def softmax(numeric: Numeric, span: Span, work: Floats, out: NDArray[Any]) -> None:
    packed, pitch = work[first_aligned(work) :], span.tile_rows + PADDING
    for start in range(span.first, span.end, span.ahead):
        count = lesser(span.tile_rows, span.end - start)
        dense.pack(numeric, start, count, span.end, span.ahead, packed, pitch)
        for i in range(0, count, LANES):
            softmax_at(packed, out.shape[1], i, pitch, packed)
        unpack(packed, count, pitch, out[start - span.first :])


@kernel
def copy_rows(numeric: Numeric, span: Span, work: Floats, out: Floats) -> None:
    """The numeric columns, whatever their type and layout, as the rows of `out`."""
    packed, pitch = work[first_aligned(work) :], span.tile_rows + PADDING
    for start in range(span.first, span.end, span.ahead):
        count = lesser(span.tile_rows, span.end - start)
        dense.pack(numeric, start, count, span.end, span.ahead, packed, pitch)
        unpack(packed, count, pitch, out[start - span.first :])
