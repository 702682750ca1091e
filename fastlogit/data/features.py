"""X as users pass it (an array, a sparse matrix or a frame), in one form and where possible in place."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array, as_array, as_numbers, comes_from, kind_of, read_only
from fastlogit.data.checks import check_aligned, summarise
from fastlogit.data.chunks import Chunks, read_numbers
from fastlogit.data.design import SparseRows
from fastlogit.data.levels import Coded, factorize
from fastlogit.errors import InputError, listing
from fastlogit.kernels import sparse as sparse_kernels
from fastlogit.kernels import threads


class Features(NamedTuple):
    """One of `matrix`, `sparse` and `columns` is set."""

    rows: int
    matrix: Array | None = None
    sparse: SparseRows | None = None
    columns: Mapping[str, Array | Chunks | Coded] | None = None
    array_width: int | None = None  # of the array that `columns` were picked from

    @property
    def width(self) -> int:
        if self.matrix is not None:
            return int(self.matrix.shape[1])
        return self.sparse.width if self.sparse is not None else len(self.columns or ())

    def by_name(self) -> Mapping[str, Any]:
        """The columns of a frame or a dense matrix."""
        if self.matrix is not None:
            return {f"x{j}": column for j, column in enumerate(self.matrix.T)}
        return self.columns or {}

    def take(self, rows: Array) -> "Features":
        if self.matrix is not None:
            return Features(len(rows), self.matrix[rows])
        if self.sparse is not None:
            return Features(len(rows), sparse=_sparse_rows(self.sparse.to_scipy()[rows]))
        columns = {name: take(column, rows) for name, column in self.by_name().items()}
        return self._replace(rows=len(rows), columns=columns)


def take(values: Any, rows: Array) -> Any:
    """Some rows of an array, of a coded column or of None."""
    if not isinstance(values, Coded):
        return None if values is None else values[rows]
    part = values._replace(codes=values.codes[rows])
    return part if None not in part.levels and part.declared else part.without_unused()


class Frame:
    """A pandas, polars, Arrow or other frame that narwhals reads, or a dict of columns."""

    def __init__(self, native: Any) -> None:
        if comes_from(native, "narwhals"):
            native = native.to_native()
        if comes_from(native, "polars") and hasattr(type(native), "collect"):
            native = native.collect()
        if isinstance(native, Mapping):
            native, labels = _as_columns(native), list(native)
        else:
            labels = native.column_names if comes_from(native, "pyarrow") else list(native.columns)
        self.names = [str(label) for label in labels]
        if len(set(self.names)) < len(labels):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"X has more than one column named {listing(repeated)}. Rename or drop them.")
        self._labels, self._native = dict(zip(self.names, labels, strict=True)), native
        # Arrow stores the row numbers of a pandas frame as a column, which is no feature.
        self.names = [name for name in self.names if not name.startswith("__index_level_")]
        self.rows = len(next(iter(native.values()), ())) if isinstance(native, Mapping) else len(native)

    def check_has(self, names: Collection[str]) -> None:
        if absent := [name for name in dict.fromkeys(names) if name not in self._labels]:
            raise InputError(f"X has no column {listing(absent)}. Its columns are {listing(self.names, 30)}.")

    def __getitem__(self, name: str) -> Any:
        self.check_has([name])
        return self._native[self._labels[name]]


def _as_columns(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A dict of single values is one row."""
    single = [
        name
        for name, v in record.items()
        if isinstance(v, str | bytes) or not hasattr(v, "__len__") or getattr(v, "ndim", 1) == 0
    ]
    if len(single) == len(record):
        return {name: [value] for name, value in record.items()}
    if single:
        raise InputError(
            f"X has a single value for {listing(single)}. Give each column a value for every row."
        )
    check_aligned(**{f"column {name!r}": values for name, values in record.items()})
    return record


def as_frame(X: Any) -> Frame | None:
    if isinstance(X, np.ndarray):
        return Frame({name: X[name] for name in X.dtype.names}) if X.dtype.names else None
    if isinstance(X, Mapping) and not comes_from(X, "scipy"):
        return Frame(X)
    is_table = comes_from(X, "pandas", "polars", "pyarrow", "narwhals") and hasattr(type(X), "columns")
    return Frame(X) if is_table else None


