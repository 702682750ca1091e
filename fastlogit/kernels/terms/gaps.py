"""The missing and special values of a column of numbers."""

import math

import numpy as np

from fastlogit.kernels.runtime.columns import Column, Floats, Indices, number_at
from fastlogit.kernels.runtime.compile import inline, kernel

EXPONENTS = 2048
FRACTION_BITS, LOW_BITS = 52, 26


@inline
def as_float32(special: float) -> float:
    """A special value is also itself after this rounding, unless it is too large for it."""
    rounded = np.float64(np.float32(special))
    return rounded if abs(rounded) < math.inf else special


@inline
def _place_among(special: Floats, x: float) -> int:
    """Or -1."""
    place = -1
    for k in range(len(special)):
        if (x == special[k]) | (x == as_float32(special[k])):
            place = k
    return place


@kernel
def replace(column: Column, if_missing: float, special: Floats, if_special: float, out: Floats) -> None:
    address, stride, kind = column
    for i in range(len(out)):
        x = number_at(address + i * stride, kind)
        x = if_special if _place_among(special, x) >= 0 else x
        out[i] = x if x == x else if_missing


@inline
def _add_exactly(x: float, sums: Indices) -> None:
    """Whole numbers add up alike in any order: the two halves of x's digits, in the row of its exponent."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits >> FRACTION_BITS) & (EXPONENTS - 1)
    digits = (bits & ((1 << FRACTION_BITS) - 1)) | (np.int64(exponent > 0) << FRACTION_BITS)
    digits = -digits if bits < 0 else digits
    sums[exponent, 0] += digits & ((1 << LOW_BITS) - 1)
    sums[exponent, 1] += digits >> LOW_BITS


@kernel
def tally(
    column: Column, weights: Column, rows: int, special: Floats, counts: Indices, sums: Indices
) -> None:
    """Of the rows with weight, count those with each special value, the missing ones and the others.

    The others' weight · x is added to `sums[0]` and, if there are weights, the weight to `sums[1]`.
    """
    address, stride, kind = column
    missing = regular = 0
    for i in range(rows):
        x = number_at(address + i * stride, kind)
        weight = number_at(weights[0] + i * weights[1], weights[2]) if weights[0] else 1.0
        if not weight > 0:
            continue
        place, absent = _place_among(special, x), math.isnan(x)
        if place >= 0:
            counts[place] += 1
            continue
        missing, regular = missing + absent, regular + (not absent)
        _add_exactly(0.0 if absent else weight * x, sums[0])
        if weights[0]:
            _add_exactly(0.0 if absent else weight, sums[1])
    counts[-2] += missing
    counts[-1] += regular
