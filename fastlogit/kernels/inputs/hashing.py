"""Numbering the distinct items of an array, or the distinct texts of an Arrow column, by their bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Indices, greater, lesser, prefetch, word_at
from fastlogit.kernels.runtime.compile import inline, kernel

NO_ROOM = -1
# The columns of a hash table. Up to 16 bytes, the first three are all of an item, so one read settles it.
# SIZE_AND_CODE has the size in its upper half, and one more than the code in the lower. A free row has 0.
HEAD, TAIL, SIZE_AND_CODE, ADDRESS, FIELDS = range(5)
_CACHED_ROWS = 1 << 15  # a longer table is read ahead
_AHEAD = 16
_NULL_SIZE = -1
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@inline
def _word(address: int, size: int, end: int) -> Any:
    """The first `size` bytes, from 1 to 8, as a number. Nothing is read from the address `end` on."""
    if end - address >= 8:  # without a branch on the size, which among texts cannot be predicted
        return np.int64(word_at(address, 8)) & np.int64(~np.uint64(0) >> np.uint64(64 - 8 * size))
    if size >= 4:
        return np.int64(word_at(address, 4)) | np.int64(word_at(address + size - 4, 4)) << 8 * (size - 4)
    if size >= 2:
        return np.int64(word_at(address, 2)) | np.int64(word_at(address + size - 2, 2)) << 8 * (size - 2)
    return np.int64(word_at(address, 1))


@inline
def _mixed(digest: Any, word: Any) -> Any:
    """Every bit of the word bears on the upper half of the result."""
    word = digest + np.uint64(word)
    return (word ^ (word >> np.uint64(32))) * _MIXER


@inline
def _key(item: int, size: int, end: int, table: Indices) -> tuple[int, int, Any]:
    """An item's first and last word, and the row of the table at which to seek it."""
    head = tail = 0
    if size > 0:
        head = _word(item, lesser(size, 8), end)
        tail = _word(item + greater(size - 8, 0), lesser(size, 8), end) & -np.int64(size > 8)
    digest, at = _mixed(_mixed(np.uint64(size), tail), head), 8
    while at < size - 8:
        digest, at = _mixed(digest, word_at(item + at, 8)), at + 8
    return head, tail, (digest >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32)


@inline
def _fetch(item: int, size: Any, end: int, table: Indices) -> None:
    prefetch(np.int64(table.ctypes.data) + 8 * FIELDS * np.int64(_key(item, size, end, table)[2]))


@inline
def _code_of(item: int, size: Any, end: int, found: Any, table: Indices) -> int:
    """The item's code. A new one is entered with the code `found`."""
    head, tail, slot = _key(item, size, end, table)
    while table[slot, SIZE_AND_CODE]:
        entry = table[slot, SIZE_AND_CODE]
        difference, at = (table[slot, HEAD] ^ head) | (table[slot, TAIL] ^ tail) | ((entry >> 32) ^ size), 8
        while at < size - 8 and not difference:
            difference, at = np.int64(word_at(item + at, 8) ^ word_at(table[slot, ADDRESS] + at, 8)), at + 8
        if not difference:
            return (entry & 0xFFFFFFFF) - 1
        slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
    table[slot, HEAD], table[slot, TAIL], table[slot, ADDRESS] = head, tail, item
    table[slot, SIZE_AND_CODE] = size << 32 | found + 1
    return found


@kernel
def number_items(
    address: int, stride: int, size: int, table: Indices, firsts: Indices, codes: NDArray[Any]
) -> int:
    """Give items codes in order of first appearance, and note each code's first row in `firsts`.

    `table` is zeroed, and its length is a power of two, at least twice that of `firsts`.
    Returns the number of codes, or `NO_ROOM`.
    """
    found, fetched = np.int64(0), len(codes) - _AHEAD if len(table) > _CACHED_ROWS else 0
    for row in range(len(codes)):
        item = address + row * stride
        if row < fetched:
            _fetch(item + _AHEAD * stride, size, item + _AHEAD * stride + size, table)
        if size == 8:  # as a constant, which leaves half the work
            code = _code_of(item, np.int64(8), item + 8, found, table)
        else:
            code = _code_of(item, size, item + size, found, table)
        codes[row] = code
        if code == found:
            if found == len(firsts):
                return NO_ROOM
            firsts[found] = row
            found += 1
    return int(found)


@kernel
def number_texts(
    address: int,
    edges: NDArray[Any],
    validity: int,
    first_bit: int,
    table: Indices,
    firsts: Indices,
    codes: NDArray[Any],
) -> int:
    """`number_items` for the texts between rising `edges`, which count bytes from `address`.

    `validity` is the address of a bit for each row, which is zero for a null; or 0 if there are no nulls.
    """
    found, fetched = np.int64(0), len(codes) - _AHEAD if len(table) > _CACHED_ROWS else 0
    end = address + edges[len(codes)]
    for row in range(len(codes)):
        if row < fetched:
            _fetch(
                address + edges[row + _AHEAD],
                np.int64(edges[row + _AHEAD + 1] - edges[row + _AHEAD]),
                end,
                table,
            )
        size, bit = np.int64(edges[row + 1] - edges[row]), first_bit + row
        if validity and not np.int64(word_at(validity + (bit >> 3), 1)) >> (bit & 7) & 1:
            size = np.int64(_NULL_SIZE)
        codes[row] = code = _code_of(address + edges[row], size, end, found, table)
        if code == found:
            if found == len(firsts):
                return NO_ROOM
            firsts[found] = row
            found += 1
    return int(found)
