"""A column's histogram, which parts can add up and a further read of the rows can refine.

The cells depend on the values alone, and not on their order. Each knows its least and greatest value, so
refining ends with cells of one value.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.columns import ABSENT, describe
from fastlogit.kernels.terms.histograms import MAGNITUDES, TILE, Outcomes, Tile, fill_histogram
from fastlogit.terms.term import Question

ColumnOfBlock: TypeAlias = Callable[[Block], Array]


class Tallied(NamedTuple):
    """What a cell adds up: the weight of each class, then the squared weights; by default, its rows."""

    classes: int = 1
    squares: bool = False

    @property
    def width(self) -> int:
        return self.classes * (1 + self.squares)

    def outcomes(self, block: Block) -> Outcomes:
        y = describe(block.y) if self.classes > 1 else ABSENT
        return Outcomes(y, describe(block.weight), self.classes, self.squares, block.repeats)


class Histogram(NamedTuple):
    """Of the rows that have weight."""

    ends: Array  # each cell's least and greatest value
    sums: Array  # a row for each cell
    apart: Array  # the sums of each special value, and then of NaN

    @property
    def filled(self) -> Array:
        return self.ends[:, 0] <= self.ends[:, 1]

    @property
    def mixed(self) -> Array:
        """Whether each cell holds more than one value."""
        return self.ends[:, 0] < self.ends[:, 1]


class Grid(NamedTuple):
    """The cells, in order of their values."""

    splits: Array = np.zeros((0, 4), np.int64)
    depth: int = 0
    size: int = 2 * MAGNITUDES

    def question(self, column: ColumnOfBlock, tallied: Tallied, special: Sequence[float] = ()) -> Question:
        """Its answer is a `Histogram`."""
        return Question(partial(_histogram, self, column, tallied, special), _merged)

    def refined(self, histogram: Histogram, parts: Array) -> "Grid":
        """With each cell split in at most so many `parts`. A cell with none joins the one before it."""
        bits = (np.where(histogram.filled[:, None], histogram.ends, 0.0) + 0.0).view(np.int64)
        low, high = (bits ^ (bits >> 63 & np.iinfo(np.int64).max)).T
        span = np.where(parts > 1, high - low, 0)
        shift = np.frexp(span // np.maximum(parts, 1))[1]  # the length in bits
        last = span >> shift
        made = np.where(parts > 0, last + 1, 0)
        first = np.maximum(made.cumsum() - last - 1, 0) + len(self.splits) + self.size
        splits = np.concatenate([self.splits, np.column_stack([first, last, low, shift])])
        return Grid(splits, self.depth + 1, max(int(made.sum()), 1))


def new_tile() -> Tile:
    return Tile(np.empty(TILE), np.empty(TILE), np.ones(TILE), np.empty(TILE, np.int64))


def _histogram(
    grid: Grid, column: ColumnOfBlock, tallied: Tallied, special: Sequence[float], block: Block
) -> Histogram:
    cells = grid.size + len(special) + 2
    ends, sums = np.empty((cells, 2)), np.zeros((cells, tallied.width))
    ends[:, 0], ends[:, 1] = np.inf, -np.inf
    if len(block.y):  # an empty part's columns may be of any type
        values = column(block)
        # An unpickled table may be read-only, for which the kernel would compile again.
        splits = grid.splits if grid.splits.flags.writeable else grid.splits.copy()
        fill_histogram(
            describe(values),
            len(values),
            splits,
            grid.depth,
            np.array(special, np.float64),
            tallied.outcomes(block),
            new_tile(),
            ends,
            sums,
        )
    return Histogram(ends[: grid.size], sums[: grid.size], sums[grid.size : -1])


def _merged(first: Histogram, second: Histogram) -> Histogram:
    ends = np.maximum(first.ends, second.ends)
    np.minimum(first.ends[:, 0], second.ends[:, 0], out=ends[:, 0])
    return Histogram(ends, first.sums + second.sums, first.apart + second.apart)
