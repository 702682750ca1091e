"""Scores as keys, dealt out to buckets.

A *key* is an integer that rises as the score falls. A *tag* is twice a row's number, plus one if the
row is positive.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import (
    KINDS,
    Column,
    Indices,
    bytes_at,
    greater,
    lesser,
    prefetch,
    word_at,
)
from fastlogit.kernels.runtime.compile import helper, inline, kernel

_FLOAT64, _FLOAT32, _INT64, _INT32 = KEYED_KINDS = [
    KINDS[np.dtype(code)] for code in ("f8", "f4", "i8", "i4")
]
CELL_BITS = 16  # of a key's position within its cell
_AHEAD = 128  # bytes: a processor cannot foresee the writes to so many buckets
_index = np.uint64  # spares Numba's test for a negative index


def _pointer_to(element: Any) -> Any:
    """Like `bytes_at`."""
    pointer = types.CPointer(element)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return intrinsic(lambda _, address: (pointer(types.i8), generate))


_wide_words_at, _narrow_words_at = _pointer_to(types.i8), _pointer_to(types.i4)


@inline
def word_of(scores: Column, row: int) -> Any:
    """The bits of a score."""
    address, narrow = scores[0] + row * scores[1], (scores[2] == _FLOAT32) | (scores[2] == _INT32)
    return np.int64(np.int32(word_at(address, 4))) if narrow else np.int64(word_at(address, 8))


@inline
def key_of(word: int, kind: int) -> Any:
    """Both zeros share a key, and those of NaN lie beyond those of the infinities."""
    size = word & (0x7FFFFFFF if kind == _FLOAT32 else 0x7FFFFFFFFFFFFFFF)
    sign = ~word >> 63
    return ~word if (kind == _INT64) | (kind == _INT32) else (size ^ sign) - sign


@kernel
def split(
    scores: Column, positive: Column, start: int, stop: int, places: tuple[int, int], out: NDArray[Any]
) -> None:
    """The negatives' keys from the first place on, and the positives' from the second.

    It compiles in a fraction of `deal`'s time.
    """
    negative_at, positive_at = np.int64(places[0]), np.int64(places[1])
    for row in range(start, stop):
        hit = np.int64(word_at(positive[0] + row * positive[1], 1) != 0)
        at = negative_at + ((positive_at - negative_at) & -hit)
        out[_index(at)] = key_of(word_of(scores, row), scores[2])
        negative_at, positive_at = negative_at + 1 - hit, positive_at + hit


@helper
def _load(scores: Column, positive: Column, first: int, count: int, words: Indices, flags: Indices) -> None:
    """Adjacent values have loops of their own, which become vector code."""
    address, stride, kind = scores
    if stride == 8 and (kind == _FLOAT64) | (kind == _INT64):
        for i in range(count):
            words[_index(i)] = _wide_words_at(address)[first + i]
    elif stride == 4 and (kind == _FLOAT32) | (kind == _INT32):
        for i in range(count):
            words[_index(i)] = _narrow_words_at(address)[first + i]
    else:
        for i in range(count):
            words[_index(i)] = word_of(scores, first + i)
    if positive[1] == 1:
        for i in range(count):
            flags[_index(i)] = bytes_at(positive[0])[first + i]
    else:
        for i in range(count):
            flags[_index(i)] = word_at(positive[0] + (first + i) * positive[1], 1)


@inline
def _bucket(position: int, lines: Indices) -> Any:
    cell = _index(position) >> _index(CELL_BITS)
    return _index(lines[0, cell] + lines[1, cell] * position) >> _index(2 * CELL_BITS)


@kernel
def deal(
    scores: Column,
    positive: Column,
    packing: tuple[int, int, int],
    grid: tuple[int, int, int, int],
    lines: Indices,
    tiles: Indices,
    places: Indices,
    out: NDArray[Any],
    start: int,
    stop: int,
) -> None:
    """Write each row's key at its bucket's place, and advance that. Without `out`, only advance it.

    A bucket with a negative place is left out.

    `packing` has a centre, a shift and a mask. If there is a mask, the tag replaces the key's last bits, so
    that a plain sort carries the rows along.

    `grid` has a least key, a greatest key, a shift, and what to add for a positive row, which give the row a
    position. Its leading bits are a cell, whose column of `lines` has the intercept and the slope that lead
    from the position to the bucket, times 2^(2 CELL_BITS).
    """
    (centre, spread, tag_mask), (low, high, shift, if_positive) = packing, grid
    keys, positions = tiles[0], tiles[1]
    for first in range(start, stop, len(keys)):
        count = lesser(len(keys), stop - first)
        _load(scores, positive, first, count, keys, positions)
        for i in range(count):  # kept apart from the rest, this becomes vector code
            key, hit = key_of(keys[_index(i)], scores[2]), np.int64(positions[_index(i)] != 0)
            packed = (((key - centre) << spread) & ~tag_mask) | (2 * (first + i) + hit)
            position = np.int64(_index(lesser(greater(key, low), high) - low) >> _index(shift))
            keys[_index(i)], positions[_index(i)] = (
                packed if tag_mask else key,
                position + (if_positive & -hit),
            )
        if not len(out):
            for i in range(count):
                places[_bucket(positions[_index(i)], lines)] += 1
                prefetch(scores[0] + (first + count + i) * scores[1])
            continue
        for i in range(count):
            bucket = _bucket(positions[_index(i)], lines)
            at = places[bucket]
            if at >= 0:
                out[_index(at)], places[bucket] = keys[_index(i)], at + 1
                prefetch(np.int64(out.ctypes.data) + at * out.itemsize + _AHEAD)
