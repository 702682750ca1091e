"""Learning a column's bins from the rows."""

import math
import operator
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count, as_number, choice
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms.histograms import sum_by_code
from fastlogit.terms.bins import MOST_BINS, MOST_SPECIAL, Bin, Binned, Bins
from fastlogit.terms.bins_evidence import loses_separated_bin, weigh_bins
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.cuts import CANDIDATES, Cells, Choice, Limits, cut_in_order
from fastlogit.terms.cuts_of_levels import group_levels
from fastlogit.terms.histogram import Grid, Histogram, Tallied, new_tile
from fastlogit.terms.term import Question
from fastlogit.terms.woe import Woe

_FINE_CELLS = 8 * CANDIDATES
_LEAST_PARTS = 8  # of a cell that hides values which could each be a candidate
BY_KIND: Any = object()  # monotone for a weight of evidence, and free otherwise


@dataclass(frozen=True)
class BinsRequest:
    column: str
    category: Category | None
    as_woe: bool
    special: Sequence[Any] = ()
    max_bins: int = 10  # without those of special and missing values
    min_share: float = 0.02  # of the weight of all the rows
    monotone: str | None = BY_KIND
    cuts: Any = None  # numbers; for a category, lists of levels
    classes: int = 2
    weight_kind: str | None = None
    title: str = ""  # the term's name, if not the plain one
    uses_outcome = True

    def __post_init__(self) -> None:
        if as_count(self.max_bins, "max_bins") > MOST_BINS:
            raise InputError(f"max_bins must be at most {MOST_BINS}, not {self.max_bins}.")
        as_number(self.min_share, "min_share", 0, 0.5)
        if len(self.special) > MOST_SPECIAL:
            raise InputError(f"{self.name} can take at most {MOST_SPECIAL} special values. Pass fewer.")
        if self.monotone is not BY_KIND and choice(self.monotone, "monotone", (None, "auto", "up", "down")):
            if self.classes > 2:
                raise InputError("monotone needs two classes, and y has more. Leave it out.")
            if self.category is not None and self.monotone != "auto":
                raise InputError(
                    f"Column {self.column!r} is a category, whose levels are grouped by their rates. "
                    f"Leave out monotone={self.monotone!r}, or give the column as numbers."
                )
        if self.cuts is None and self.weight_kind == "unknown":
            raise InputError(
                f"How many bins of column {self.column!r} the rows can support depends on what the weights "
                'are. Pass weight_kind="counts" if a weight of w stands for w rows, '
                'or weight_kind="sampling" if not.'
            )

    @property
    def name(self) -> str:
        return self.title or f"{'woe' if self.as_woe else 'bins'}({self.column})"

    @property
    def _tallied(self) -> Tallied:
        return Tallied(self.classes, self.weight_kind == "sampling")

    def learn(self) -> Generator[Question, Any, Binned]:
        term = yield from self._of_number() if self.category is None else self._of_category(self.category)
        if term.separating or loses_separated_bin(term.bins):
            warn(
                f"Column {self.column!r} separates the classes: many of its rows lie where a class never "
                "occurs, so it may leak the outcome. A fit's bins must hold every class, and miss most of "
                "that. To use it in full, leave it unbinned and pass alpha= or firth=True."
            )
        return term

    def _cells(self, sums: Array) -> Cells:
        weights, squares = sums[:, : self.classes], sums[:, self.classes :]
        return Cells(weights, squares if self._tallied.squares else None)

    def _choose(
        self, search: Callable[[Cells, Limits], Choice], sums: Array, apart: Array
    ) -> tuple[Array, tuple[Bin, ...]]:
        """The bin of each row of `sums`, and `Binned.separating`. Each row of `apart` is a bin already."""
        if len(sums) < 2:
            return np.zeros(len(sums), np.int64), ()
        cells = self._cells(sums)
        monotone = ("auto" if self.as_woe else None) if self.monotone is BY_KIND else self.monotone
        total = cells.weights.sum() + self._cells(apart).weights.sum()
        limits = Limits(self.max_bins, self.min_share * total, monotone)
        found = search(cells, limits)
        if found.lacking and found.is_dwarfed_by(free := search(cells, limits._replace(every_class=False))):
            return found.groups, weigh_bins(self._gathered(sums, free.groups, apart), 0, as_woe=False)
        return found.groups, ()

    def _gathered(self, sums: Array, groups: Array, apart: Array) -> Cells:
        groups = np.append(groups, groups.max(initial=0) + 1 + np.arange(len(apart)))
        return self._cells(np.vstack([sums, apart])).grouped(groups, groups.max() + 1)

    def _of_number(self) -> Generator[Question, Any, Binned]:
        term = (Woe if self.as_woe else Bins)(self.name, self.column, (), special=tuple(self.special))
        if self.cuts is not None:
            term = replace(term, cuts=_as_cuts(self.cuts, self.name))
            cells = self._cells((yield Question(partial(_sums_by_bin, term, self._tallied), operator.iadd)))
        else:
            histogram = yield from self._fine_histogram()
            sums, ends = histogram.sums[histogram.filled], histogram.ends[histogram.filled]
            groups, separating = self._choose(cut_in_order, sums, histogram.apart)
            cuts = tuple(_cut_between(ends[i, 1], ends[i + 1, 0]) for i in np.flatnonzero(np.diff(groups)))
            term = replace(term, cuts=cuts, separating=separating)
            cells = self._gathered(sums, groups, histogram.apart)
        return replace(term, bins=weigh_bins(cells, len(term.edges), self.as_woe))

    def _fine_histogram(self) -> Generator[Question, Any, Histogram]:
        """Its cells are lighter than a candidate, or hold one value; all do, if there are few values."""
        grid, values = Grid(), operator.methodcaller("column", self.column)
        while True:
            histogram: Histogram = yield grid.question(values, self._tallied, self.special)
            weights, mixed = self._cells(histogram.sums).weights.sum(axis=1), histogram.mixed
            if not mixed.any():
                return histogram
            shares = np.round(weights / weights.sum(), 9)
            is_few = np.count_nonzero(histogram.filled) <= CANDIDATES
            if not is_few and shares[mixed].max() <= 1 / CANDIDATES:
                return histogram
            parts = np.maximum(np.ceil(shares * _FINE_CELLS), _LEAST_PARTS if is_few else 1)
            grid = grid.refined(histogram, np.where(mixed, parts, histogram.filled).astype(np.int64))

    def _of_category(self, category: Category) -> Generator[Question, Any, Binned]:
        """Its bins are the groups, then the special and missing levels, then one for levels without rows."""
        sums = yield Question(partial(_sums_by_level, category, self._tallied), operator.iadd)
        places = (category.place_of(value) for value in (*self.special, MISSING))
        apart = list({place: None for place in places if place is not None})
        groups, separating = np.full(category.width, -1), tuple[Bin, ...]()
        if self.cuts is not None:
            groups = _as_groups(self.cuts, category, apart, self.name)
        else:
            regular = np.setdiff1d(np.flatnonzero(sums.any(axis=1)), apart)
            groups[regular], separating = self._choose(group_levels, sums[regular], sums[apart])
        for place in apart:
            groups[place] = groups.max() + 1 if groups[place] < 0 else groups[place]
        groups = np.unique(np.where(groups < 0, groups.max() + 1, groups), return_inverse=True)[1]
        bins = weigh_bins(self._cells(sums).grouped(groups, int(groups.max()) + 1), 0, self.as_woe)
        kind, bin_of_level = Woe if self.as_woe else Bins, tuple(groups.tolist())
        return kind(self.name, self.column, bins, (), (), category, bin_of_level, separating)


