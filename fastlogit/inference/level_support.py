"""The sums of `support` for the levels of a large category, without a number for each level and unit.

A level's estimate is the mean of its own rows, less parts that all levels share: the baseline's mean, and an
adjustment for each other column. The own part is followed unit by unit. Each shared part is measured once,
like a term, and counts for a level by its share in that level's variance.
"""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.levels import split, sums_by_cell
from fastlogit.design.source import Source
from fastlogit.inference import units
from fastlogit.inference.units import LINEAR, SQUARED
from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import times_transposed

_CELLS_AT_ONCE = 1 << 16
_GRID = 256  # the baseline's share is rounded to so many steps, so that levels can use the same sums


def from_shared_parts(shares: Array, sums: Array) -> Array:
    """`shares` has a row for each level and a column for each part. The parts count as on the same units."""
    mixed = times_transposed(sums, shares)
    mixed[SQUARED] *= shares.sum(axis=1)
    return mixed


def from_own_rows(source: Source, levels: range, root: Array, own_share: Array) -> Array:
    """The last row of `root` is one over the root of each level's weight."""
    cost = 4 * source.shape.row_cost(len(root))
    sums = source.total(partial(_row_sums, levels, root), cost=cost, result_size=6 * len(levels))
    sums[LINEAR] *= own_share
    sums[SQUARED] *= own_share**2
    return sums


def _row_sums(levels: range, root: Array, block: Block) -> Array:
    (numbers, _), weight = split(block.design, levels), units.row_weights(block)
    share = weight * root[-1, levels.start + numbers] ** 2
    return _by_level(numbers, units.addends(share, weight * share, units.row_leverage(root, block)), levels)


def _by_level(numbers: Array, values: list[Array], levels: range) -> Array:
    return np.array([np.bincount(numbers, value, len(levels)) for value in values], float)


class Cells:
    """The weights of the rows that share a level and a cluster."""

    def __init__(self, source: Source, levels: range, clusters: int, scale: Array) -> None:
        """`scale` is one over the root of each level's weight, and zero for a baseline or an aliased one."""
        both: Any = sums_by_cell(source, levels, clusters, units.weight_and_square)
        weights, squares = both[: len(levels)], both[len(levels) :]
        cells = weights.tocoo()
        self._levels, self._level, self._cluster = levels, cells.row, cells.col
        # For a part of unit variance: each cell's share, its variance and its rows' summed influence.
        own = scale[cells.row]
        self._own = np.array([own**2 * cells.data, own**2 * squares[cells.row, cells.col], own * cells.data])
        weight, square = (scale == 0) @ weights, (scale == 0) @ squares
        total = max(weight.sum(), 1e-300)
        self._baseline = np.array([weight / total, square / total, weight / np.sqrt(total)])
        self.squared_totals = np.bincount(cells.col, self._own[2] ** 2, clusters)

    def sums(self, own_share: Array, baseline_share: Array, weight: Array, mean_leverage: Array) -> Array:
        """Of the own part and the baseline's together: where a cluster has both, their pulls cancel."""

        def addends(
            cluster: Array, baseline: Any, share: Any = 0.0, own: Any = (0.0, 0.0, 0.0)
        ) -> list[Array]:
            base = self._baseline[:, cluster]
            return units.cluster_addends(
                share * own[0] + baseline * base[0],
                share * own[1] + baseline * base[1],
                (np.sqrt(share) * own[2] - np.sqrt(baseline) * base[2]) ** 2,
                weight[cluster],
                mean_leverage[cluster],
            )

        grid, step = np.unique(np.round(baseline_share * _GRID) / _GRID, return_inverse=True)
        has_baseline = np.flatnonzero(self._baseline[0])
        sums = np.array([units.summed(addends(has_baseline, share)) for share in grid])[step].T
        for start in range(0, len(self._level), _CELLS_AT_ONCE):
            some = slice(start, start + _CELLS_AT_ONCE)
            level, cluster = self._level[some], self._cluster[some]
            both = addends(cluster, grid[step[level]], own_share[level], self._own[:, some])
            sums += _by_level(level, both, self._levels)
            # These clusters were counted above, with the baseline alone.
            met = self._baseline[0, cluster] > 0
            sums -= _by_level(level[met], addends(cluster[met], grid[step[level[met]]]), self._levels)
        return np.maximum(sums, 0)
