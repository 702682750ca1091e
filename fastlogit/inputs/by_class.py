"""Probabilities that remember their classes, so that no metric takes their columns for sorted ones."""

from typing import Any

import numpy as np

from fastlogit.inputs.levels import sort_levels


class ByClass(np.ndarray):
    """An array with a column for each of `classes`. They are forgotten once columns are picked out."""

    classes: list[Any] | None = None

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, ByClass) and self.ndim == 2 and self.shape[1:] == source.shape[1:]:
            self.classes = source.classes

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return super().__array_wrap__(plain) if plain.ndim == 2 else plain[()] if return_scalar else plain

    def __getitem__(self, key: Any) -> Any:
        found, columns = super().__getitem__(key), key[1:] if isinstance(key, tuple) else ()
        whole_rows = all(isinstance(part, slice) and part == slice(None) for part in columns)
        return np.asarray(found) if isinstance(found, ByClass) and not whole_rows else found

    def __reduce__(self) -> Any:
        return with_classes, (np.asarray(self), self.classes or ())


def with_classes(values: Any, classes: Any) -> Any:
    """Sorted classes need no reminder."""
    if type(values) is not np.ndarray or values.ndim != 2 or list(classes) == sort_levels(classes):
        return values
    marked = values.view(ByClass)
    marked.classes = list(classes)
    return marked
