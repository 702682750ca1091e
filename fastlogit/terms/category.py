"""A column of levels: a design column for each, with the rare ones pooled."""

import operator
from collections.abc import Container, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.matching import Spellings
from fastlogit.inputs.tally import Tally
from fastlogit.terms.term import CodedTerm, Columns, Learning, Question

if TYPE_CHECKING:
    from fastlogit.terms.schema import Schema

MAX_LEVELS = 100_000
POOLED = "(other)"
MISSING = "(missing)"


@dataclass(frozen=True)
class Category(CodedTerm):
    kind = "category"
    name: str
    levels: list[Any]  # baseline first
    pooled: Sequence[Any] = ()  # the rare levels behind POOLED

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels]

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def known_values(self) -> list[Any]:
        """Those that the fit saw."""
        return (
            [*(level for level in self.levels if level != POOLED), *self.pooled]
            if self.pooled
            else self.levels
        )

    @cached_property
    def _places(self) -> dict[Any, int]:
        places = dict(zip(self.levels, range(self.width), strict=True))
        places.update(dict.fromkeys(self.pooled, places.get(POOLED, 0)))
        return places

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.name, self._places)

    def place_of(self, value: Any) -> int | None:
        """A value's place among the levels, in whichever type it comes; None if it is unseen."""
        return self._places[value] if value in self._places else self._places.get(self._spellings.find(value))

    def check_known(self, values: list[Any], remedy: str) -> None:
        unseen = [value for value in values if self.place_of(value) is None]
        if unseen == [MISSING]:
            raise InputError(
                f"Column {self.name!r} has missing values, but had none in the rows of the fit, so the "
                f"model has no level for them. {remedy}"
            )
        if unseen := [value for value in unseen if value != MISSING]:
            raise InputError(
                f"Column {self.name!r} has {listing(unseen)}, which the model was not fitted on; "
                f"it knows {listing(self.levels)}. {remedy}"
            )

    def codes(self, columns: Columns, refuse_unseen: bool) -> tuple[Array, Array]:
        """Unless refused, an unseen level counts as the baseline."""
        coded = columns[self.name]
        if coded.levels == self.levels:
            return coded.codes, np.arange(self.width)
        places = list(map(self._places.get, coded.levels))
        if None in places:
            places = list(map(self.place_of, coded.levels))
            if refuse_unseen and None in places:
                remedy = f'Correct the data, or pass unseen="{"other" if self.pooled else "baseline"}".'
                self.check_known(coded.without_unused().levels, remedy)
            places = [place or 0 for place in places]
        return coded.codes, np.array(places, np.int64)

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: "Schema") -> "Category":
        return schema.categories[entry["name"]]


@dataclass(frozen=True)
class CategoryRequest:
    name: str
    tally: Tally
    order: Sequence[Any] | None
    min_count: int
    weight_kind: str | None
    baseline: Any = None
    classes_in_pool: int = 2  # that a rare pool needs for a finite estimate; none under a penalty

    @property
    def uses_outcome(self) -> bool:
        return self.min_count > 1 and self.classes_in_pool > 0

    def learn(self) -> Learning:
        levels = self._ordered_levels() + [MISSING] * (self.tally.weights.get(MISSING, 0) > 0)
        rare = (yield from self._levels_to_pool(levels)) if self.min_count > 1 else []
        if rare:
            gone = {*rare, POOLED}
            levels = [level for level in levels if level not in gone] + [POOLED]
        if self.baseline is not None:
            levels.sort(key=partial(operator.ne, self._baseline_among(levels, rare)))
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"Column {self.name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
                f"Leave it out with exclude={[self.name]!r}, or pool its rare levels with min_count=."
            )
        if len(set(map(type, levels))) > 1 and len(set(map(str, levels))) < len(levels):
            raise InputError(
                f"Column {self.name!r} has the same level as text and as a number. Give it one type."
            )
        return Category(self.name, levels, rare)

    def _baseline_among(self, levels: list[Any], rare: list[Any]) -> Any:
        found = self.baseline if self.baseline in levels else Spellings(self.name, levels).find(self.baseline)
        if found is None:
            raise InputError(
                f"The baseline {self.baseline!r} is not a level of column {self.name!r}, which has "
                f"{listing(levels)}{' after pooling' * bool(rare)}. Choose one of those."
            )
        return found

    def _ordered_levels(self) -> list[Any]:
        """Baseline first. Levels without rows are left out, and so is that of the missing values."""
        name, order, levels = self.name, self.order, self.tally.present(without=[MISSING])
        if order is None:
            return levels
        places = {level: place for place, level in enumerate(order)}
        if len(places) < len(order):
            raise InputError(f"The levels given for column {name!r} repeat one: {listing(order)}.")
        spellings = Spellings(name, order)
        listed = {level: level if level in places else spellings.find(level) for level in levels}
        if unlisted := [level for level in levels if listed[level] is None]:
            raise InputError(
                f"Column {name!r} has {listing(unlisted)}, not among its levels {listing(order)}."
            )
        return sorted(levels, key=lambda level: places[listed[level]])

    def _levels_to_pool(self, levels: list[Any]) -> Generator[Question, Any, list[Any]]:
        weights, rows = self.tally.weights, self.tally.rows
        rare = yield from self._rare_levels(levels, weights if self.weight_kind == "counts" else rows)
        if self.weight_kind == "unknown" and set(rare) != set(
            (yield from self._rare_levels(levels, weights))
        ):
            raise InputError(
                f"Which levels of column {self.name!r} are rarer than min_count depends on what the "
                'weights are. Pass weight_kind="counts" if a weight of w stands for w rows, '
                'or weight_kind="sampling" if not.'
            )
        return rare

    def _rare_levels(
        self, levels: list[Any], amounts: Mapping[Any, float]
    ) -> Generator[Question, Any, list[Any]]:
        """A pool that is itself rare and lacks a class would separate the data, so it grows."""
        rare = [level for level in levels if amounts[level] < self.min_count]
        pool = sum(amounts[level] for level in rare)
        if self.uses_outcome and 0 < len(rare) < len(levels) and pool < self.min_count:
            classes = yield Question(partial(_classes_among, self.name, set(rare)), operator.or_)
            if len(classes) < self.classes_in_pool:
                # The last of the smallest, so that the baseline stays if it can.
                common = (level for level in levels[::-1] if amounts[level] >= self.min_count)
                rare.append(min(common, key=amounts.__getitem__))
        return rare


def with_missing_levels(features: Features, gapped: Container[str]) -> Features:
    """In those categories, the missing values become a level."""
    renamed = {
        name: column.renamed([MISSING if level is None else level for level in column.levels], name)
        for name, column in (features.columns or {}).items()
        if isinstance(column, Coded) and name in gapped and None in column.levels
    }
    return features._replace(columns={**features.by_name(), **renamed}) if renamed else features


def _classes_among(name: str, levels: set[Any], block: Block) -> set[float]:
    if not len(block.y):  # its columns may be of any type
        return set()
    column = block.column(name)
    y = block.y[
        column.rows_with([level in levels for level in column.levels]) & (block.weight_column()[:, 0] > 0)
    ]
    return {*np.floor(y).tolist(), *np.ceil(y).tolist()}  # a proportion has both
