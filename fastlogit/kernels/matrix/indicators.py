"""From categories' codes to their levels: as numbers, or as a column of zeros and ones for each."""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix import categorical
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.products import Span
from fastlogit.kernels.runtime.columns import Indices, lesser
from fastlogit.kernels.runtime.compile import kernel


@kernel
def mark_levels(categories: Categories, span: Span, origin: int, out: NDArray[np.uint8]) -> None:
    """`out` comes as zeros, with a row for each level, and its first column is for row `origin`."""
    for start in range(span.first, span.end, span.ahead):
        count = lesser(span.tile_rows, span.end - start)
        categorical.pack(categories, start, count)
        for places in categories.places:
            for i in range(count):
                out[np.uint64(places[i] - 1), np.uint64(start - origin + i)] = 1


@kernel
def number_levels(category: Categories, span: Span, first: int, out: Indices) -> None:
    """For one category, whose `first` coefficient is level zero."""
    for start in range(span.first, span.end, span.ahead):
        count, numbers = lesser(span.tile_rows, span.end - start), out[start - span.first :]
        categorical.pack(category, start, count)
        for i in range(count):
            numbers[i] = category.places[0, i] - first
