"""From sorted keys to tables of counts by distinct score. `keys` says what keys and tags are.

A table is three arrays (keys, fp, tp): entry k has the weights of the negatives and the positives down to
its key, and entry 0 has those above the table.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.metrics.keys import key_of, word_of
from fastlogit.kernels.runtime.columns import Column, Floats, number_at, prefetch
from fastlogit.kernels.runtime.compile import inline, kernel

Integers: TypeAlias = NDArray[np.int64]

_AHEAD = 32  # rows between a prefetch and its use
_MOVES_PER_ROW = 8
_STRIDE = 64  # rows of a long tie that are passed at once
# An unsigned index spares Numba's test for a negative one, which would lengthen a chain of loads.
_index = np.uint64


@kernel
def merge_classes(
    negatives: NDArray[Any], positives: NDArray[Any], fp0: float, tp0: float, keys: Integers, counts: Floats
) -> int:
    """The table of two sorted arrays of keys, with fp and tp as the rows of `counts`. Returns its length."""
    fp, tp = counts[0], counts[1]
    fp[0], tp[0] = fp0, tp0
    i = j = k = 0
    previous = np.int64(0)
    if len(negatives) and len(positives):  # a very long tie always begins its block
        first = min(negatives[0], positives[0])
        while i + _STRIDE < len(negatives) and negatives[i + _STRIDE] == first:
            i += _STRIDE
        while j + _STRIDE < len(positives) and positives[j + _STRIDE] == first:
            j += _STRIDE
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
def unpack_keys(scores: Column, tag_mask: int, packed: Integers, keys: Integers) -> bool:
    """Turn sorted packed keys into tags, fetch the whole keys, and mend the order of near ties.

    Returns False if that takes too many moves, and leaves the mending to a sort.
    """
    moves = _MOVES_PER_ROW * len(packed)
    for i in range(len(packed)):
        if i + _AHEAD < len(packed):
            prefetch(scores[0] + ((packed[_index(i + _AHEAD)] & tag_mask) >> 1) * scores[1])
        tag = packed[_index(i)] & tag_mask
        key = key_of(word_of(scores, tag >> 1), scores[2])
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
