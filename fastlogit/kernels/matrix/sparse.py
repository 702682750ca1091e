"""Products with compressed sparse rows. Column j has coefficient number j + 1, after the intercept.

Indices are unsigned, which spares Numba's test for negative ones.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.runs import lane_at
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load_first, splat

Unsigned: TypeAlias = NDArray[np.unsignedinteger[Any]]
Values: TypeAlias = NDArray[np.floating[Any]] | None
SORTED, UNSORTED, BROKEN = 0, 1, 2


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

    def only(self, chosen: Indices) -> "SparseRows":
        """With just these columns, which rise. If they have all the entries, the values are not copied."""
        numbers = np.full(self.width, -1, np.int64)
        numbers[chosen] = np.arange(len(chosen))
        starts, places = np.empty_like(self.starts), np.empty_like(self.columns)
        count = _find_entries(self.starts, self.columns, numbers, starts, places)
        whole, columns = count == len(places), np.empty(count, places.dtype)
        values = self.values if whole or self.values is None else np.empty(count, self.values.dtype)
        _copy_entries(self, numbers, places, columns, None if whole else values)
        for array in (starts, columns, *([] if values is None or whole else [values])):
            array.flags.writeable = False
        return SparseRows(starts, columns, values, len(chosen), self.one_signed)


@kernel
def _find_entries(
    starts: Unsigned, columns: Unsigned, numbers: Indices, ends: Unsigned, places: Unsigned
) -> int:
    """List the entries whose column has a number, and where each row of them starts."""
    count = ends[0] = 0
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            places[count] = entry
            count += numbers[columns[entry]] >= 0
        ends[row + 1] = count
    return count


@kernel
def _copy_entries(
    rows: SparseRows, numbers: Indices, places: Unsigned, columns: Unsigned, values: Values
) -> None:
    for i in range(len(columns)):
        columns[i] = numbers[rows.columns[places[i]]]
        if values is not None:
            values[i] = _times(rows.values, places[i], 1.0)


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
def _entries(rows: SparseRows, row: int) -> range:
    return range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1]))


@inline
def _times(values: Values, entry: int, factor: float) -> float:
    if values is not None:
        return factor * values[entry]
    return factor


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
            for entry in _entries(rows, start + i):
                at, value = (np.int64(rows.columns[entry]) + 1) * outputs + k, _times(rows.values, entry, 1.0)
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
            for entry in _entries(rows, start + i):
                sum_a += _times(values, entry, a[columns[entry]])
                sum_b += _times(values, entry, b[columns[entry]])
        else:
            for entry in _entries(rows, start + i):
                sum_a += _times(values, entry, a[columns[entry]])
        scores[other * pitch + i], scores[i] = sum_b, sum_a


@helper
def add_transposed(rows: SparseRows, start: int, count: int, vector: Floats, out: Floats) -> None:
    columns, values, out = rows.columns, rows.values, out[1:]
    for i in range(count):
        factor = vector[i]
        for entry in _entries(rows, start + i):
            out[columns[entry]] += _times(values, entry, factor)


@helper
def add_squares(
    rows: SparseRows, values: Values, start: int, count: int, vector: Floats, out: Floats
) -> None:
    """(X²)ᵀ·vector, unless all values are 1: then it is Xᵀ·vector, which the caller has."""
    if values is not None:
        columns, out = rows.columns, out[1:]
        for i in range(count):
            factor = vector[i]
            for entry in _entries(rows, start + i):
                out[columns[entry]] += factor * values[entry] * values[entry]


@helper
def add_by_group(
    rows: SparseRows, start: int, count: int, vector: Floats, groups: Indices, out: Floats
) -> None:
    for i in range(count):
        sums = out[groups[i], 1:]
        for entry in _entries(rows, start + i):
            sums[rows.columns[entry]] += _times(rows.values, entry, vector[i])


@helper
def add_gram(rows: SparseRows, start: int, count: int, weights: Floats, out: Floats, size: int) -> None:
    """The lower triangle, given sorted indices."""
    columns, values = rows.columns, rows.values
    for i in range(count):
        for entry in _entries(rows, start + i):
            factor = _times(values, entry, weights[i])
            row = out[(np.int64(columns[entry]) + 1) * size + 1 :]
            for other in _entries(rows, start + i):
                if other > entry:
                    break
                row[columns[other]] += _times(values, other, factor)
