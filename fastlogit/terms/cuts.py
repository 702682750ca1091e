"""Where to cut a row of cells: the most likely bins of each number, and the number that earns its place."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.terms import cuts as kernels

CANDIDATES = 256  # runs of cells, between which the cuts may fall
FALSE_CUT_RATE = 0.03  # of one cut in noise; with the chance of several at once, it stays well under a tenth
_DIGITS = 9  # of a share: the order of a sum of weights must not decide anything
# Bins that lack a class show separation if they gain this many times as much, and this much more deviance.
_SEPARATED_RATIO, _SEPARATED_MARGIN = 2, 20


class Limits(NamedTuple):
    max_bins: int
    least_weight: float
    monotone: str | None = None
    every_class: bool = True  # a bin that lacks a class would have an infinite coefficient


class Cells(NamedTuple):
    """The weight of each class, a row for each cell; and for sampling weights, the sum of their squares."""

    weights: Array
    squares: Array | None = None

    def take(self, rows: Array) -> "Cells":
        return Cells(self.weights[rows], None if self.squares is None else self.squares[rows])

    def grouped(self, groups: Array, count: int) -> "Cells":
        """Added up by the number of each cell's group."""

        def total(values: Array) -> Array:
            return np.column_stack([np.bincount(groups, column, count) for column in values.T])

        return Cells(total(self.weights), None if self.squares is None else total(self.squares))

    def row_weight(self) -> float:
        """The weight that carries one row's worth of evidence: Rao and Scott's design effect.

        It is that of the class and the cell, or all the cells, where it is largest, so that it holds for
        weights that depend on y or on the column.
        """
        if self.squares is None:
            return 1.0
        shares = self.weights.sum(axis=0) / self.weights.sum()

        def squared_residuals(values: Array) -> Array:
            values = np.vstack([values, values.sum(axis=0)])
            return values * (1 - shares) ** 2 + (values.sum(axis=1, keepdims=True) - values) * shares**2

        nominal = squared_residuals(self.weights)
        return float(np.max(squared_residuals(self.squares) / np.where(nominal > 0, nominal, np.inf)))


class Choice(NamedTuple):
    groups: Array  # the bin of each cell
    worth: float = 0.0  # the deviance that its cuts gain, less their price
    lacking: bool = False  # whether any bin was, or would have been, ruled out for lacking a class

    def is_dwarfed_by(self, other: "Choice") -> bool:
        return other.worth > _SEPARATED_RATIO * self.worth + _SEPARATED_MARGIN


