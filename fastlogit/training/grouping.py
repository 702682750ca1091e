"""The groups of `absorb` and `cluster`: numbered alike in all parts, and dropped for having one outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.groups import GroupSums, keys_of
from fastlogit.design.source import Source
from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.inputs.keys import merged_levels
from fastlogit.kernels.matrix import links
from fastlogit.training.training import Training


@dataclass(frozen=True)
class Grouping:
    """The columns of the blocks' `Keys`. The absorbed ones come first, from the largest down."""

    names: list[str]
    levels: list[Array]
    absorbed: int
    clustered: list[int]

    @property
    def ranges(self) -> list[range]:
        """The numbers of each column's groups."""
        edges = np.cumsum([0, *map(len, self.levels)]).tolist()
        return list(map(range, edges, edges[1:]))

    @property
    def size(self) -> int:
        return sum(map(len, self.levels))

    @property
    def effects(self) -> int:
        return sum(map(len, self.levels[: self.absorbed]))

    def by_column(self, values: Array) -> list[Array]:
        return [values[own.start : own.stop] for own in self.ranges]


def grouped(
    training: Training, names: list[str], absorbed: int, clustered: list[int]
) -> tuple[Training, Grouping]:
    """With the parts' keys placed among the groups of them all."""
    by_part = list(training.rows.parts.gather(_levels))
    levels = [merged_levels(name, own) for name, *own in zip(names, *by_part, strict=True)]
    rows = training.rows.by_part(partial(_placed, levels))
    order = sorted(range(absorbed), key=lambda c: -len(levels[c])) + list(range(absorbed, len(names)))
    if order != sorted(order):
        names, levels = [names[c] for c in order], [levels[c] for c in order]
        rows = training.rows.by_part(partial(_reordered, order)).by_part(partial(_placed, levels))
    return replace(training, rows=rows), Grouping(names, levels, absorbed, list(map(order.index, clustered)))


def _reordered(order: list[int], block: Block) -> Block:
    keys: Any = keys_of(block).reordered(order)
    return block._replace(group=keys)


def _levels(block: Block) -> list[Array]:
    return keys_of(block).levels


def _placed(levels: Sequence[Array], block: Block) -> Block:
    keys: Any = keys_of(block).among(levels)
    return block._replace(group=keys)


def outcomes_by_group(rows: Source, grouping: Grouping) -> Array:
    """Each group's weight of non-events and of events."""
    return rows.total(partial(_outcomes, grouping.size), result_size=2 * grouping.size).for_all()


def _outcomes(groups: int, block: Block) -> GroupSums:
    keys = keys_of(block)
    out, weights = np.zeros((keys.edges[-1], 2)), block.weight_column()[:, 0]
    links.add_outcomes(read_only(keys.codes), block.y.astype(float), weights.astype(float), out)
    return GroupSums.of(keys, groups, out)


def count_clusters(rows: Source, grouping: Grouping, used: Array | None = None) -> Any:
    """What stands for a training's clusters: a range of as many as have rows, in the way that has fewer."""
    if not grouping.clustered:
        return None
    by_column = grouping.by_column(
        outcomes_by_group(rows, grouping).sum(axis=1) > 0 if used is None else used
    )
    return range(min(np.count_nonzero(by_column[c]) for c in grouping.clustered))


class Pruned(NamedTuple):
    training: Training  # in which the dropped groups' rows have no weight
    outcomes: Array  # `outcomes_by_group` of the rows that are left
    dropped_in: Array  # by absorbed group: the round, from 1; negative if it had no events; else 0
    dropped_rows: int


def without_pure_groups(training: Training, grouping: Grouping) -> Pruned:
    """To drop a group can leave one of another category with one outcome, so it takes rounds."""
    rows, dropped_in, round_ = training.rows, np.zeros(grouping.effects, np.int32), 0
    while True:
        outcomes, round_ = outcomes_by_group(rows, grouping), round_ + 1
        others, events = outcomes[: grouping.effects].T > 0
        if not (pure := others != events).any():
            break
        dropped_in[pure] = np.where(events[pure], round_, -round_)
        rows = training.rows.by_part(partial(_without, grouping.absorbed, (dropped_in != 0).astype(float)))
    if not events.any():
        raise InputError(
            f"No rows are left to fit: every group of {listing(grouping.names[: grouping.absorbed])} has "
            "one outcome, which its effect would predict perfectly. Absorb a column with larger groups."
        )
    before = training.survey.used_rows
    if dropped_in.any():
        totals = grouping.by_column(outcomes)[0].sum(axis=0)
        training = training.with_rows(rows, totals, rows.total(_used_rows))
    return Pruned(training, outcomes, dropped_in, before - training.survey.used_rows)


def _without(absorbed: int, dropped: Array, block: Block) -> Block:
    keys, hits = keys_of(block), np.zeros(len(block.y))
    links.add_effects(read_only(keys.codes), absorbed, np.array(keys.own(dropped, absorbed)), hits)
    return block.reweighted(hits == 0)


def _used_rows(block: Block) -> int:
    return int(np.count_nonzero(block.weight_column()))
