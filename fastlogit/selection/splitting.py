"""Random splits that keep each class's share."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import code_dtype, factorize, sort_levels, translate
from fastlogit.inputs.options import as_count, as_number

_REMEMBERED_BYTES = 50e6
_MOST_DRAWN = 10**9  # the limit of NumPy's draws without replacement


class Split(NamedTuple):
    """Row numbers, in rising order."""

    train: Array
    validation: Array
    test: Array


def split(y: Any, *, validation: float = 0.2, test: float = 0.2, seed: int | None = 0) -> Split:
    """Split the rows at random, with each class in the same shares."""
    shares = [as_number(validation, "validation", 0, 1), as_number(test, "test", 0, 1)]
    if sum(shares) >= 1:
        raise InputError(f"validation={validation} and test={test} leave no rows to train on. Lower them.")
    coded = factorize(y, "y")
    if any(isinstance(level, float) and level % 1 for level in coded.levels) and len(coded.levels) > 2:
        raise InputError(
            "y is continuous, so it has no classes to keep the shares of. Split by y > 0.5, say."
        )
    # Libraries number the labels in orders of their own, which must not change the split.
    ranks = {level: rank for rank, level in enumerate(sort_levels(coded.levels))}
    classes = translate(
        coded.codes, np.array([ranks[level] for level in coded.levels], code_dtype(len(ranks)))
    )
    parts = deal(classes, [1 - sum(shares), *shares], as_seed(seed))
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def as_seed(seed: int | None) -> int:
    """None draws a seed now, so that rows which are dealt anew in each pass fall the same way."""
    return int(np.random.default_rng().integers(1 << 62)) if seed is None else as_count(seed, "seed", 0)


def deal(classes: Array, shares: list[float], seed: int) -> Array:
    """Give each row a part number at random, so that each class falls into the parts by `shares`."""
    random = np.random.default_rng(seed)
    counts, edges = np.bincount(classes), np.cumsum(shares)[:-1]
    parts = np.empty(len(classes), np.min_scalar_type(len(shares)))
    dealt, owed = [parts[:0]], np.zeros(len(edges))
    for count in counts[counts > 0]:
        sizes = _part_sizes(count, edges, owed)
        dealt.append(random.permutation(np.repeat(np.arange(len(shares), dtype=parts.dtype), sizes)))
    parts[np.argsort(classes, kind="stable")] = np.concatenate(dealt)
    return parts


def deal_counts(classes: Array, counts: Array, shares: list[float], seed: int) -> Array:
    """Like `deal` for rows that are repeated `counts` times: how many of each fall in each part."""
    random = np.random.default_rng(seed)
    dealt = np.zeros((len(counts), len(shares)), np.min_scalar_type(counts.max(initial=0)))
    edges, owed = np.cumsum(shares)[:-1], np.zeros(len(shares) - 1)
    for label in np.unique(classes[counts > 0]):
        rows = np.flatnonzero((classes == label) & (counts > 0))
        left = counts[rows]
        if (total := int(left.sum())) >= _MOST_DRAWN:  # so many keep their shares by themselves
            dealt[rows] = random.multinomial(left, shares)
            continue
        for part, size in enumerate(_part_sizes(total, edges, owed)):
            dealt[rows, part] = drawn = random.multivariate_hypergeometric(left, size)
            left = left - drawn
    return dealt


class Dealer:
    """It remembers its deals: rows from files are dealt at each reading, which takes longer than a pass."""

    def __init__(self, shares: list[float], seed: int) -> None:
        self.shares, self._seed = shares, seed
        self._deals: dict[tuple[bytes, ...], Array] = {}
        self._room = _REMEMBERED_BYTES

    def __call__(self, method: Callable[..., Array], *arrays: Array) -> Array:
        """`deal` or `deal_counts`."""
        key = tuple(hashlib.sha256(np.ascontiguousarray(array).data).digest() for array in arrays)
        if (dealt := self._deals.get(key)) is None:
            dealt = method(*arrays, self.shares, self._seed)
            if dealt.nbytes <= self._room:
                self._deals[key], self._room = dealt, self._room - dealt.nbytes
        return dealt


def _part_sizes(count: int, edges: Array, owed: Array) -> Array:
    """Rounding errors carry over in `owed` to the next class, so the totals come out right too."""
    cuts = np.maximum.accumulate(np.clip(np.round(count * edges + owed), 0, count))
    owed += count * edges - cuts
    return np.diff(cuts, prepend=0, append=count).astype(np.int64)