class Search:
    """The most likely bins of cells in a given order."""

    def __init__(self, weights: Array, limits: Limits) -> None:
        self._cells, self._limits = len(weights), limits
        self._boundaries = _candidates(weights.sum(axis=1))
        self._totals = np.vstack([np.zeros(weights.shape[1]), weights.cumsum(axis=0)])[self._boundaries]
        self._scores = np.empty((len(self._boundaries),) * 2)
        least = limits.least_weight * (1 - 10.0**-_DIGITS)
        self.lacking = kernels.score_bins(self._totals.T.copy(), least, limits.every_class, self._scores)

    def possible_cuts(self) -> Array:
        """The share of the weight before each place that leaves enough on both sides."""
        before = self._totals.sum(axis=1)
        lighter = np.minimum(before, before[-1] - before)
        return (
            before[(lighter > 0) & (lighter >= self._limits.least_weight * (1 - 10.0**-_DIGITS))] / before[-1]
        )

    def partitions(self, monotone: str | None = None) -> Iterator[tuple[Array, float]]:
        """The best of two bins, of three and so on: each cell's bin, and the deviance gained over one bin."""
        size = len(self._boundaries)
        most = min(self._limits.max_bins, size - 1, len(self.possible_cuts()) + 1)
        best, paths = np.empty(most), np.zeros((most, most + 1), np.int64)
        if monotone is None:
            kernels.best_paths(self._scores, np.empty((most, size)), best, paths)
        else:
            best, paths = self._monotone(most, monotone)
        for cuts in np.flatnonzero(best[1:] > -np.inf) + 1:
            lengths = np.diff(self._boundaries[paths[cuts, : cuts + 2]])
            yield np.repeat(np.arange(cuts + 1), lengths), 2 * float(best[cuts] - self._scores[0, -1])

    def _monotone(self, most: int, monotone: str) -> tuple[Array, Array]:
        size, events, weights = len(self._boundaries), self._totals[:, 1], self._totals.sum(axis=1)
        spans = weights[:, None] - weights
        spans[spans == 0] = 1.0
        rising = ((events[:, None] - events) / spans).argsort(axis=1)
        orders = {"up": [rising], "down": [rising[:, ::-1]], "auto": [rising, rising[:, ::-1]]}
        table = np.empty((size * (size - 1) // 2, most))
        found = []
        for order in orders[monotone]:
            best, paths = np.empty(most), np.zeros((most, most + 1), np.int64)
            kernels.best_monotone_paths(self._scores, order.copy(), table, np.empty(most), best, paths)
            found.append((best, paths))
        (best, paths), (other_best, other_paths) = found[0], found[-1]
        return np.maximum(best, other_best), np.where((best >= other_best)[:, None], paths, other_paths)


def cut_in_order(cells: Cells, limits: Limits) -> Choice:
    """The bins of a number, whose cells are in order of their values."""
    search = Search(cells.weights, limits)
    price = _price_of_cut(search.possible_cuts(), cells.weights.shape[1] - 1)

    def best(monotone: str | None) -> Choice:
        choice = Choice(np.zeros(len(cells.weights), np.int64), lacking=search.lacking)
        for groups, gain in search.partitions(monotone):
            choice = better_of(choice, cells, groups, gain, price * groups[-1])
        return choice

    free = best(None)  # a tenth of the work, and often monotone as it is
    if limits.monotone is None:
        return free
    bins = cells.grouped(free.groups, free.groups[-1] + 1).weights
    rises = np.diff(bins[:, 1] / bins.sum(axis=1)) > 0
    is_up, is_down = rises.all() and limits.monotone != "down", not rises.any() and limits.monotone != "up"
    return free if is_up or is_down else best(limits.monotone)


def better_of(choice: Choice, cells: Cells, groups: Array, gain: float, price: float) -> Choice:
    row_weight = 1.0 if cells.squares is None else cells.grouped(groups, groups.max() + 1).row_weight()
    worth = gain / row_weight - price
    return choice._replace(groups=groups, worth=worth) if worth > choice.worth * (1 + 1e-12) else choice


def chi_square_above(chance: float, df: int) -> float:
    """The value that χ² exceeds with this chance, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * df)
    return df * (1 - variance - NormalDist().inv_cdf(chance) * math.sqrt(variance)) ** 3


def _price_of_cut(shares: Array, df: int) -> float:
    """The deviance that the best of these cuts seldom gains in noise.

    Cuts that lie close together are nearly one test. Miller and Siegmund's tail of a maximally selected χ²
    says how many they count for, and Bonferroni's bound serves where that is more than there are.
    """
    price = chi_square_above(FALSE_CUT_RATE, df)
    if len(shares) > 1:
        low, high = np.clip(shares[[0, -1]], 1e-12, 1 - 1e-12)
        log_odds_range = math.log(high * (1 - low) / (low * (1 - high)))
        for _ in range(3):
            tests = min(len(shares), 2 + (price - df) * log_odds_range / 2)
            price = chi_square_above(FALSE_CUT_RATE / tests, df)
    return price


def _candidates(weights: Array) -> Array:
    """The boundaries, with both ends, of runs of about equal weight. A heavy cell is a run by itself."""
    if len(weights) <= CANDIDATES:
        return np.arange(len(weights) + 1)
    shares = np.round(weights / weights.sum(), _DIGITS)
    capped = np.minimum(shares, 1 / CANDIDATES).cumsum()
    runs = np.floor(np.round(capped * (CANDIDATES / capped[-1]), _DIGITS))
    heavy = np.flatnonzero(shares >= 1 / CANDIDATES)
    return np.unique(np.concatenate([[0, len(weights)], np.flatnonzero(np.diff(runs)) + 2, heavy, heavy + 1]))
