"""How input columns become terms. A model keeps this, to read new rows as it read the old."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.design import Design, design_of
from fastlogit.data.features import Features, as_frame, read_features
from fastlogit.data.levels import Coded
from fastlogit.errors import InputError, listing

POOLED = "(other)"


@dataclass(frozen=True)
class Encoding:
    """Coefficients are numbered: the intercept, every level of each category, then the numeric columns.

    A baseline level has a number too, and its coefficient stays zero.
    """

    width: int
    names: list[str] | None  # None for the columns of an array, which go by position
    centre: Array  # subtracted from the numeric columns; empty for sparse ones
    intercept: bool = True
    levels: Mapping[str, list[Any]] = field(default_factory=dict)  # each category's, baseline first
    pooled: Mapping[str, list[Any]] = field(default_factory=dict)  # the rare levels behind POOLED

    @cached_property
    def features(self) -> list[str]:
        return [f"x{j}" for j in range(self.width)] if self.names is None else self.names

    @cached_property
    def categories(self) -> dict[str, range]:
        """Each category's coefficient numbers."""
        numbers, start = {}, 1
        for name, levels in self.levels.items():
            numbers[name] = range(start, start + len(levels))
            start += len(levels)
        return numbers

    @cached_property
    def size(self) -> int:
        return 1 + self.width + sum(len(levels) - 1 for levels in self.levels.values())

    @cached_property
    def places(self) -> dict[str, range]:
        """The coefficient numbers of each feature's terms."""
        numeric = iter(range(self.size - self.width + len(self.levels), self.size))
        places = {}
        for name in self.features:
            if name in self.levels:
                # As in R, the first category takes a missing intercept's place, and so has no baseline.
                places[name] = self.categories[name][self.intercept or self.categories[name].start > 1 :]
            else:
                places[name] = range(number := next(numeric), number + 1)
        return places

    @cached_property
    def term_places(self) -> Array:
        """The coefficient number of each term, the intercept's first."""
        if not self.levels:
            return np.arange(not self.intercept, self.size)
        return np.array(
            [0] * self.intercept + [number for place in self.places.values() for number in place], np.int64
        )

    @cached_property
    def labels(self) -> list[str]:
        """The name of each coefficient number."""
        levels = [f"{name}[{level}]" for name, levels in self.levels.items() for level in levels]
        return ["intercept", *levels, *(name for name in self.features if name not in self.levels)]

    @cached_property
    def full_centre(self) -> Array:
        """The centre for each coefficient number."""
        return np.concatenate([np.zeros(self.size - len(self.centre)), self.centre])

    @cached_property
    def _numbers(self) -> dict[str, dict[Any, int]]:
        numbers = {
            name: dict(zip(self.levels[name], places, strict=True))
            for name, places in self.categories.items()
        }
        for name, rare in self.pooled.items():
            numbers[name] |= dict.fromkeys(rare, numbers[name][POOLED])
        return numbers

    def read(self, X: Any) -> Features:
        """New rows: a frame by its column names, an array by position."""
        frame = as_frame(X)
        if frame is not None and (self.names is not None or set(self.features) <= set(frame.names)):
            return read_features(frame, self.features, self.levels, detect=False)
        by_number = self.names is not None and all(
            name[:1] == "x" and name[1:].isdecimal() for name in self.names
        )
        if frame is None and by_number:
            return read_features(X, self.names, self.levels, detect=False)
        if self.levels:
            raise InputError(
                f"This model has categories, so X must be a frame with {listing(self.features)}."
            )
        features = read_features(frame or X, detect=False)
        if features.width != self.width:
            if features.matrix is not None and np.ndim(X) == 1 and features.rows == self.width:
                return Features(1, features.matrix.T)
            raise InputError(
                f"X has {features.width:,} columns, but the model was fitted on {self.width:,}: {listing(self.features)}."
            )
        return features

    def design(self, features: Features, refuse_unseen: bool = False) -> Design:
        """Unless refused, an unseen level counts as the baseline."""
        if features.sparse is not None:
            return design_of(features.rows, self.centre[:0], sparse=features.sparse)
        centre = self.centre if len(self.centre) else np.zeros(self.width - len(self.levels))
        if features.columns is None:
            return design_of(features.rows, centre, features.matrix)
        numbers, categories = [], []
        for name, column in zip(self.features, features.columns.values(), strict=True):
            if name in self.levels:
                assert isinstance(column, Coded)
                categories.append((column.codes, self._lookup(name, column, refuse_unseen)))
            else:
                assert not isinstance(column, Coded)
                numbers.append(column)
        return design_of(features.rows, centre, None, numbers, categories, self.size - len(centre) - 1)

    def _lookup(self, name: str, coded: Coded, refuse_unseen: bool) -> Array:
        known = self._numbers[name]
        if refuse_unseen and not known.keys() >= set(coded.levels):
            unseen = [level for level in coded.without_unused().levels if level not in known]
            if unseen:
                raise InputError(
                    f"Column {name!r} has {listing(unseen)}, which the model was not fitted on; it knows "
                    f'{listing(self.levels[name])}. Correct the data, or pass unseen="baseline".'
                )
        return np.array([known.get(level, self.categories[name].start) for level in coded.levels], np.int64)
