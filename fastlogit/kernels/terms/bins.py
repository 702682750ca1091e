"""From numbers to what their bins stand for.

`by_bin` has an entry for each interval, then for each special value, then for NaN.
"""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, Floats, read
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, Vector, count_true, first_lanes, store, store_first, where
from fastlogit.kernels.terms.gaps import as_float32


@helper
def _look_up(column: Column, start: int, cuts: Floats, special: Floats, by_bin: Floats, out: Floats) -> None:
    """Four vectors at a time, which share each cut's load."""
    end = start + len(out)
    for i in range(0, len(out), 4 * LANES):
        x0, x1 = read(column, start + i, end), read(column, start + i + LANES, end)
        x2, x3 = read(column, start + i + 2 * LANES, end), read(column, start + i + 3 * LANES, end)
        # NaN is neither above nor equal to anything, so it keeps what it starts with.
        first, last = by_bin[0], by_bin[len(by_bin) - 1]
        v0, v1 = where(x0 == x0, first, last), where(x1 == x1, first, last)
        v2, v3 = where(x2 == x2, first, last), where(x3 == x3, first, last)
        for place in range(len(cuts)):
            cut, own = cuts[place], by_bin[place + 1]
            v0, v1 = where(x0 >= cut, own, v0), where(x1 >= cut, own, v1)
            v2, v3 = where(x2 >= cut, own, v2), where(x3 >= cut, own, v3)
        for place in range(2 * len(special)):  # rounded first, so that an exact match has the last word
            code, own = special[place % len(special)], by_bin[len(cuts) + 1 + place % len(special)]
            code = as_float32(code) if place < len(special) else code
            v0, v1 = where(x0 == code, own, v0), where(x1 == code, own, v1)
            v2, v3 = where(x2 == code, own, v2), where(x3 == code, own, v3)
        _store(out, i, v0)
        _store(out, i + LANES, v1)
        _store(out, i + 2 * LANES, v2)
        _store(out, i + 3 * LANES, v3)


@inline
def _store(out: Floats, place: int, vector: Vector) -> None:
    if place + LANES <= len(out):
        store(out, place, vector)
    elif place < len(out):
        store_first(out, place, len(out) - place, vector)


@kernel
def bin_values(column: Column, cuts: Floats, special: Floats, by_bin: Floats, out: Floats) -> None:
    _look_up(column, 0, cuts, special, by_bin, out)


@kernel
def bin_codes(
    column: Column, cuts: Floats, special: Floats, by_bin: Floats, scratch: Floats, out: NDArray[np.uint8]
) -> None:
    """The same as bytes."""
    for start in range(0, len(out), len(scratch)):
        codes = out[start : start + len(scratch)]
        _look_up(column, start, cuts, special, by_bin, scratch[: len(codes)])
        for i in range(len(codes)):
            codes[i] = np.int32(scratch[i])


@kernel
def count_gaps(column: Column, n: int, special: Floats) -> int:
    """The values that are NaN or special."""
    count = 0
    for i in range(0, n, LANES):
        value, present = read(column, i, n), first_lanes(n - i)
        count += LANES - count_true(value == value)
        for own in special:
            count += count_true(present & ((value == own) | (value == as_float32(own))))
    return count