def read_features(
    X: Any,
    names: Sequence[str] | None = None,
    categorical: Collection[str] = (),
    detect: bool = True,
    most_levels: int = sys.maxsize,
) -> Features:
    """The columns in `names`, or all. With `detect`, a frame's text columns are categories unasked."""
    frame = X if isinstance(X, Frame) else as_frame(X)
    array_width = None
    if frame is None:
        if comes_from(X, "scipy"):
            if names is not None or categorical:
                raise InputError(
                    "A sparse X takes neither features= nor categorical=. Select its columns first."
                )
            sparse = _sparse_rows(X)
            return Features(len(sparse.starts) - 1, sparse=sparse)
        if names is None and not categorical:
            matrix = _as_matrix(as_numbers(X, "X"))
            return Features(len(matrix), matrix)
        matrix = _as_matrix(as_array(X, "X") if hasattr(X, "dtype") else np.asarray(X, dtype=object))
        frame, array_width = Frame({f"x{j}": column for j, column in enumerate(matrix.T)}), matrix.shape[1]
    names = frame.names if names is None else names
    frame.check_has([*names, *categorical])
    columns = {
        name: _read_column(frame[name], name, name in categorical, detect, most_levels) for name in names
    }
    for name, column in columns.items():
        if (length := len(column.codes if isinstance(column, Coded) else column)) != frame.rows:
            raise InputError(f"Column {name!r} has {length:,} rows, but the first has {frame.rows:,}.")
    return Features(frame.rows, columns=columns, array_width=array_width)


def _as_matrix(array: Array) -> Array:
    if array.ndim not in (1, 2):
        raise InputError(f"X must have rows and columns, but has shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _read_column(
    values: Any, name: str, categorical: bool, detect: bool, most_levels: int
) -> Array | Chunks | Coded:
    kind = "text" if categorical else kind_of(values)
    if categorical or (detect and kind == "text"):
        coded = factorize(values, f"Column {name!r}", allow_missing=True, most=most_levels)
        if set(map(type, coded.levels)) <= set(_STORABLE):
            return coded
        return coded.renamed([as_level(level) for level in coded.levels], name)
    if kind == "time":
        raise InputError(
            f"Column {name!r} holds dates or times. Turn it into a number (such as days since a start) "
            "or a category (such as the month), or leave it out with features=."
        )
    return read_numbers(values, f"Column {name!r}")


_STORABLE = (str, int, float, bool, type(None))


def as_level(value: Any) -> Any:
    """A level in a type that a model file holds, and the same whichever library read it."""
    if type(value) in _STORABLE:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return as_level(factorize(np.array([value]), "A level").levels[0])
    if isinstance(value, np.generic) and not isinstance(value, np.floating):
        return as_level(value.item())
    if isinstance(value, str):
        return str.__str__(value)  # not the name of an enum's member
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Number) and not isinstance(value, complex):
        number: Any = value
        return int(number) if float(number).is_integer() else float(number)
    if hasattr(value, "to_pytimedelta"):
        value = value.to_pytimedelta()
    return str(value).removesuffix(" 00:00:00")


def _sparse_rows(X: Any) -> SparseRows:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"A sparse X must have rows and columns of real numbers, not shape {X.shape} of {X.dtype}."
        )
    X = X.tocsr()
    starts, columns = (np.ascontiguousarray(indices, X.indices.dtype) for indices in (X.indptr, X.indices))
    unsigned = np.dtype(f"u{columns.itemsize}")
    starts, columns = read_only(starts.view(unsigned)), read_only(columns.view(unsigned))
    disorder = threads.fold(
        lambda rows: sparse_kernels.check(starts[rows.start : rows.stop + 1], columns, X.shape[1]),
        threads.spans(X.shape[0], 1 << 14),
        max,
    )
    if disorder == sparse_kernels.BROKEN or len(starts) != X.shape[0] + 1 or len(X.data) != len(columns):
        raise InputError("The sparse X is damaged: its indices point outside it. Build it again.")
    if disorder == sparse_kernels.UNSORTED:
        X = X.copy()
        X.sum_duplicates()
        return _sparse_rows(X)
    summary = summarise(as_numbers(X.data, "X"))
    values = None
    if not summary.low == summary.high == 1 or summary.total != len(columns):
        values = read_only(np.require(X.data, "f4" if np.can_cast(X.dtype, "f4") else "f8", ("C", "A")))
    return SparseRows(starts, columns, values, X.shape[1], summary.low >= 0 or summary.high <= 0)
