"""Numbering the distinct items of an array by their bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import word_at
from fastlogit.kernels.runtime.compile import inline, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@inline
def _word(address: int, at: int, size: int) -> Any:
    """Up to eight bytes of an item, from byte `at` on, without reading past its end."""
    if size >= 8:
        return word_at(address + (at if at < size - 8 else size - 8), 8)
    if size >= 4:
        return word_at(address, 4) | word_at(address + size - 4, 4) << np.uint64(32)
    if size >= 2:
        return word_at(address, 2) | word_at(address + size - 2, 2) << np.uint64(32)
    return word_at(address, 1)


@kernel
def number_items(
    address: int,
    stride: int,
    size: int,
    slots: NDArray[np.int32],
    firsts: NDArray[np.int64],
    codes: NDArray[Any],
) -> int:
    """Give items codes in order of first appearance, and note each code's first row in `firsts`.

    `slots` is a zeroed table whose length is a power of two, at least twice that of `firsts`.
    Returns the number of codes, or -1 if `firsts` is too short.
    """
    found = 0
    for row in range(len(codes)):
        item = address + row * stride
        digest = np.uint64(0)
        for at in range(0, size, 8):
            word = _word(item, at, size)
            digest = (digest ^ word ^ (word >> np.uint64(32))) * _MIXER
            digest ^= digest >> np.uint64(32)
        slot = np.int64(digest) & (len(slots) - 1)
        while slots[slot]:
            other = address + firsts[slots[slot] - 1] * stride
            difference = np.uint64(0)
            for at in range(0, size, 8):
                difference |= _word(item, at, size) ^ _word(other, at, size)
            if not difference:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            if found == len(firsts):
                return -1
            firsts[found] = row
            found += 1
            slots[slot] = found
        codes[row] = slots[slot] - 1
    return found
