"""From rows to tables of counts by distinct score, around NumPy's sort.

A *key* is an integer that rises as the score falls. A *tag* is twice a row's number, plus one if the
row is positive. A table is three arrays (keys, fp, tp): entry k has the weights of the negatives and
the positives down to its key, and entry 0 has those above the table.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import KINDS, Column, Floats, number_at, prefetch, word_at
from fastlogit.kernels.runtime.compile import inline, kernel

Integers: TypeAlias = NDArray[np.int64]

_FLOAT64, _FLOAT32, _INT64, _INT32 = KEYED_KINDS = [
    KINDS[np.dtype(code)] for code in ("f8", "f4", "i8", "i4")
]
_AHEAD = 32  # rows between a prefetch and its use
_MOVES_PER_ROW = 8
# An unsigned index spares Numba's test for a negative one, which would lengthen a chain of loads.
_index = np.uint64


@inline
def _flag(column: Column, row: int) -> Any:
    return np.int64(word_at(column[0] + row * column[1], 1) != 0)


@inline
def _key(scores: Column, row: int) -> Any:
    """Both zeros share a key, and those of NaN lie beyond those of the infinities."""
    address, stride, kind = scores
    address += row * stride
    narrow = (kind == _FLOAT32) | (kind == _INT32)
    word = np.int64(np.int32(word_at(address, 4))) if narrow else np.int64(word_at(address, 8))
    if (kind == _INT64) | (kind == _INT32):
        return ~word
    size = word & (0x7FFFFFFF if narrow else 0x7FFFFFFFFFFFFFFF)
    sign = ~word >> 63
    return (size ^ sign) - sign


@kernel
def split_keys(
    scores: Column,
    positive: Column,
    keys: NDArray[Any],
    negative_at: int,
    positive_at: int,
    start: int,
    stop: int,
) -> None:
    """Write the keys of each class from its own place on."""
    for row in range(start, stop):
        hit = _flag(positive, row)
        keys[_index(negative_at + ((positive_at - negative_at) & -hit))] = _key(scores, row)
        positive_at += hit
        negative_at += 1 - hit


@kernel
def put_in_order(keys: NDArray[Any], ignored: int) -> bool:
    """Reverse keys that only fall. Returns whether they are sorted now, bar the `ignored` bits."""
    rises = falls = False
    for start in range(0, len(keys), 256):
        part = keys[start : start + 257]
        for i in range(len(part) - 1):
            this, following = part[_index(i)] | ignored, part[_index(i + 1)] | ignored
            rises |= this < following
            falls |= this > following
        if rises and falls:
            return False
    if falls:
        for i in range(len(keys) // 2):
            low, high = _index(i), _index(len(keys) - 1 - i)
            keys[low], keys[high] = keys[high], keys[low]
    return True


@kernel
def merge_classes(
    negatives: NDArray[Any], positives: NDArray[Any], fp0: float, tp0: float, keys: Integers, counts: Floats
) -> int:
    """The table of two sorted arrays of keys, with fp and tp as the rows of `counts`. Returns its length."""
    fp, tp = counts[0], counts[1]
    fp[0], tp[0] = fp0, tp0
    i = j = k = 0
    previous = np.int64(0)
    while i < len(negatives) and j < len(positives):
        a, b = negatives[_index(i)], positives[_index(j)]
        key = np.int64(min(a, b))
        i += a <= b
        j += b <= a
        k += (key != previous) | (k == 0)
        keys[_index(k)], fp[_index(k)], tp[_index(k)], previous = key, fp0 + i, tp0 + j, key
    negative_left = i < len(negatives)
    for key in negatives[i:] if negative_left else positives[j:]:
        i += negative_left
        j += not negative_left
        k += (key != previous) | (k == 0)
        keys[_index(k)], fp[_index(k)], tp[_index(k)], previous = key, fp0 + i, tp0 + j, key
    return k + 1


@kernel
def pack_keys(
    scores: Column,
    positive: Column,
    centre: int,
    shift: int,
    tag_mask: int,
    out: Integers,
    start: int,
    stop: int,
) -> None:
    """The leading bits of each key with its tag below them, so that a plain sort carries the rows along."""
    for row in range(start, stop):
        head = ((_key(scores, row) - centre) << shift) & ~tag_mask
        out[_index(row)] = head | (2 * row + _flag(positive, row))


@kernel
def unpack_keys(scores: Column, tag_mask: int, packed: Integers, keys: Integers) -> bool:
    """Turn sorted packed keys into tags, fetch the whole keys, and mend the order of near ties.

    Returns False if that takes too many moves, and leaves the mending to a sort.
    """
    moves = _MOVES_PER_ROW * len(packed)
    for i in range(len(packed)):
        if i + _AHEAD < len(packed):
            prefetch(scores[0] + ((packed[_index(i + _AHEAD)] & tag_mask) >> 1) * scores[1])
        tag = packed[_index(i)] & tag_mask
        key = _key(scores, tag >> 1)
        at = i
        while at > 0 and keys[_index(at - 1)] > key and moves > 0:
            keys[at], packed[at] = keys[at - 1], packed[at - 1]
            at -= 1
            moves -= 1
        keys[_index(at)], packed[_index(at)] = key, tag
    return moves > 0


@inline
def _add(running: tuple[float, float], value: float) -> tuple[float, float]:
    """A sum, with what rounding has taken from it."""
    total, error = running
    new = total + value
    added = new - total
    return new, error + ((total - (new - added)) + (value - added))


@kernel
def gather(column: Column, tags: Integers, out: Floats) -> tuple[float, float, bool]:
    """Fetch the weights of the tagged rows, and add up each class exactly as `tally` will.

    Returns those sums, NaN if a weight is negative, and whether all weights are whole numbers.
    """
    address, stride, kind = column
    negative = positive = (0.0, 0.0)
    sound = whole = True
    for i in range(len(tags)):
        if i + _AHEAD < len(tags):
            prefetch(address + (tags[_index(i + _AHEAD)] >> 1) * stride)
        tag = tags[_index(i)]
        weight = out[_index(i)] = number_at(address + (tag >> 1) * stride, kind) if address else 1.0
        hit = weight * (tag & 1)
        negative, positive = _add(negative, weight - hit), _add(positive, hit)
        sound &= weight >= 0.0
        whole &= np.floor(weight) == weight
    return negative[0] + negative[1] if sound else math.nan, positive[0] + positive[1], whole


@kernel
def tally(
    ordered: Integers, tags: Integers, weights: Floats, fp0: float, tp0: float, keys: Integers, counts: Floats
) -> int:
    """Like `merge_classes`, for weighted rows in order. A row of weight zero makes no entry."""
    fp, tp = counts[0], counts[1]
    fp[0], tp[0] = fp0, tp0
    negative = positive = (0.0, 0.0)
    k = previous = 0
    for i in range(len(ordered)):
        key, weight = ordered[_index(i)], weights[_index(i)]
        if weight == 0.0:
            continue
        hit = weight * (tags[_index(i)] & 1)
        negative, positive = _add(negative, weight - hit), _add(positive, hit)
        k += (key != previous) | (k == 0)
        keys[_index(k)] = previous = key
        fp[_index(k)], tp[_index(k)] = fp0 + (negative[0] + negative[1]), tp0 + (positive[0] + positive[1])
    return k + 1


@kernel
def place_rows(
    ordered: Integers,
    tags: Integers,
    keys: Integers,
    fp: Floats,
    tp: Floats,
    negatives: float,
    positives: float,
    out: Floats,
) -> None:
    """For each row, the share of the other class that it is ranked rightly against, with ties as halves."""
    k = 0
    for i in range(len(ordered)):
        k += k + 1 < len(keys) and keys[k + 1] <= ordered[i]
        above = max(k - 1, 0)
        share_of_negatives = 1.0 - 0.5 * (fp[above] / negatives + fp[k] / negatives)
        share_of_positives = 0.5 * (tp[above] / positives + tp[k] / positives)
        out[tags[i] >> 1] = share_of_negatives if tags[i] & 1 else share_of_positives


@kernel
def count_pairs_by_group(
    ordered: Integers, tags: Integers, weights: Floats, groups: Floats, last_keys: Integers, sums: Floats
) -> None:
    """Add rows, in order, to their group's row of `sums`.

    That row has three pairs, each for the negatives and then the positives: their weight so far, their
    weight above the group's last key, and twice their pairs with a row of the other class above them.
    """
    for i in range(len(ordered)):
        group, side = _index(groups[i]), _index(tags[i] & 1)
        other = _index(1) - side
        state = sums[group]
        if last_keys[group] != ordered[i]:
            last_keys[group] = ordered[i]
            state[2], state[3] = state[0], state[1]
        tied = weights[i] * (state[other] - state[_index(2) + other])
        state[_index(4) + side] += 2.0 * weights[i] * state[_index(2) + other] + tied
        state[_index(4) + other] += tied
        state[side] += weights[i]
