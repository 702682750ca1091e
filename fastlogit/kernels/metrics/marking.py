"""Masks of the positive class, made while checking that there is only one other label."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, read, word_at
from fastlogit.kernels.runtime.compile import inline, kernel
from fastlogit.kernels.runtime.simd import LANES, count_true, first_lanes, lane_max, maximum, splat, where

_TWO_52 = 2.0**52


@intrinsic
def _store_flags(_: Any, address: Any, mask: Any) -> Any:
    """Write a mask as `LANES` booleans."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        flags = builder.zext(arguments[1], ir.VectorType(ir.IntType(8), LANES))
        builder.store(flags, builder.inttoptr(arguments[0], flags.type.as_pointer()), align=1)

    return types.void(types.i8, mask), generate


@kernel
def mark_numbers(y: Column, positive: float, out: NDArray[Any], start: int, stop: int) -> tuple[int, float]:
    """The count of positives, and the other label: infinite if there is none, NaN if there are several.

    `out` is written in whole vectors.
    """
    low = high = splat(-math.inf)
    sound = first_lanes(LANES)
    count = 0
    for i in range(start, stop, LANES):
        label, present = read(y, i, stop), first_lanes(stop - i)
        hit = present & (label == positive)
        _store_flags(np.int64(out.ctypes.data) + i, hit)
        count += count_true(hit)
        sound &= abs(label) < _TWO_52
        low = maximum(where(present & ~hit, -label, low), low)
        high = maximum(where(present & ~hit, label, high), high)
    other = lane_max(high)
    return count, other if count_true(sound) == LANES and other <= -lane_max(low) else math.nan


@inline
def _same(item: int, other: int, size: int) -> bool:
    difference = np.uint64(0)
    for at in range(size >> 2):
        difference |= word_at(item + 4 * at, 4) ^ word_at(other + 4 * at, 4)
    return difference == 0


@kernel
def second_item(address: int, stride: int, size: int, n: int) -> int:
    """The first row whose bytes differ from row 0's, or 0. An item's size is a multiple of 4."""
    for row in range(n):
        if not _same(address + row * stride, address, size):
            return row
    return 0


@kernel
def mark_items(
    address: int,
    stride: int,
    size: int,
    positive: int,
    negative: int,
    out: NDArray[Any],
    start: int,
    stop: int,
) -> int:
    """The count of items like that of row `positive`, or -1 unless the rest are like that of `negative`."""
    count, sound = 0, True
    for row in range(start, stop):
        item = address + row * stride
        hit = out[np.uint64(row)] = _same(item, address + positive * stride, size)
        sound &= hit | _same(item, address + negative * stride, size)
        count += hit
    return count if sound else -1
