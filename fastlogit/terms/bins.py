"""A column in bins: intervals of a number or groups of levels, and one for each special or missing value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms.bins import bin_codes, count_gaps
from fastlogit.kernels.terms.histograms import TILE
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import CodedTerm, Columns, Term

MOST_BINS = MOST_SPECIAL = 100  # together, their codes fit in a byte
_NAMED_LEVELS = 4  # in a label


class Bin(NamedTuple):
    counts: tuple[float, ...]  # the weight of each class at the fit; of two, the negative one first
    woe: float  # its log-odds less those of all the rows; 0 with three or more classes
    step: int  # bins share a step, and so a score, if one of them cannot have a finite score of its own


@dataclass(frozen=True)
class Binned(Term):
    """A number's `bins` are its intervals, then one for each special value, then one for NaN.

    Some may have had no rows. An interval includes its lower cut.
    """

    name: str
    column: str
    bins: tuple[Bin, ...]
    cuts: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    category: Category | None = None
    bin_of_level: tuple[int, ...] = ()  # in the order of the category's levels
    # If the column separates the classes, the bins that show it. A fit cannot use them, nor are they saved.
    separating: tuple[Bin, ...] = field(default=(), compare=False)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @cached_property
    def edges(self) -> list[tuple[float, float]]:
        """Of a number's intervals."""
        return list(pairwise([-math.inf, *self.cuts, math.inf]))

    @cached_property
    def levels(self) -> list[list[Any]]:
        """Those in each of a category's bins."""
        found: list[list[Any]] = [[] for _ in self.bins]
        for level, own in zip(self.category.levels if self.category else (), self.bin_of_level, strict=True):
            found[own].append(level)
        return found

    @cached_property
    def bin_labels(self) -> list[str]:
        if self.category is not None:
            return list(map(_group_label, self.levels))
        intervals = [f"{'[('[low == -math.inf]}{_plain(low)}, {_plain(high)})" for low, high in self.edges]
        return [*intervals, *map(_plain, self.special), MISSING]

    @cached_property
    def shown(self) -> list[int]:
        """The bins that users see: all the intervals, and the others that had rows."""
        intervals = 0 if self.category else len(self.edges)
        return [place for place, own in enumerate(self.bins) if place < intervals or any(own.counts)]

    @cached_property
    def missing_bin(self) -> int | None:
        if self.category is None:
            return len(self.bins) - 1
        place = self.category.place_of(MISSING)
        return None if place is None else self.bin_of_level[place]

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return np.array(self.cuts, np.float64), np.array(self.special, np.float64)

    @cached_property
    def _bin_by_place(self) -> Array:
        return np.array(self.bin_of_level, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the arrays, which may come back read-only, for which the kernel would compile again."""
        fields = self.name, self.column, self.bins, self.cuts, self.special, self.category, self.bin_of_level
        return type(self), fields

    def bins_of(self, columns: Columns, refuse_unseen: bool = False) -> tuple[Array, Array]:
        """A code for each row, and the table from codes to bins."""
        if self.category is not None:
            codes, places = self.category.codes(columns, refuse_unseen)
            return codes, self._bin_by_place[places]
        values = columns[self.column]
        codes = np.empty(len(values), np.uint8)
        bins = np.arange(len(self.cuts) + len(self.special) + 2)

        def fill(start: int, stop: int) -> None:
            own = values[start:stop]
            bin_codes(describe(own), *self._arrays, bins.astype(float), np.empty(TILE), codes[start:stop])

        threads.over_spans(fill, len(codes))
        return codes, bins

    @cached_property
    def new_gaps(self) -> list[int]:
        """A number's bins for special or missing values that had no rows."""
        return [] if self.category else sorted(set(range(len(self.bins))) - set(self.shown))

    def count_new_gaps(self, columns: Columns) -> dict[str, int]:
        """The rows in each of `new_gaps` that has any, by its label."""
        values = columns[self.column]

        def count(start: int, stop: int) -> int:
            own = values[start:stop]
            return count_gaps(describe(own), len(own), self._arrays[1])

        if not sum(threads.over_spans(count, len(values))):
            return {}
        codes = self.bins_of(columns)[0]
        counts = {self.bin_labels[place]: int(np.count_nonzero(codes == place)) for place in self.new_gaps}
        return {label: rows for label, rows in counts.items() if rows}

    def to_json(self) -> dict[str, Any]:
        entry = super().to_json() | {"column": self.column}
        if self.category is None:
            entry |= {"cuts": list(self.cuts), "special": list(self.special)}
        else:
            entry |= {"bin_of_level": list(self.bin_of_level)}
        return entry | {"bins": [own._asdict() | {"counts": list(own.counts)} for own in self.bins]}

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: Schema) -> Self:
        name, column = entry["name"], entry["column"]
        bins = tuple(
            Bin(_floats(own["counts"]), _floats([own["woe"]])[0], own["step"]) for own in entry["bins"]
        )
        if column in schema.categories:
            category = schema.categories[column]
            term = cls(name, column, bins, category=category, bin_of_level=tuple(entry["bin_of_level"]))
            sound = len(term.bin_of_level) == category.width and _are_places(term.bin_of_level, len(bins))
        else:
            cuts, special = _floats(entry["cuts"]), _floats(entry["special"])
            term = cls(name, column, bins, cuts, special)
            sound = (
                column in schema.numbers
                and len(bins) == len(cuts) + len(special) + 2
                and len(cuts) < MOST_BINS
                and len(set(special)) == len(special) <= MOST_SPECIAL
                and all(low < high for low, high in pairwise(cuts))
            )
        steps = [own.step for own in bins]
        sound = sound and _are_places(steps, len(set(steps))) and len({len(own.counts) for own in bins}) == 1
        if not sound or len(bins[0].counts) < 2 or min(min(own.counts) for own in bins) < 0:
            raise ValueError("wrong bins")
        return term


class Bins(Binned, CodedTerm):
    """A column for each step."""

    kind = "bins"

    @cached_property
    def labels(self) -> list[str]:
        joined: list[list[str]] = [[] for _ in {own.step for own in self.bins}]
        for place in self.shown:
            joined[self.bins[place].step].append(self.bin_labels[place])
        intervals = set() if self.category else set(self.bin_labels[: len(self.edges)])
        texts = map(" or ".join, joined)
        return [self.name + (text if text in intervals else f"[{text}]") for text in texts]

    def codes(self, columns: Columns, refuse_unseen: bool) -> tuple[Array, Array]:
        codes, bins = self.bins_of(columns, refuse_unseen)
        return codes, np.array([own.step for own in self.bins], np.int64)[bins]


def _plain(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(number).removesuffix(".0")


def _group_label(levels: Sequence[Any]) -> str:
    if len(levels) <= _NAMED_LEVELS + 1:
        return ", ".join(map(str, levels))
    return f"{', '.join(map(str, levels[:_NAMED_LEVELS]))} and {len(levels) - _NAMED_LEVELS:,} more"


def _floats(values: Any) -> tuple[float, ...]:
    if type(values) is not list or not all(type(v) in (int, float) and abs(v) < math.inf for v in values):
        raise ValueError("wrong bins")
    return tuple(map(float, values))


def _are_places(values: Sequence[Any], count: int) -> bool:
    """Whether they are just the numbers below `count`, each at least once."""
    return set(map(type, values)) == {int} and set(values) == set(range(count))
