"""X as users pass it (an array, a sparse matrix or a frame), in one form and where possible in place."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing, require
from fastlogit.inputs.arrays import Array, as_array, as_numbers, comes_from, is_pandas_text, kind_of
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.chunks import Chunks, read_numbers
from fastlogit.inputs.indices import check_convertible
from fastlogit.inputs.levels import Coded, TooManyLevels, factorize
from fastlogit.inputs.marks import may_have_marks, number_in, parse_numbers, values_of, without_marks
from fastlogit.inputs.model_matrices import is_wrapped, named_columns
from fastlogit.inputs.notes import Notes
from fastlogit.inputs.sparse_rows import sparse_columns, sparse_rows
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime.columns import KINDS

_PLAIN_POLARS = {"Float64", "Float32", "Int64", "Int32", "Int16", "Int8"}


class Features(NamedTuple):
    """One of `matrix`, `sparse` and `columns` is set."""

    rows: int
    matrix: Array | None = None
    sparse: SparseRows | None = None
    columns: Mapping[str, Array | Chunks | Coded] | None = None
    array_width: int | None = None  # of the array that `columns` were picked from
    sparse_names: list[str] | None = None  # of the frame's columns that `sparse` holds

    @property
    def names(self) -> list[str] | None:
        return self.sparse_names if self.columns is None else list(self.columns)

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
            return self._replace(rows=len(rows), sparse=sparse_rows(self.sparse.to_scipy()[rows]))
        columns = {name: take(column, rows) for name, column in self.by_name().items()}
        return self._replace(rows=len(rows), columns=columns)

    def without(self, unwanted: Collection[str]) -> "Features":
        """A frame's other columns."""
        kept = {name: j for j, name in enumerate(self.names or ()) if name not in unwanted}
        if self.sparse is None:
            return self._replace(columns={name: self.by_name()[name] for name in kept})
        sparse = sparse_rows(self.sparse.to_scipy()[:, list(kept.values())])
        return self._replace(sparse=sparse, sparse_names=list(kept))


def take(values: Any, rows: Array) -> Any:
    """Some rows of an array, of a coded column or of None."""
    if not isinstance(values, Coded):
        return None if values is None else values[rows]
    part = values._replace(codes=values.codes[rows])
    return part.without_unused_missing() if part.declared else part.without_unused()


class Frame:
    """A pandas, polars, Arrow or other frame that narwhals reads, or a dict of columns."""

    def __init__(self, native: Any) -> None:
        native = collected(native)
        if isinstance(native, Mapping):
            native, labels = _as_columns(native), list(native)
        else:
            labels = native.column_names if comes_from(native, "pyarrow") else native.columns
            labels = (
                np.asarray(labels).tolist()
                if is_pandas_text(getattr(labels, "dtype", None))
                else list(labels)
            )
        self.names = [str(label) for label in labels]
        if len(set(self.names)) < len(labels):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"X has more than one column named {listing(repeated)}. Rename or drop them.")
        self._labels, self._native = dict(zip(self.names, labels, strict=True)), native
        # Arrow stores the row numbers of a pandas frame as a column, which is no feature.
        self.names = [name for name in self.names if not name.startswith("__index_level_")]
        self.may_be_sparse = comes_from(native, "pandas")
        self.rows = len(next(iter(native.values()), ())) if isinstance(native, Mapping) else len(native)

    def check_has(self, names: Collection[str]) -> None:
        if absent := [name for name in dict.fromkeys(names) if name not in self._labels]:
            raise InputError(f"X has no column {listing(absent)}. Its columns are {listing(self.names, 30)}.")

    def __getitem__(self, name: str) -> Any:
        self.check_has([name])
        return self._native[self._labels[name]]

    def values(self, names: Sequence[str]) -> dict[str, Any]:
        """The columns, with plain numbers as bare arrays. A Series takes 20 µs to make or to look into."""
        native = self._native
        if comes_from(native, "polars"):
            return {name: _bare_if_plain(native[self._labels[name]]) for name in names}
        is_pandas = type(native) is getattr(sys.modules.get("pandas"), "DataFrame", None)
        if not (is_pandas and hasattr(native, "_get_column_array")):  # which pandas does not promise
            return {name: native[self._labels[name]] for name in names}
        places = {name: place for place, name in enumerate(self._labels)}
        arrays = {name: native._get_column_array(places[name]) for name in names}
        return {name: array if type(array) is np.ndarray else self[name] for name, array in arrays.items()}


def _bare_if_plain(series: Any) -> Any:
    is_plain = str(series.dtype) in _PLAIN_POLARS and series.n_chunks() == 1 and not series.null_count()
    return series.to_numpy() if is_plain else series


def collected(X: Any) -> Any:
    """The rows of a query, which may come in another order each time it runs. Anything else as it is."""
    if comes_from(X, "narwhals"):
        X = X.to_native()
    if comes_from(X, "polars") and hasattr(type(X), "collect"):
        return X.collect()
    if comes_from(X, "duckdb", "_duckdb"):
        return require("pyarrow", "files").table(X)
    return X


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
    if type(X) is not np.ndarray and (is_wrapped(X) or comes_from(X, "patsy")):
        X = named_columns(X)
    if isinstance(X, np.ndarray):
        return Frame({name: X[name] for name in X.dtype.names}) if X.dtype.names else None
    if isinstance(X, Mapping) and not comes_from(X, "scipy"):
        return Frame(X)
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        if not all(isinstance(row, Mapping) for row in X):
            raise InputError("X mixes dicts with other rows. Give every row as a dict.")
        names = dict.fromkeys(name for row in X for name in row)
        return Frame({name: [row.get(name) for row in X] for name in names})
    is_table = comes_from(X, *_FRAME_PACKAGES) and hasattr(type(X), "columns")
    return Frame(X) if is_table else None


