"""Exact quantiles without a sort: a histogram is refined where each one falls."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.histogram import ColumnOfBlock, Grid, Tallied
from fastlogit.terms.term import Question

_NEW_CELLS = 4096  # at each read of the rows, shared among the quantiles
_LEAST_PARTS = 64


def quantiles(
    column_of_block: ColumnOfBlock, probabilities: Sequence[float] | Array
) -> Generator[Question, Any, Array]:
    """R's type 7, of the rows that have weight and are not NaN; NaN if there are none.

    Millions of rows take three or four reads. A summary has thousands of numbers, so long blocks pay.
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
        if not len(unsettled):
            below, above = histogram.ends[cells, is_last.astype(np.intp)]
            fraction = positions - ranks[0]
            with np.errstate(invalid="ignore"):  # at an infinite value
                return np.where(below == above, below, (1 - fraction) * below + fraction * above)
        # The cells between those that hold a quantile are only counted, so each run of them becomes one.
        parts = np.zeros(grid.size + 1, np.int64)
        parts[0] = parts[cells] = parts[cells + 1] = 1
        parts[unsettled] = max(_NEW_CELLS // len(unsettled), _LEAST_PARTS)
        grid = grid.refined(histogram, parts[:-1])
