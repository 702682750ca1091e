"""The bin of each number, as a byte."""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, Floats, read
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, count_true, first_lanes, splat, store, where
from fastlogit.kernels.terms.histograms import TILE


@kernel
def bin_codes(column: Column, cuts: Floats, special: Floats, scratch: Floats, out: NDArray[np.uint8]) -> None:
    """The number of cuts at or below each value. The codes after those are for each special value, then NaN.

    `scratch` has `TILE` elements.
    """
    n, first_special = len(out), len(cuts) + 1.0
    for start in range(0, n, TILE):
        codes = out[start : start + TILE]
        for i in range(0, len(codes), LANES):
            value = read(column, start + i, n)
            code = splat(0.0)
            for cut in cuts:
                code += where(value >= cut, 1.0, 0.0)
            for place in range(len(special)):
                code = where(value == special[place], first_special + place, code)
            store(scratch, i, where(value == value, code, first_special + len(special)))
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
            count += count_true(present & (value == own))
    return count
