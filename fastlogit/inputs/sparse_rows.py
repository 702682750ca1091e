"""SciPy's sparse arrays and pandas' sparse columns, as checked rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import as_numbers, as_vector, kind_of, read_only
from fastlogit.inputs.checks import summarise
from fastlogit.inputs.indices import check_convertible, damaged_sparse
from fastlogit.kernels.matrix import sparse as sparse_kernels
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime import threads

_CHECKED_ROWS = 1 << 14  # in a task


def _is_sparse(column: Any) -> bool:
    fill = getattr(getattr(column, "dtype", None), "fill_value", None)
    return isinstance(fill, int | float | np.number | np.bool_) and fill == 0 and column.dtype.kind in "biuf"


def sparse_columns(columns: Mapping[str, Any]) -> SparseRows | None:
    """A frame's columns as sparse rows, if all are numbers and most are sparse."""
    dense = [column for column in columns.values() if not _is_sparse(column)]
    if 2 * len(dense) >= len(columns) or any(kind_of(column) != "number" for column in dense):
        return None
    try:
        from scipy.sparse import csc_array
    except ImportError:  # pandas does not need SciPy, and dense columns give the same model
        return None
    rows, values = [], []
    for name, column in columns.items():
        if _is_sparse(column):
            array = getattr(column, "array", column)
            rows.append(array.sp_index.indices)
            values.append(array.sp_values)
        else:
            numbers = as_vector(column, f"Column {name!r}")
            rows.append(np.flatnonzero(numbers))
            values.append(numbers[rows[-1]])
    entries = np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    return sparse_rows(csc_array(entries, shape=(len(column), len(columns))))


def sparse_rows(X: Any) -> SparseRows:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"A sparse X must have rows and columns of real numbers, not shape {X.shape} of {X.dtype}."
        )
    check_convertible(X)
    X = X.tocsr()
    starts, columns = (np.ascontiguousarray(indices, X.indices.dtype) for indices in (X.indptr, X.indices))
    unsigned = np.dtype(f"u{columns.itemsize}")
    starts, columns = read_only(starts.view(unsigned)), read_only(columns.view(unsigned))
    disorder = threads.fold(
        lambda rows: sparse_kernels.check(starts[rows.start : rows.stop + 1], columns, X.shape[1]),
        threads.spans(X.shape[0], _CHECKED_ROWS),
        max,
    )
    if disorder == sparse_kernels.BROKEN:
        raise damaged_sparse()
    if disorder == sparse_kernels.UNSORTED:
        X = X.copy()
        X.sum_duplicates()
        return sparse_rows(X)
    summary = summarise(as_numbers(X.data, "X"))
    values = None
    if not summary.low == summary.high == 1 or summary.total != len(columns):
        values = read_only(np.require(X.data, "f4" if np.can_cast(X.dtype, "f4") else "f8", ("C", "A")))
    return SparseRows(starts, columns, values, X.shape[1], summary.low >= 0 or summary.high <= 0)
