"""How input columns become terms. A model keeps this, to read new rows as it read the old."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.design.design import Design, design_of, part_of
from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, as_numbers, comes_from
from fastlogit.inputs.chunks import LEAST_CHUNK_ROWS, common_spans
from fastlogit.inputs.features import ColumnRules, Features, as_frame, read_features
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.marks import without_marks
from fastlogit.inputs.matching import Spellings
from fastlogit.kernels.runtime import threads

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
    array_width: int | None = None  # of the array that the named columns were picked from
    na: tuple[str, ...] = ()  # the texts that mean "missing"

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

    @cached_property
    def _spellings(self) -> dict[str, Spellings]:
        return {name: Spellings(name, known) for name, known in self._numbers.items()}

    @cached_property
    def column_rules(self) -> ColumnRules:
        return ColumnRules(self.levels, set(self.names or ()) - set(self.levels), self.na or None)

    def number_of(self, name: str, value: Any) -> int | None:
        """The coefficient number of a category's value, in whichever type it comes; None if it is unseen."""
        known = self._numbers[name]
        return known[value] if value in known else known.get(self._spellings[name].find(value))

    def read(self, X: Any) -> Features:
        """New rows: a frame by its column names, an array by position."""
        if type(X) is np.ndarray and self.names is None and X.shape[1:] == (self.width,):
            matrix = as_numbers(X, "X")
            return Features(len(X), without_marks(matrix, self.na) if self.na else matrix)
        if comes_from(X, "pandas") and hasattr(X, "iloc") and X.ndim == 1 and self._is_row(X):
            X = X.to_dict()
        frame = as_frame(X)
        if frame is not None and (self.names is not None or set(self.features) <= set(frame.names)):
            return read_features(frame, self.features, self.column_rules)
        if frame is None and self.array_width is not None:
            one_row = np.ndim(X) == 1 and len(X) == self.array_width
            features = read_features([X] if one_row else X, self.names, self.column_rules)
            if features.array_width != self.array_width:
                raise InputError(
                    f"X has {features.array_width:,} columns, but the model's {listing(self.features)} "
                    f"were picked from {self.array_width:,}. Pass the same columns as to fit."
                )
            return features
        if self.levels:
            raise InputError(
                f"This model has categories, so X must be a frame with {listing(self.features)}."
            )
        features = read_features(frame or X, None, ColumnRules(na=self.na or None))
        if features.width != self.width:
            if features.matrix is not None and np.ndim(X) == 1 and features.rows == self.width:
                return Features(1, features.matrix.T)
            raise InputError(
                f"X has {features.width:,} columns, but the model was fitted on {self.width:,}: "
                f"{listing(self.features)}."
            )
        return features

    def _is_row(self, series: Any) -> bool:
        """Whether a pandas Series is a row of a frame, whose index holds the column names."""
        if self.names is None or self.width > 1:
            return self.names is not None
        return series.name != self.names[0] and series.index.is_unique and self.names[0] in series.index

    def design(self, features: Features, refuse_unseen: bool = False) -> Design:
        """Unless refused, an unseen level counts as the baseline."""
        if features.sparse is not None and not self.centre.any():
            return design_of(features.rows, np.zeros(0), sparse=features.sparse)
        if features.columns is not None:
            return self.designs(features, [slice(0, features.rows)], refuse_unseen)[0]
        # Only dense columns can be centred.
        matrix = features.matrix if features.sparse is None else features.sparse.to_scipy().toarray()
        return design_of(features.rows, self._numeric_centre, matrix)

    @property
    def _numeric_centre(self) -> Array:
        """A copy: an unpickled centre may be read-only, for which the kernels would compile again."""
        return self.centre.copy() if len(self.centre) else np.zeros(self.width - len(self.levels))

    def designs(self, features: Features, spans: list[slice], refuse_unseen: bool = False) -> list[Design]:
        """The design of each run of a frame's rows."""
        numbers, categories, centre = [], [], self._numeric_centre
        for name, column in zip(self.features, features.by_name().values(), strict=True):
            if name in self.levels:
                categories.append((column.codes, self._lookup(name, column, refuse_unseen)))
            else:
                numbers.append(column)
        return [
            design_of(
                span.stop - span.start,
                centre,
                numbers=[column[span] for column in numbers],
                categories=[(codes[span], table) for codes, table in categories],
                levels=self.size - len(centre) - 1,
            )
            for span in spans
        ]

    def chunk_spans(self, features: Features) -> list[slice]:
        """Runs of rows that can be read in place; none if the frame is to be read as one."""
        if features.columns is None:
            return []
        # Each run has a Hessian or a table of levels of its own, which its rows must outweigh.
        return common_spans(features.columns.values(), max(LEAST_CHUNK_ROWS, min(self.size, 4096) ** 2 // 64))

    def score(
        self, features: Features, coef: Array, offset: Array | None, link: int, refuse_unseen: bool
    ) -> tuple[Array, bool]:
        """The scores or probabilities for each row of `coef`, as columns, and whether all are finite."""
        if features.sparse is not None and self.centre.any():
            coef = coef.copy()
            coef[:, 0] -= np.einsum("kj,j->k", coef[:, 1:], self.centre)
            return replace(self, centre=self.centre[:0]).score(features, coef, offset, link, False)
        out = np.empty((features.rows, len(coef)))
        if not (spans := self.chunk_spans(features)):
            return out, self.design(features, refuse_unseen).times_on_pool(out, coef, offset, link)
        designs = self.designs(features, spans, refuse_unseen)

        def fill(i: int) -> bool:
            return designs[i].times_on_pool(out[spans[i]], coef, part_of(offset, spans[i]), link)

        return out, all(threads.run(fill, range(len(spans))))

    def check_known(self, name: str, levels: list[Any], remedy: str) -> None:
        if unseen := [level for level in levels if self.number_of(name, level) is None]:
            raise InputError(
                f"Column {name!r} has {listing(unseen)}, which the model was not fitted on; "
                f"it knows {listing(self.levels[name])}. {remedy}"
            )

    def _lookup(self, name: str, coded: Coded, refuse_unseen: bool) -> Array:
        known = self._numbers[name]
        numbers = [known.get(level) or self.number_of(name, level) for level in coded.levels]
        if refuse_unseen and None in numbers:
            choice = "other" if name in self.pooled else "baseline"
            self.check_known(
                name, coded.without_unused().levels, f'Correct the data, or pass unseen="{choice}".'
            )
        return np.array([number or self.categories[name].start for number in numbers], np.int64)
