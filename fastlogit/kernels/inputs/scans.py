"""One-pass summaries of a column, for the input checks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, Floats, number_at, read
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    count_true,
    first_lanes,
    lane_max,
    lane_sum,
    maximum,
    splat,
    where,
)
from fastlogit.kernels.runtime.vector_math import is_fraction


@kernel
def summarise(column: Column, n: int) -> tuple[float, float, float, int, int]:
    """The minimum, maximum and sum (NaN if any value is), and the counts of fractions and of zeros."""
    low = high = splat(-math.inf)
    total = splat(0.0)
    fractions = zeros = 0
    for i in range(0, n, LANES):
        value = read(column, i, n)
        present = first_lanes(n - i)
        low = maximum(where(present, -value, low), low)
        high = maximum(where(present, value, high), high)
        total += value
        fractions += count_true(is_fraction(value))
        zeros += count_true(present & (value == 0.0))
    return -lane_max(low), lane_max(high), lane_sum(total), fractions, zeros


@kernel
def translate(codes: NDArray[Any], table: NDArray[Any], out: NDArray[Any]) -> None:
    """`out = table[codes]`, without NumPy's copy of the codes as int64."""
    for i in range(len(codes)):
        out[i] = table[codes[i]]


@kernel
def tally(codes: NDArray[Any], weights: Column, out: Floats) -> None:
    """Add each row's weight, or 1 if there are none, to the entry of its code.

    Rows take turns among the rows of `out`, a power of two, so that an addition need not wait for the last.
    """
    address, stride, kind = weights
    turns = len(out) - 1
    if not address:
        for i in range(len(codes)):
            out[np.uint64(i & turns), np.uint64(codes[i])] += 1.0
        return
    for i in range(len(codes)):
        out[np.uint64(i & turns), np.uint64(codes[i])] += number_at(address + i * stride, kind)


@kernel
def split_weight(shares: Column, weights: Column, n: int) -> tuple[float, float]:
    """The weight of the non-events and of the events."""
    without = events = splat(0.0)
    for i in range(0, n, LANES):
        share, weight = read(shares, i, n), read(weights, i, n)
        without += weight * (1.0 - share)
        events += weight * share
    return lane_sum(without), lane_sum(events)
