"""Products with compressed sparse rows. Column j has coefficient number j + 1, after the intercept.

Indices are unsigned, which spares Numba's test for negative ones. `values` is None if all are 1.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.columns import Floats
from fastlogit.kernels.compile import helper, inline, kernel

Indices: TypeAlias = NDArray[np.unsignedinteger[Any]]
Values: TypeAlias = NDArray[np.floating[Any]] | None
Rows: TypeAlias = tuple[Indices, Indices]  # row starts, column indices

SORTED, UNSORTED, BROKEN = 0, 1, 2


@kernel
def check(starts: Indices, columns: Indices, width: int) -> int:
    """Whether each row's indices rise, or else at least stay inside the matrix."""
    unsorted: Any = False
    for row in range(len(starts) - 1):
        if not starts[row] <= starts[row + 1] <= len(columns):
            return BROKEN
        last = np.int64(-1)
        for column in columns[starts[row] : starts[row + 1]]:
            if column >= np.uint64(width):
                return BROKEN
            unsorted |= np.int64(column) <= last
            last = np.int64(column)
    return UNSORTED if unsorted else SORTED


@inline
def _entries(rows: Rows, row: int) -> range:
    return range(np.uint64(rows[0][row]), np.uint64(rows[0][row + 1]))


@inline
def _times(values: Values, entry: int, factor: float) -> float:
    if values is not None:
        return factor * values[entry]
    return factor


@helper
def add_scores(
    rows: Rows, values: Values, start: int, count: int, pitch: int, coef: Floats, scores: Floats
) -> None:
    columns = rows[1]
    for k in range(0, coef.shape[1], 2):
        other = min(k + 1, coef.shape[1] - 1)
        a, b = coef[1:, k], coef[1:, other]
        for i in range(count):
            sum_a, sum_b = scores[k * pitch + i], scores[other * pitch + i]
            for entry in _entries(rows, start + i):
                sum_a += _times(values, entry, a[columns[entry]])
                sum_b += _times(values, entry, b[columns[entry]])
            scores[k * pitch + i], scores[other * pitch + i] = sum_a, sum_b


@helper
def add_transposed(
    rows: Rows, values: Values, start: int, count: int, vector: Floats, squared: bool, out: Floats
) -> None:
    columns, out = rows[1], out[1:]
    for i in range(count):
        factor = vector[i]
        for entry in _entries(rows, start + i):
            term = _times(values, entry, factor)
            out[columns[entry]] += _times(values, entry, term) if squared else term


@helper
def add_gram(
    rows: Rows, values: Values, start: int, count: int, weights: Floats, out: Floats, size: int
) -> None:
    """The lower triangle, given sorted indices."""
    columns = rows[1]
    for i in range(count):
        for entry in _entries(rows, start + i):
            factor = _times(values, entry, weights[i])
            row = out[(np.int64(columns[entry]) + 1) * size + 1 :]
            for other in _entries(rows, start + i):
                if other > entry:
                    break
                row[columns[other]] += _times(values, other, factor)
