"""Piecewise cubics of one column."""

import numpy as np

from fastlogit.kernels.runtime.columns import Column, Floats, number_at, square_at
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, count_true, fma, load, splat, store, store_first, transposed

ORIGIN, SCALE = range(2)


@kernel
def fill(
    column: Column,
    if_missing: float,
    knots: Floats,
    frames: Floats,
    cubics: Floats,
    square: Floats,
    out: Floats,
) -> None:
    """Write each function of the column to a row of `out`, whose rows are contiguous.

    `knots` is padded with NaN to whole vectors. Piece p lies after p knots, and its variable is
    (x − origin) · scale, from `frames[p]`. `cubics[g, p]` holds a vector for each power, the lowest first,
    with a lane for each function of group g. `square` has room for `LANES` vectors.
    """
    address, stride, kind = column
    functions, rows = out.shape
    for group in range(len(cubics)):
        pieces, first = cubics[group], group * LANES
        for start in range(0, rows, LANES):
            count = min(LANES, rows - start)
            for lane in range(count):
                x = number_at(address + (start + lane) * stride, kind)
                x = x if x == x else if_missing
                piece = 0
                for k in range(0, len(knots), LANES):
                    piece += count_true(load(knots, k) <= x)
                t, cubic = splat((x - frames[piece, ORIGIN]) * frames[piece, SCALE]), pieces[piece]
                value = fma(load(cubic, 3 * LANES), t, load(cubic, 2 * LANES))
                store(square, lane * LANES, fma(fma(value, t, load(cubic, LANES)), t, load(cubic, 0)))
            by_function = transposed(square_at(np.int64(square.ctypes.data), 8 * LANES, 0))
            for j in range(LANES):
                if first + j < functions:
                    store_first(out[first + j], start, count, by_function[j])