def _sums_by_level(category: Category, tallied: Tallied, block: Block) -> Array:
    read = partial(category.codes, refuse_unseen=False)
    return _sums(category.name, read, category.width, tallied, block)


def _sums_by_bin(term: Binned, tallied: Tallied, block: Block) -> Array:
    return _sums(term.column, term.bins_of, len(term.bin_labels), tallied, block)


def _sums(column: str, read: Callable[[Any], Any], size: int, tallied: Tallied, block: Block) -> Array:
    """`read` gives the rows' codes, and the table from them to the places that are summed."""
    sums = np.zeros((size, tallied.width))
    if len(block.y):  # an empty part's columns may be of any type
        codes, places = read({column: block.column(column)})
        ends, by_code = np.zeros((len(places), 2)), np.zeros((len(places), tallied.width))
        sum_by_code(describe(codes), len(codes), tallied.outcomes(block), new_tile(), ends, by_code)
        np.add.at(sums, places, by_code)
    return sums


def _cut_between(low: float, high: float) -> float:
    """A number of few digits, above `low` and not above `high`.

    Unless both are whole it keeps clear of them, so that they stay on their sides as float32 or as text.
    """
    low, high = float(low), float(high)
    middle, leeway = low / 2 + high / 2, high / 4 - low / 4
    if not math.isfinite(middle):
        return high if math.isfinite(high) else math.nextafter(low, math.inf)
    if not low < middle < high or (high - low == 1 and high.is_integer()):
        return high
    if abs(middle) <= leeway:
        return 0.0
    rounded = (float(f"{middle:.{digits}e}") for digits in count())
    return next(cut for cut in rounded if abs(cut - middle) <= leeway and low < cut <= high)


def _as_cuts(given: Any, name: str) -> tuple[float, ...]:
    cuts = [as_number(cut, "A cut") for cut in (given if isinstance(given, tuple | list) else [given])]
    if len(cuts) >= MOST_BINS or not all(low < high for low, high in pairwise([-math.inf, *cuts, math.inf])):
        raise InputError(
            f"The cuts of {name} must be under {MOST_BINS} finite numbers that rise: {listing(cuts)}."
        )
    return tuple(cuts)


def _as_groups(given: Any, category: Category, apart: list[int], name: str) -> Array:
    """The user's group of each level. Special and missing ones that are not listed get -1."""
    if not isinstance(given, tuple | list) or not all(isinstance(group, tuple | list) for group in given):
        raise InputError(
            f"Column {category.name!r} is a category, so its cuts are lists of levels, such as "
            f"cuts={[category.levels[:1], category.levels[1:3]]!r}."
        )
    groups = np.full(category.width, -1)
    for number, group in enumerate(given):
        # A level that these rows lack may be listed: the same groups then serve any sample.
        for place in {found for found in map(category.place_of, group) if found is not None}:
            if groups[place] >= 0:
                raise InputError(f"{name} has the level {category.levels[place]!r} in two groups. Keep one.")
            groups[place] = number
    if left := [category.levels[place] for place in np.setdiff1d(np.flatnonzero(groups < 0), apart)]:
        raise InputError(f"The cuts of {name} leave out {listing(left)}. Put every level in a group.")
    return groups