_FRAME_PACKAGES = ("pandas", "polars", "pyarrow", "narwhals", "duckdb", "_duckdb")


class ColumnRules(NamedTuple):
    """How to read a frame's columns."""

    categorical: Collection[str] = ()
    numbers: Collection[str | None] = ()  # columns that are numbers even if they come as text
    na: Sequence[str] | None = None
    most_levels: int = sys.maxsize


def read_features(
    X: Any,
    names: Sequence[str] | None = None,
    rules: ColumnRules = ColumnRules(),  # noqa: B008
    notes: Notes | None = None,
    exclude: Collection[str] = (),
) -> Features:
    """The columns in `names`, or all but those in `exclude`.

    A fit passes `notes`. Text columns are then categories unasked, and a column that cannot be used is
    noted and left out, so that one error can list them all.
    """
    frame = X if isinstance(X, Frame) else as_frame(X)
    array_width = None
    if frame is None:
        whole = names is None and not rules.categorical and not exclude
        if comes_from(X, "scipy"):
            if not whole:
                raise InputError(
                    "A sparse X takes none of features=, exclude= and categorical=. Select its columns first."
                )
            if X.ndim != 1:
                sparse = sparse_rows(X)
                return Features(len(sparse.starts) - 1, sparse=sparse)
            check_convertible(X)
            X = X.toarray()
        if whole:
            matrix = without_marks(_as_matrix(as_numbers(X, "X")), rules.na)
            return Features(len(matrix), matrix)
        matrix = _as_matrix(as_array(X, "X") if hasattr(X, "dtype") else np.asarray(X, dtype=object))
        frame, array_width = Frame({f"x{j}": column for j, column in enumerate(matrix.T)}), matrix.shape[1]
    names = frame.names if names is None else names
    frame.check_has([*names, *rules.categorical, *exclude])
    given = frame.values([name for name in names if name not in exclude])
    if frame.may_be_sparse and not rules.categorical and not rules.na and (rows := sparse_columns(given)):
        return Features(frame.rows, sparse=rows, sparse_names=list(given))
    columns = {}
    for name, values in given.items():
        try:
            columns[name] = column = without_marks(_read_column(values, name, rules, notes), rules.na)
        except InputError as error:
            if notes is None:
                raise
            remedy = " To keep it, pool its rare levels with min_count=." * isinstance(error, TooManyLevels)
            notes.refused[name] = f"{error}{remedy}"
            continue
        if (length := len(column.codes if isinstance(column, Coded) else column)) != frame.rows:
            raise InputError(f"Column {name!r} has {length:,} rows, but the first has {frame.rows:,}.")
    return Features(frame.rows, columns=columns, array_width=array_width)


def _as_matrix(array: Array) -> Array:
    if array.ndim not in (1, 2):
        raise InputError(f"X must have rows and columns, but has shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _read_column(values: Any, name: str, rules: ColumnRules, notes: Notes | None) -> Array | Chunks | Coded:
    if name in rules.categorical:
        return _read_levels(values, name, rules.most_levels)
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in KINDS:
        return values
    kind = kind_of(values)
    if kind == "time":
        raise InputError(
            f"Column {name!r} holds dates or times. Turn it into a number (such as days since a start) "
            "or a category (such as the month)."
        )
    if kind == "text" and notes is not None:
        try:
            coded = _read_levels(values, name, rules.most_levels)
        except TooManyLevels as error:  # the limit is for levels, and these may be numbers
            numeric = any(number_in(example) is not None for example in error.examples)
            if not (numeric and (name in rules.numbers or may_have_marks(values, rules.na))):
                raise
            coded = _read_levels(values, name, sys.maxsize)
        numbers = None if coded.declared else numbers_behind(coded, name, rules, notes)
        return coded if numbers is None else values_of(numbers)
    try:
        return read_numbers(values, f"Column {name!r}")
    except InputError:
        if (numbers := numbers_behind(_read_levels(values, name, sys.maxsize), name, rules, notes)) is None:
            raise
        return values_of(numbers)


def numbers_behind(coded: Coded, name: str | None, rules: ColumnRules, notes: Notes | None) -> Coded | None:
    """The numbers in a column that marks such as ? have turned into text, if it is one."""
    numbers = parse_numbers(coded, rules.na, name in rules.numbers)
    if numbers is not None and notes is not None:
        notes.parsed.add(name)
        notes.marks |= {(name, v): None for v in coded.levels if isinstance(v, str) and number_in(v) is None}
    return numbers


def _read_levels(values: Any, name: str, most: int) -> Coded:
    coded = factorize(values, f"Column {name!r}", allow_missing=True, most=most)
    if set(map(type, coded.levels)) <= _STORABLE:
        return coded
    return coded.renamed([as_level(level) for level in coded.levels], name)


_STORABLE = {str, int, float, bool, type(None)}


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
