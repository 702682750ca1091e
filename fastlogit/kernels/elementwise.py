"""Kernels that map one column to a float32 or float64 array."""

from typing import Any

from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, read
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, count_true, minimum, splat, store_first, where
from fastlogit.kernels.runtime.vector_math import (
    exp_nonpositive,
    log1p_of_share,
    log_odds_against,
    sigmoid_pair,
)


@kernel
def sigmoid(z: Column, out: NDArray[Any]) -> None:
    n = len(out)
    for i in range(0, n, LANES):
        store_first(out, i, n - i, sigmoid_pair(read(z, i, n))[0])


@kernel
def log_sigmoid(z: Column, out: NDArray[Any]) -> None:
    n = len(out)
    for i in range(0, n, LANES):
        value = read(z, i, n)
        store_first(out, i, n - i, minimum(0.0, value) - log1p_of_share(exp_nonpositive(-abs(value))))


@kernel
def logit(p: Column, out: NDArray[Any]) -> bool:
    """Returns whether every value was a probability or NaN."""
    n = len(out)
    lowest = splat(0.0)
    for i in range(0, n, LANES):
        value = read(p, i, n)
        nearer = minimum(1.0 - value, value)
        lowest, size = minimum(nearer, lowest), log_odds_against(nearer)
        store_first(out, i, n - i, where(value < 0.5, -size, size))
    return count_true(lowest < 0.0) == 0


@kernel
def odds(p: Column, out: NDArray[Any]) -> bool:
    """Returns whether every value was a probability or NaN."""
    n = len(out)
    lowest = splat(0.0)
    for i in range(0, n, LANES):
        value = read(p, i, n)
        lowest = minimum(minimum(1.0 - value, value), lowest)
        store_first(out, i, n - i, value / (1.0 - value))
    return count_true(lowest < 0.0) == 0
