"""Exact quantiles without sorting the rows: a histogram is refined where each one falls."""

import operator
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms.bins import bin_codes
from fastlogit.kernels.terms.histograms import TILE
from fastlogit.terms.histogram import ColumnOfBlock, Grid, Tallied
from fastlogit.terms.term import Question

_NEW_CELLS = 4096  # at each read of the rows, shared among the quantiles
_LEAST_PARTS = 64
# Sorting the values still in doubt beats refining, once they are this share of the rows, within these limits.
_SORTED_SHARE, _LEAST_SORTED, _MOST_SORTED = 1 / 32, 1 << 11, 1 << 17


def quantiles(
    column_of_block: ColumnOfBlock, probabilities: Sequence[float] | Array
) -> Generator[Question, Any, Array]:
    """R's type 7, of the rows that have weight and are not NaN; NaN if there are none.

    Where a block's weights are `repeats`, they are those of the repeated rows.
    Millions of rows take three reads or so. A summary has thousands of numbers, so long blocks pay.
    """
    grid, shares = Grid(), np.asarray(probabilities, np.float64)
    while True:
        histogram = yield grid.question(column_of_block, Tallied())
        counts = histogram.sums[:, 0]
        stops = counts.cumsum()
        if not stops[-1]:
            return np.full(len(shares), np.nan)
        positions = (stops[-1] - 1) * shares
        ranks = np.array([np.floor(positions), np.ceil(positions)])
        cells = stops.searchsorted(ranks, "right")
        is_last, is_first = ranks == stops[cells] - 1, ranks == stops[cells] - counts[cells]
        unsettled = np.unique(cells[histogram.mixed[cells] & ~is_first & ~is_last])
        if counts[unsettled].sum() <= np.clip(_SORTED_SHARE * stops[-1], _LEAST_SORTED, _MOST_SORTED):
            found = histogram.ends[cells, is_last.astype(np.intp)]
            if len(unsettled):
                within = partial(_values_within, column_of_block, histogram.ends[unsettled])
                values, repeats = np.concatenate((yield Question(within, operator.add)), axis=1)
                order = values.argsort()
                values, before = values[order], np.append(0, repeats[order].cumsum())
                sought = np.isin(cells, unsettled)
                own = cells[sought]
                starts = before[values.searchsorted(histogram.ends[own, 0])]
                places = starts + (ranks[sought] - (stops - counts)[own])
                found[sought] = values[before.searchsorted(places, "right") - 1]
            below, above = found
            fraction = positions - ranks[0]
            with np.errstate(invalid="ignore"):  # at an infinite value
                return np.where(below == above, below, (1 - fraction) * below + fraction * above)
        # The cells between those that hold a quantile are only counted, so each run of them becomes one.
        parts = np.zeros(grid.size + 1, np.int64)
        parts[0] = parts[cells] = parts[cells + 1] = 1
        parts[unsettled] = max(_NEW_CELLS // len(unsettled), _LEAST_PARTS)
        grid = grid.refined(histogram, parts[:-1])


def _values_within(column_of_block: ColumnOfBlock, ends: Array, block: Block) -> list[Array]:
    """Those of the rows with weight that lie between the two ends of some cell, over their repeats."""
    if not len(block.y):  # an empty part's columns may be of any type
        return []
    values, inside = column_of_block(block), np.empty(len(block.y), np.uint8)
    with np.errstate(over="ignore"):
        cuts = np.column_stack([ends[:, 0], np.nextafter(ends[:, 1], np.inf)]).ravel()
    # Every other interval is a cell. No cut lies above infinity, so that is a special value; NaN comes last.
    by_bin = np.append(np.arange(len(cuts) + 1) % 2, [ends[-1, 1] == np.inf, 0.0])
    bin_codes(describe(values), cuts, np.array([np.inf]), by_bin, np.empty(TILE), inside)
    rows = np.flatnonzero(inside.view(bool))
    rows = rows if block.weight is None else rows[block.weight[rows] > 0]
    repeats = block.weight_column()[rows, 0] if block.repeats else np.ones(len(rows))
    return [np.array([values[rows], repeats], np.float64) + 0.0]  # the sum turns −0 into 0
