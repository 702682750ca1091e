"""Piecewise cubics of one column."""

import numpy as np

from fastlogit.kernels.runtime.columns import FLOAT64, Column, Floats, read, square_at
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load, splat, store, store_first, transposed, where

_TILE = 64  # rows
WORK = (2 + LANES) * _TILE + LANES


@kernel
def fill(
    column: Column, if_missing: float, frames: Floats, cubics: Floats, work: Floats, out: Floats
) -> None:
    """Write each function of the column to a row of `out`, which is contiguous.

    Piece p starts at the knot `frames[p, 0]`, and its variable is (x − origin) · scale, which follow there.
    `cubics[g]` holds for each piece a vector for each power, the lowest first, with a lane for each
    function of group g. `work` has `WORK` numbers.
    """
    functions, rows = out.shape
    places = work[-(np.int64(work.ctypes.data) // 8) % LANES :]  # aligned for vectors
    variables, values = places[_TILE:], places[2 * _TILE :]
    for start in range(0, rows, _TILE):
        count = min(_TILE, rows - start)
        for i in range(0, count, LANES):
            x = read(column, start + i, rows)
            x = where(x == x, x, if_missing)
            place, origin, scale = splat(0.0), splat(frames[0, 1]), splat(frames[0, 2])
            for piece in range(1, len(frames)):
                past = x >= frames[piece, 0]
                place = where(past, 4.0 * LANES * piece, place)
                origin, scale = where(past, frames[piece, 1], origin), where(past, frames[piece, 2], scale)
            store(places, i, place)
            store(variables, i, (x - origin) * scale)
        for group in range(len(cubics)):
            powers, first = cubics[group], group * LANES
            for i in range(count):
                at, t = np.int64(places[np.uint64(i)]), splat(variables[np.uint64(i)])
                value = fma(load(powers, at + 3 * LANES), t, load(powers, at + 2 * LANES))
                store(values, i * LANES, fma(fma(value, t, load(powers, at + LANES)), t, load(powers, at)))
            for i in range(0, count, LANES):
                by_function = transposed(
                    square_at(np.int64(values.ctypes.data) + 8 * LANES * i, 8 * LANES, FLOAT64)
                )
                for j in range(LANES):
                    if first + j < functions:
                        store_first(out, (first + j) * rows + start + i, count - i, by_function[j])
