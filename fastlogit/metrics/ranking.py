"""The table of counts by distinct score, from which every ranking metric is read.

The table is never held whole. Rows are sorted once, and each block of the table is tallied from them
when it is wanted, while it fits the cache. No block ends inside a tie.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.metrics import ranking as kernels
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.metrics.classes import binary_rows, mark_positives
from fastlogit.metrics.inputs import Rows, check_values, no_weight_error
from fastlogit.metrics.keys import Keys
from fastlogit.metrics.sorting import sort_by_class, sort_with_tags

Result = TypeVar("Result")

BLOCK_ROWS = 1 << 15


class Counts(NamedTuple):
    """A block of the table, from the highest score down.

    `fp[k]` and `tp[k]` are the weights of the negatives and positives down to `keys[k]`.
    Entry 0 has those above the block, and no key.
    """

    keys: Array
    fp: Array
    tp: Array


class Measure(NamedTuple):
    """Something to read off the table: a function of each block, and one of the list of its results."""

    of_block: Callable[[Counts], Any]
    combine: Callable[[list[Any]], Any]

    def then(self, function: Callable[[Any], Any]) -> "Measure":
        return Measure(self.of_block, lambda parts: function(self.combine(parts)))


def _tallied(room: int, kernel: Callable[..., int], *arguments: Any) -> Counts:
    keys, counts = np.empty(room + 1, np.int64), np.empty((2, room + 1))
    length = kernel(*arguments, keys, counts)
    return Counts(keys[:length], counts[0, :length], counts[1, :length])


class Ranking:
    """Sorted rows, and the total weight of each class."""

    keys: Keys
    negatives: float
    positives: float
    blocks: int
    whole = True  # every weight is a whole number

    def block(self, index: int) -> Counts:
        raise NotImplementedError

    def map(self, function: Callable[[Counts], Result]) -> list[Result]:
        """`function` of each block, on the pool."""
        if self.blocks == 1:
            return [function(self.block(0))]
        return threads.run(lambda index: function(self.block(index)), range(self.blocks))

    def read(self, measure: Measure) -> Any:
        return measure.combine(self.map(measure.of_block))

    def read_together(self, measures: dict[str, Measure]) -> dict[str, Any]:
        """Many measures for the price of one tally."""
        parts = self.map(
            lambda counts: {name: measure.of_block(counts) for name, measure in measures.items()}
        )
        return {name: measure.combine([part[name] for part in parts]) for name, measure in measures.items()}

    def require(self, metric: str, *, negatives: bool = True) -> None:
        """Refuse a metric that is undefined without positives, or without negatives."""
        if not self.positives or (negatives and not self.negatives):
            raise InputError(
                f"{metric} is undefined: y has only one class, with no "
                f"{'negative' if self.positives else 'positive'} rows"
                f"{'' if self.keys.rows.weights is None else ' of weight above 0'}. Include both classes."
            )


class SortedClasses(Ranking):
    """Unweighted rows. Sorting each class's keys by value is several times faster than an argsort."""

    def __init__(self, rows: Rows, pos_label: Any) -> None:
        mask, positives = mark_positives(rows.y, pos_label)
        self.keys = Keys(rows)
        keys, boundary = sort_by_class(self.keys, mask, positives), len(mask) - positives
        self._classes = classes = [keys[:boundary], keys[boundary:]]
        for side in classes:
            self.keys.check_ends(side)
        self.negatives, self.positives = float(boundary), float(positives)
        self._cuts = [(0, 0), (boundary, positives)]
        if len(mask) > 2 * BLOCK_ROWS:
            pivots = np.unique(np.concatenate([side[::BLOCK_ROWS] for side in classes]))[1:]
            self._cuts[1:1] = zip(*(side.searchsorted(pivots).tolist() for side in classes), strict=True)
        self.blocks = len(self._cuts) - 1

    def block(self, index: int) -> Counts:
        (a, b), (c, d) = self._cuts[index : index + 2]
        room = min(c - a + d - b, 2 * BLOCK_ROWS + 2)  # a longer block begins with a tie
        negatives, positives = self._classes
        return _tallied(room, kernels.merge_classes, negatives[a:c], positives[b:d], float(a), float(b))


class SortedRows(Ranking):
    """Rows that keep their identity, and so their weights, through the sort."""

    def __init__(self, rows: Rows, pos_label: Any) -> None:
        self.mask = mask = mark_positives(rows.y, pos_label)[0]
        self.keys = Keys(rows)
        n = len(mask)
        self._tag_mask = bits = (2 << n.bit_length()) - 1
        self.tags = packed = sort_with_tags(self.keys, mask, bits)
        self.ordered, self.weights = np.empty(n, np.int64), np.empty(n)
        if n <= BLOCK_ROWS:
            self.spans = [slice(0, n)]
            settled = [self._settle(self.spans[0])]
        else:
            cuts = np.unique(packed.searchsorted(packed[::BLOCK_ROWS] & ~bits)).tolist()
            self.spans = [slice(*ends) for ends in pairwise([*cuts, n])]
            settled = threads.run(self._settle, self.spans)
        self.keys.check_ends(self.ordered)
        self.blocks, self._above = len(settled), []
        self.negatives = self.positives = 0.0
        for negatives, positives, whole in settled:
            self._above.append((self.negatives, self.positives))
            self.negatives, self.positives = self.negatives + negatives, self.positives + positives
            self.whole &= whole
        if not 0 < self.negatives + self.positives < math.inf:
            check_values(rows)
            raise no_weight_error()

    def _settle(self, span: slice) -> tuple[float, float, bool]:
        """Finish the order of a block. Returns what `gather` says of its weights."""
        tags, ordered, weights = self.tags[span], self.ordered[span], self.weights[span]
        if not kernels.unpack_keys(self.keys.column, self._tag_mask, tags, ordered):
            order = ordered.argsort()
            tags[:], ordered[:] = tags[order], ordered[order]
        return kernels.gather(describe(self.keys.rows.weights), tags, weights)

    def block(self, index: int) -> Counts:
        span = self.spans[index]
        rows = self.ordered[span], self.tags[span], self.weights[span]
        return _tallied(span.stop - span.start, kernels.tally, *rows, *self._above[index])

    def placements(self) -> Array:
        """For each row, the share of the other class that it is ranked rightly against."""
        out = np.empty(len(self.mask))

        def place(index: int) -> None:
            ordered, tags = self.ordered[self.spans[index]], self.tags[self.spans[index]]
            kernels.place_rows(ordered, tags, *self.block(index), self.negatives, self.positives, out)

        threads.run(place, range(self.blocks))
        return out


def rank_rows(rows: Rows, pos_label: Any = None) -> Ranking:
    return (SortedClasses if rows.weights is None else SortedRows)(rows, pos_label)


def rank(y: Any, score: Any, sample_weight: Any, pos_label: Any) -> Ranking:
    return rank_rows(*binary_rows(y, score, sample_weight, pos_label))
