"""Probabilities that remember their classes, so that no metric takes their columns for sorted ones."""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.inputs.levels import sort_levels

_KEEP_COLUMNS = (np.copy, np.clip, np.round, np.nan_to_num)
_JOIN = (np.concatenate, np.vstack)


class ByClass(np.ndarray):
    """An array with a column for each of `classes`. Whatever may move its columns gives a plain array."""

    classes: list[Any] | None = None

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, ByClass) and self.ndim == 2 and self.shape[1:] == source.shape[1:]:
            self.classes = source.classes

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        if plain.ndim == 2 and context is not None and context[0].signature is None:  # element by element
            return super().__array_wrap__(plain)
        return plain[()] if return_scalar else plain

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        result = super().__array_function__(function, types, arguments, named)
        if function in _JOIN and self.classes:  # as Dask joins its blocks
            alike = all(getattr(part, "classes", None) == self.classes for part in arguments[0])
            if alike and np.shape(result)[1:] == self.shape[1:]:
                return with_classes(np.asarray(result), self.classes)
        return np.asarray(result) if isinstance(result, ByClass) and function not in _KEEP_COLUMNS else result

    def __getitem__(self, key: Any) -> Any:
        found, columns = super().__getitem__(key), key[1:] if isinstance(key, tuple) else ()
        whole_rows = all(isinstance(part, slice) and part == slice(None) for part in columns)
        return np.asarray(found) if isinstance(found, ByClass) and not whole_rows else found

    def take(self, *arguments: Any, **named: Any) -> Any:
        return np.asarray(self).take(*arguments, **named)

    def dot(self, *arguments: Any, **named: Any) -> Any:
        return np.asarray(self).dot(*arguments, **named)

    def __reduce__(self) -> Any:
        return with_classes, (np.asarray(self), self.classes or ())


def with_classes(values: Any, classes: Any) -> Any:
    """An array, or each block of a Dask array, with its classes. Rising numbers need no reminder."""
    classes = list(classes)
    if values.ndim != 2 or (classes == sort_levels(classes) and not any(isinstance(c, str) for c in classes)):
        return values
    if not isinstance(values, np.ndarray):
        return values.map_blocks(partial(with_classes, classes=classes), meta=values._meta)
    marked = values.view(ByClass)
    marked.classes = classes
    return marked
