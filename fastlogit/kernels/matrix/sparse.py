"""Products with compressed sparse rows. Column j has coefficient number j + 1, after the intercept.

Indices are unsigned, which spares Numba's test for negative ones.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.runs import lane_at
from fastlogit.kernels.runtime.columns import CACHE_LINE, Floats, Indices, prefetch
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load_first, splat

Unsigned: TypeAlias = NDArray[np.unsignedinteger[Any]]
Values: TypeAlias = NDArray[np.floating[Any]] | None
SORTED, UNSORTED, BROKEN = 0, 1, 2
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


class SparseRows(NamedTuple):
    """Compressed sparse rows with sorted indices."""

    starts: Unsigned
    columns: Unsigned
    values: Values  # None if all are 1
    width: int
    one_signed: bool

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        signed = f"i{self.columns.itemsize}"
        values = np.ones(len(self.columns), np.float32) if self.values is None else self.values
        arrays = values, self.columns.view(signed), self.starts.view(signed)
        return csr_array(arrays, shape=(len(self.starts) - 1, self.width))


@kernel
def check(starts: Unsigned, columns: Unsigned, width: int) -> int:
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
def entries_of(rows: SparseRows, row: int) -> range:
    return range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]))


@inline
def times_value(values: Values, entry: Any, factor: float) -> float:
    if values is not None:
        return factor * values[entry]
    return factor


@inline
def fetch_row(rows: SparseRows, values: Values, row: int) -> None:
    first, end, step = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1]), rows.columns.strides[0]
    for at in range(first * step, end * step, CACHE_LINE):
        prefetch(np.int64(rows.columns.ctypes.data) + at)
    if values is not None:
        for at in range(first * values.itemsize, end * values.itemsize, CACHE_LINE):
            prefetch(np.int64(values.ctypes.data) + at)


@inline
def row_times(rows: SparseRows, row: int, vector: Floats) -> float:
    """In four sums, so that an addition need not wait for the one before."""
    columns, values = rows.columns, rows.values
    first, end = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
    rest, a, b, c, d = end - (end - first) % _FOUR, 0.0, 0.0, 0.0, 0.0
    for entry in range(first, rest, _FOUR):
        a += times_value(values, entry, vector[columns[entry]])
        b += times_value(values, entry + _ONE, vector[columns[entry + _ONE]])
        c += times_value(values, entry + _TWO, vector[columns[entry + _TWO]])
        d += times_value(values, entry + _THREE, vector[columns[entry + _THREE]])
    for entry in range(rest, end):
        a += times_value(values, entry, vector[columns[entry]])
    return (a + b) + (c + d)


@inline
def row_squares_times(rows: SparseRows, row: int, vector: Floats) -> float:
    total = 0.0
    for entry in entries_of(rows, row):
        total += times_value(rows.values, entry, times_value(rows.values, entry, vector[rows.columns[entry]]))
    return total


@inline
def add_row(rows: SparseRows, row: int, factor: float, out: Floats) -> None:
    """Four entries at a time, or the loop's own instructions would take a fifth of the time."""
    columns, values = rows.columns, rows.values
    first, end = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
    rest = end - (end - first) % _FOUR
    for entry in range(first, rest, _FOUR):
        out[columns[entry]] += times_value(values, entry, factor)
        out[columns[entry + _ONE]] += times_value(values, entry + _ONE, factor)
        out[columns[entry + _TWO]] += times_value(values, entry + _TWO, factor)
        out[columns[entry + _THREE]] += times_value(values, entry + _THREE, factor)
    for entry in range(rest, end):
        out[columns[entry]] += times_value(values, entry, factor)


@inline
def add_scaled_row(rows: SparseRows, row: int, factor: float, scales: Floats, out: Floats) -> None:
    for entry in entries_of(rows, row):
        column = rows.columns[entry]
        out[column] += times_value(rows.values, entry, factor) * scales[column]


@helper
def _add_many_scores(
    rows: SparseRows, start: int, count: int, pitch: int, coef: Floats, scores: Floats
) -> None:
    """With the scores in the vector lanes."""
    outputs = coef.shape[1]
    for i in range(count):
        for k in range(0, outputs, 2 * LANES):
            first, second, left = splat(0.0), splat(0.0), outputs - k
            apart = LANES if left > LANES else 0
            for entry in entries_of(rows, start + i):
                at, value = (
                    (np.int64(rows.columns[entry]) + 1) * outputs + k,
                    times_value(rows.values, entry, 1.0),
                )
                first = fma(load_first(coef, at, left), value, first)
                second = fma(load_first(coef, at + apart, left - apart), value, second)
            for lane in range(min(left, 2 * LANES)):
                scores[(k + lane) * pitch + i] += lane_at(first if lane < LANES else second, lane % LANES)


@helper
def add_scores(rows: SparseRows, start: int, count: int, pitch: int, coef: Floats, scores: Floats) -> None:
    columns, values = rows.columns, rows.values
    if coef.shape[1] > 2:
        _add_many_scores(rows, start, count, pitch, coef, scores)
        return
    other = coef.shape[1] - 1
    a, b = coef[1:, 0], coef[1:, other]
    for i in range(count):
        sum_a, sum_b = scores[i], scores[other * pitch + i]
        if other:
            for entry in entries_of(rows, start + i):
                sum_a += times_value(values, entry, a[columns[entry]])
                sum_b += times_value(values, entry, b[columns[entry]])
        else:
            sum_a += row_times(rows, start + i, a)
        scores[other * pitch + i], scores[i] = sum_b, sum_a


@helper
def add_transposed(rows: SparseRows, start: int, count: int, vector: Floats, out: Floats) -> None:
    slopes = out[1:]
    for i in range(count):
        add_row(rows, start + i, vector[i], slopes)


@helper
def add_squares(
    rows: SparseRows, values: Values, start: int, count: int, vector: Floats, out: Floats
) -> None:
    """(X²)ᵀ·vector, unless all values are 1: then it is Xᵀ·vector, which the caller has."""
    if values is not None:
        columns, out = rows.columns, out[1:]
        for i in range(count):
            factor = vector[i]
            for entry in entries_of(rows, start + i):
                out[columns[entry]] += factor * values[entry] * values[entry]


@helper
def add_by_group(
    rows: SparseRows, start: int, count: int, vector: Floats, groups: Indices, out: Floats
) -> None:
    for i in range(count):
        add_row(rows, start + i, vector[i], out[groups[i], 1:])


@helper
def add_gram(rows: SparseRows, start: int, count: int, weights: Floats, out: Floats, size: int) -> None:
    """The lower triangle, given sorted indices."""
    columns, values = rows.columns, rows.values
    for i in range(count):
        for entry in entries_of(rows, start + i):
            factor = times_value(values, entry, weights[i])
            row = out[(np.int64(columns[entry]) + 1) * size + 1 :]
            for other in entries_of(rows, start + i):
                if other > entry:
                    break
                row[columns[other]] += times_value(values, other, factor)
