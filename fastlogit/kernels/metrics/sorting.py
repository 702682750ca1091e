"""A radix sort of integer keys, from their leading bits down, for runs that fit the cache.

NumPy's sort takes five times as long on some processors as on others. This one is the same on all.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Indices, greater, lesser
from fastlogit.kernels.runtime.compile import helper, kernel

FEW = 24  # keys in a bin that is left to the insertion sort
MOST_BINS = 1 << 14
_LEAST, _GREATEST = -(2**63), 2**63 - 1
_WINDOW = 4
_index = np.uint64  # spares Numba's test for a negative index


@helper
def _settle_if_monotone(keys: NDArray[Any], ignored: int) -> bool:
    """Reverse keys that only fall. Returns whether they are in order now."""
    rises = falls = False
    for start in range(0, len(keys), 256):
        for i in range(start + 1, lesser(start + 257, len(keys))):
            previous, key = keys[_index(i - 1)] | ignored, keys[_index(i)] | ignored
            rises |= previous < key
            falls |= previous > key
        if rises and falls:
            return False
    for i in range(len(keys) // 2 if falls else 0):
        low, high = _index(i), _index(len(keys) - 1 - i)
        keys[low], keys[high] = keys[high], keys[low]
    return True


@helper
def _distribute(keys: NDArray[Any], ends: NDArray[np.uint32], out: NDArray[Any]) -> tuple[Any, Any]:
    """Copy the keys in the order of bins of equal width. Returns the count of bins, and the fullest's."""
    low = high = keys[0]
    for i in range(len(keys)):
        key = keys[_index(i)]
        low, high = key if key < low else low, key if key > high else high
    least, shift = _index(np.int64(low)), _index(0)
    width = _index(np.int64(high)) - least
    while width >> shift >= _index(lesser(len(keys), MOST_BINS)):
        shift += _index(1)
    bins = np.int64(width >> shift) + 1
    for b in range(bins):
        ends[_index(b)] = 0
    for i in range(len(keys)):
        ends[(_index(np.int64(keys[_index(i)])) - least) >> shift] += 1
    total = fullest = np.int64(0)
    for b in range(bins):
        count = np.int64(ends[_index(b)])
        ends[_index(b)], total, fullest = total, total + count, greater(fullest, count)
    for i in range(len(keys)):
        key = keys[_index(i)]
        own = (_index(np.int64(key)) - least) >> shift
        at = ends[own]
        out[at], ends[own] = key, at + 1
    return bins, fullest


@helper
def _insertion_sort(keys: NDArray[Any], out: NDArray[Any], start: int, stop: int) -> None:
    """The last few keys stay in registers, so that a short move needs no branch."""
    a = b = c = d = written = np.int64(_LEAST)
    for i in range(start, stop + _WINDOW):
        key = np.int64(keys[_index(i)]) if i < stop else _GREATEST
        least, at = lesser(a, key), i - _WINDOW
        a, b = greater(a, lesser(b, key)), greater(b, lesser(c, key))
        c, d = greater(c, lesser(d, key)), greater(d, key)
        if least < written:
            while at > start and out[_index(at - 1)] > least:
                out[_index(at)] = out[_index(at - 1)]
                at -= 1
        else:
            written = least
        if at >= start:
            out[_index(at)] = least


@kernel
def sort_runs(
    keys: NDArray[Any],
    edges: Indices,
    ignored: int,
    spare: NDArray[Any],
    ends: NDArray[np.uint32],
    stack: Indices,
) -> None:
    """Sort the keys between each two edges. Those that differ only in `ignored` bits may stay in any order.

    `spare` holds the longest run, `ends` has `MOST_BINS`, and `stack` two for each `FEW` of that run.
    """
    for run in range(len(edges) - 1):
        stack[0], stack[1], top = edges[run], edges[run + 1], 2
        while top:
            top -= 2
            first = stack[top]
            part = keys[first : stack[top + 1]]
            if _settle_if_monotone(part, ignored):
                continue
            bins, fullest = _distribute(part, ends, spare)
            done = start = np.int64(0)
            for b in range(bins if fullest > FEW else 0):
                stop = np.int64(ends[_index(b)])
                if stop - start > FEW:
                    _insertion_sort(spare, part, done, start)
                    for i in range(start, stop):
                        part[_index(i)] = spare[_index(i)]
                    stack[top], stack[top + 1], top, done = first + start, first + stop, top + 2, stop
                start = stop
            _insertion_sort(spare, part, done, len(part))
