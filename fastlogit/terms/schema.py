"""The input columns of a model. It keeps this, to read new rows as it read the old."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import as_numbers, comes_from
from fastlogit.inputs.features import ColumnRules, Features, as_frame, read_features
from fastlogit.inputs.marks import without_marks
from fastlogit.terms.category import Category, with_missing_levels


@dataclass(frozen=True)
class Schema:
    width: int
    names: list[str] | None = None  # None for the columns of an array, which go by position
    categories: Mapping[str, Category] = field(default_factory=dict)  # the other columns hold numbers
    array_width: int | None = None  # of the array that the named columns were picked from
    na: tuple[str, ...] = ()  # the texts that mean "missing"
    gapped: frozenset[str] = frozenset()  # the columns whose terms take missing values

    @cached_property
    def features(self) -> list[str]:
        return [f"x{j}" for j in range(self.width)] if self.names is None else self.names

    @cached_property
    def numbers(self) -> set[str]:
        return set(self.features) - set(self.categories)

    @property
    def known_values(self) -> dict[str, list[Any] | None]:
        """For each column: the values of a category, or None for numbers."""
        return dict.fromkeys(self.features) | {name: c.known_values for name, c in self.categories.items()}

    @cached_property
    def column_rules(self) -> ColumnRules:
        return ColumnRules(self.categories, () if self.names is None else self.numbers, self.na or None)

    def read(self, X: Any) -> Features:
        """New rows: a frame by its column names, an array by position."""
        features = self._read(X)
        return with_missing_levels(features, self.gapped) if self.gapped else features

    def _read(self, X: Any) -> Features:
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
        if self.categories:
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
