"""Kernels that map one column to a float32 or float64 array."""

from typing import Any

from numpy.typing import NDArray

from fastlogit.kernels.columns import Column, read
from fastlogit.kernels.compile import kernel
from fastlogit.kernels.simd import LANES, count_true, minimum, splat, store_first, where
from fastlogit.kernels.vector_math import exp_nonpositive, log1p, sigmoid_pair

# Below this, (1 - 2q) / q may overflow, and 1 - 2q is 1 in any case.
_TINY = 2.0**-900
_LOG_OF_LIFT = 138.62943611198906  # ln 2^200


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
        store_first(out, i, n - i, minimum(0.0, value) - log1p(exp_nonpositive(-abs(value))))


@kernel
def logit(p: Column, out: NDArray[Any]) -> bool:
    """Returns whether every value was a probability or NaN."""
    n = len(out)
    lowest = splat(0.0)
    for i in range(0, n, LANES):
        value = read(p, i, n)
        q = abs(minimum(1.0 - value, value))
        lowest = minimum(minimum(1.0 - value, value), lowest)
        tiny = q < _TINY
        # log((1 - q) / q) as a log1p, which does not cancel near one half.
        size = log1p((1.0 - 2.0 * q) / where(tiny, q * 2.0**200, q)) + where(tiny, _LOG_OF_LIFT, 0.0)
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
