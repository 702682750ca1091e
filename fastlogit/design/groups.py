"""Sums by group, over blocks whose `group` is their `Keys`. A part pays only for the groups that it has."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.inputs.keys import Keys
from fastlogit.kernels.many.ordering import place_rows
from fastlogit.kernels.matrix import links
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.simd import LANES

_LEAST_SPAN, _ROWS_BY_GROUP, _MOST_SPANS = 1 << 15, 16, 16


def keys_of(block: Block) -> Keys:
    keys: Any = block.group
    return keys


@dataclass
class GroupSums:
    groups: int
    places: Array | None  # the groups that `sums` has rows for; None for all
    sums: Array

    @classmethod
    def of(cls, keys: Keys, groups: int, sums: Array) -> "GroupSums":
        """From a row for each of a part's first groups."""
        return cls(groups, None if keys.places is None else keys.places[: len(sums)], sums)

    def for_all(self) -> Array:
        if self.places is not None:
            sums = np.zeros((self.groups, *self.sums.shape[1:]))
            sums[self.places] = self.sums
            self.places, self.sums = None, sums
        return self.sums

    def __iadd__(self, other: "GroupSums") -> "GroupSums":
        self.for_all()[slice(None) if other.places is None else other.places] += other.sums
        return self


def scores_with_effects(block: Block, absorbed: int, coef: Array, effects: Array) -> Array:
    """Without the offset."""
    keys, scores = keys_of(block), block.design.times(coef[None])[:, 0]
    links.add_effects(read_only(keys.codes), absorbed, np.array(keys.own(effects, absorbed)), scores)
    return scores


def widened(table: Array) -> Array:
    """A copy with the columns of zeros that `linked` needs."""
    out = np.zeros((len(table), table.shape[1] + -table.shape[1] % LANES))
    out[:, : table.shape[1]] = table
    return out


def linked(codes: Array, weights: Array, sources: range, table: Array, target: int, groups: range) -> Array:
    """For each of the `groups` of column `target`: Σ weight · the `sources` columns' rows of `table`."""

    def of_span(rows: slice) -> Array:
        out, ends = np.zeros((len(groups), table.shape[1])), (sources.start, sources.stop)
        links.add_linked(read_only(codes[rows]), weights[rows], ends, target, groups.start, table, out)
        return out

    return threads.fold(of_span, threads.spans(len(codes), len(codes) // _spans(len(codes), len(groups)) + 1))


class Links(NamedTuple):
    """The rows in the order of their groups in the first category, which is then read from end to end."""

    order: Array
    starts: Array
    others: Array  # each row's groups in the other categories

    @classmethod
    def of(cls, codes: Array, groups: int) -> "Links":
        first, order = codes[:, 0].copy(), np.empty(len(codes), np.int64)
        starts = np.append(0, np.cumsum(np.bincount(first, minlength=groups)))
        place_rows(first, starts.copy(), order)
        return cls(order, starts, _taken(np.ascontiguousarray(codes[:, 1:]), order))

    def ordered(self, by_row: Array) -> Array:
        return _taken(by_row, self.order)

    def eliminated(self, weights: Array, inverse: Array, right: Array | None, table: Array) -> Array:
        """See `links.eliminate`. The `weights` are `ordered`."""
        rows, groups = len(weights), len(self.starts) - 1
        shape = len(table) - groups, table.shape[1]
        edges = np.searchsorted(self.starts, np.linspace(0, rows, _spans(rows, shape[0]) + 1)[:-1]).tolist()

        def of_groups(ends: tuple[int, int]) -> Array:
            out, known = np.zeros(shape), table[:0] if right is None else right
            links.eliminate(ends, self.starts, self.others, weights, inverse, known, table, out)
            return out

        return threads.fold(of_groups, list(pairwise([*edges, groups])))


def _spans(rows: int, groups: int) -> int:
    """How many to share the rows in, if each span needs a table of the groups."""
    spans = min(_MOST_SPANS, rows // _LEAST_SPAN, max(2, rows // (_ROWS_BY_GROUP * groups)))
    return max(1, spans - spans % 2)


def _taken(values: Array, order: Array) -> Array:
    out = np.empty_like(values)
    spans = threads.spans(len(out), threads.SPAN_ROWS)
    threads.run(lambda rows: values.take(order[rows], axis=0, out=out[rows], mode="clip"), spans)
    return out
