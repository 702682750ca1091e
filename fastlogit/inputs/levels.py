"""Columns of labels, levels or groups, as integer codes."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import count
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import (
    Array,
    arrow_items,
    as_array,
    as_series,
    comes_from,
    flatten_column,
    is_missing,
    is_pandas_text,
    missing_error,
    pandas_dtype,
)
from fastlogit.inputs.distinct import code_dtype, number_by_bytes
from fastlogit.inputs.indices import check_codes
from fastlogit.kernels.inputs import scans
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS

_LONGEST_PIECE = 1 << 20  # of a column, which bounds the memory that a thread spends on identifiers
_GLANCE = 4096  # rows
_TALLIES = 8  # kept side by side, where the levels are few
_PLAIN_TYPES = {str, int, bool, type(None)}


class Coded(NamedTuple):
    """Row i is `levels[codes[i]]`. Levels are distinct and in no set order; None is a missing value."""

    codes: Array
    levels: list[Any]
    declared: bool = False  # the column's type fixes the levels and their order; some may have no rows

    def rows_with(self, wanted: list[bool]) -> Array:
        """The mask of the rows whose level is wanted."""
        return translate(self.codes, np.array(wanted, np.uint8)).view(bool)

    def missing(self) -> Array | None:
        if None not in self.levels:
            return None
        return self.rows_with([level is None for level in self.levels])

    def without_unused(self) -> "Coded":
        return self._only(self.counts() > 0)

    def without_unused_missing(self) -> "Coded":
        """None is a level only if some row is missing, even where the other levels need no rows."""
        if None not in self.levels:
            return self
        return self._only((self.counts() > 0) | [level is not None for level in self.levels])

    def _only(self, used: Array) -> "Coded":
        if used.all():
            return self
        levels = [level for level, kept in zip(self.levels, used, strict=True) if kept]
        return Coded(
            translate(self.codes, (np.cumsum(used) - 1).astype(self.codes.dtype)), levels, self.declared
        )

    def renamed(self, levels: list[Any], name: str) -> "Coded":
        """The same rows with a new value for each level. Levels that are then equal become one."""
        table, levels = _number_by_value(levels, name)
        return Coded(self.codes if table is None else translate(self.codes, table), levels, self.declared)

    def counts(self) -> Array:
        return self.totals(None).astype(np.int64)

    def totals(self, weights: Array | None) -> Array:
        """The weight of each level."""

        def tally(rows: slice) -> Array:
            out = np.zeros((_TALLIES if self.codes.itemsize == 1 else 1, len(self.levels)))
            scans.tally(self.codes[rows], describe(None if weights is None else weights[rows]), out)
            return np.add.reduce(out)

        if len(self.codes) <= SPAN_ROWS:
            return tally(slice(None))
        return threads.fold(tally, threads.spans(len(self.codes), max(SPAN_ROWS, len(self.levels))))


def translate(codes: Array, table: Array) -> Array:
    """`table[codes]`, on the pool."""
    out = np.empty(len(codes), table.dtype)
    threads.run(
        lambda rows: scans.translate(codes[rows], table, out[rows]), threads.spans(len(codes), SPAN_ROWS)
    )
    return out


def sort_levels(levels: Any) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def factorize(values: Any, name: str, *, allow_missing: bool = False, most: int = sys.maxsize) -> Coded:
    """Code any column of hashable values. Over `most` different ones are refused before they fill memory."""
    if type(values) is np.ndarray:
        coded = _factorize_array(flatten_column(values, name), name, most)
    elif isinstance(dtype := pandas_dtype(values), np.dtype) and dtype.kind in "biufO":
        coded = _factorize_array(values.to_numpy(), name, most)
    elif is_pandas_text(dtype):
        coded = _factorize_native(values, name, most)
    elif (series := as_series(values)) is None:
        array = as_array(values, name)
        if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
            # NumPy turns a NaN or a number among words into text.
            array = np.asarray(values, dtype=object)
        coded = _factorize_array(flatten_column(array, name), name, most)
    elif str(series.dtype).startswith(_NUMPY_TYPES) and not series.null_count():
        coded = _factorize_array(series.to_numpy(), name, most)
    elif series.dtype.is_nested():
        raise _not_labels(name, series.dtype)
    else:
        coded = _factorize_native(series.to_native(), name, most)
    if not allow_missing and (missing := coded.missing()) is not None:
        raise missing_error(name, missing)
    return coded


_NUMPY_TYPES = ("Float", "Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)))


class TooManyLevels(InputError):
    """Callers that know a remedy add it."""

    examples: Sequence[Any] = ()


def _check_count(distinct: Any, most: int, name: str) -> None:
    """`distinct` is a list of levels, or a pandas, polars or Arrow column of them without nulls."""
    if len(distinct) > most and len(distinct) - (isinstance(distinct, list) and None in distinct) > most:
        examples = (
            arrow_items(distinct[:3]) if comes_from(distinct, "pyarrow") else list(map(_plain, distinct[:3]))
        )
        error = TooManyLevels(
            f"{name} has over {most:,} different values, such as {listing(examples)}. "
            "It looks continuous, or like an identifier."
        )
        error.examples = examples
        raise error


def _factorize_array(array: Array, name: str, most: int) -> Coded:
    if array.dtype.kind in "cV":
        raise _not_labels(name, array.dtype)
    if array.dtype.kind == "T":
        array = array.astype(object)
    if array.dtype == object and len(array) > _GLANCE and _has_copies(array[:_GLANCE], name):
        return _factorize_copies(array, name, most)
    return _factorize_pieces([array], name, most)


def _has_copies(objects: Array, name: str) -> bool:
    """Whether few values come as many objects, as text from a database does. Addresses then tell nothing."""
    _, distinct = number_by_bytes(objects)
    return len(distinct) > len(objects) / 2 > len(_number_by_value(distinct.tolist(), name)[1])


def _factorize_copies(objects: Array, name: str, most: int) -> Coded:
    places: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, objects), np.int32, len(objects))
    except TypeError as error:
        raise _not_labels(name, error) from error
    table, levels = _number_by_value(list(places), name)
    _check_count(levels, most, name)
    return Coded(codes.astype(code_dtype(len(levels))) if table is None else translate(codes, table), levels)


def _factorize_pieces(chunks: list[Any], name: str, most: int) -> Coded:
    """Of NumPy arrays or of Arrow's text. Python meets only the items that differ in their bytes."""
    rows = sum(map(len, chunks))
    if rows > SPAN_ROWS:  # each piece finds most levels again, so they are long; the cuts change no code
        size = min(-(-rows // threads.get_threads()), _LONGEST_PIECE)
        chunks = [chunk[span] for chunk in chunks for span in threads.spans(len(chunk), size)]

    def check(some: Any) -> None:  # before they all fill a table, or become Python objects
        if len(some) > most:
            _check_count(_number_by_value(_as_list(some[: 2 * most]), name)[1], most, name)

    codes, found = zip(*threads.run(partial(number_by_bytes, check=check), chunks), strict=True)
    distinct, places = found[0], None
    if len(found) > 1:
        join = np.concatenate if isinstance(distinct, np.ndarray) else sys.modules["pyarrow"].concat_arrays
        places, distinct = number_by_bytes(join(found), check)
    table, levels = _number_by_value(_as_list(distinct), name)
    _check_count(levels, most, name)
    if places is None:
        return Coded(codes[0] if table is None else translate(codes[0], table), levels)
    tables = np.split(places if table is None else table[places], np.cumsum(list(map(len, found))))
    whole = np.empty(rows, tables[0].dtype)
    outs = np.split(whole, np.cumsum(list(map(len, codes))))
    threads.run(lambda i: scans.translate(codes[i], tables[i], outs[i]), range(len(codes)))
    return Coded(whole, levels)


def _not_labels(name: str, found: Any) -> InputError:
    return InputError(f"{name} must hold labels (numbers, text or booleans), one in each row: {found}.")


def _as_list(array: Any) -> list[Any]:
    if not isinstance(array, np.ndarray):
        return array.to_pylist()
    if array.dtype.kind not in "mM":
        return array.tolist()
    # Python has no type for nanoseconds, and NumPy would give bare integers.
    coarse = array.astype(f"{array.dtype.kind}8[us]") if "ns" in array.dtype.name else array
    return [
        item.item() if item == fine or np.isnat(fine) else str(fine)
        for item, fine in zip(coarse, array, strict=True)
    ]


def _number_by_value(items: list[Any], name: str) -> tuple[Array | None, list[Any]]:
    """Each item's code, or None if that is its place, and the levels.

    Equal values may differ in their bytes (0.0 and -0.0, two copies of a string), so Python decides.
    """
    try:
        distinct = dict.fromkeys(items)
        if len(distinct) == len(items) and set(map(type, items)) <= _PLAIN_TYPES:
            return None, items
        known: dict[Any, int] = {}
        codes = {item: known.setdefault(_plain(item), len(known)) for item in distinct}
    except TypeError as error:
        raise _not_labels(name, error) from error
    if len(known) == len(items):
        return None, list(known)
    return np.fromiter(map(codes.__getitem__, items), code_dtype(len(known)), len(items)), list(known)


def _plain(item: Any) -> Any:
    if type(item) in (str, int, float, bool):
        return item if item == item else None
    if is_missing(item):
        return None
    item = item.item() if isinstance(item, np.generic) else item
    # Decimals, fractions and long doubles that a built-in number equals.
    if isinstance(item, Number) and not isinstance(item, int | float | complex):
        number: Any = item
        if number == (close := float(number)):
            return int(close) if close.is_integer() else close
    return item


def _factorize_native(native: Any, name: str, most: int) -> Coded:
    """Each library codes its own columns fastest. Their code for a null is -1."""
    check_codes(native, name)
    if comes_from(native, "pandas") and getattr(native.dtype, "storage", None) == "pyarrow":
        native = native.array.__arrow_array__()
    if comes_from(native, "pyarrow"):
        if native.num_chunks and str(native.type) in ("string", "large_string"):
            return _factorize_pieces(native.chunks, name, most)
        codes, levels, declared = _code_arrow(native, name, most)
    elif str(native.dtype).startswith(("object", "Object", "Null", "Decimal")):
        return _factorize_array(native.to_numpy(), name, most)
    else:
        coder = _code_polars if comes_from(native, "polars") else _code_pandas
        codes, levels, declared = coder(native, name, most)
    if has_nulls := len(codes) and codes.min() < 0:
        codes = np.where(codes < 0, len(levels), codes.astype(np.int32))
        levels.append(None)
    coded = Coded(codes.astype(code_dtype(len(levels))), levels, declared).renamed(levels, name)
    # An Arrow dictionary may list values, or a null, that no row has.
    if not declared and hasattr(getattr(native, "type", None), "index_type"):
        return coded.without_unused()
    return coded if has_nulls else coded.without_unused_missing()


def _code_pandas(column: Any, name: str, most: int) -> tuple[Array, list[Any], bool]:
    if column.dtype == "category":
        return column.array.codes, _categories_of(column), True
    codes, distinct = column.factorize()
    _check_count(distinct, most, name)
    return codes, distinct.tolist(), False


def _categories_of(column: Any) -> list[Any]:
    categories = column.dtype.categories
    # pandas would take its strings from Arrow one at a time.
    return (categories.to_numpy() if is_pandas_text(categories.dtype) else categories).tolist()


def _code_polars(column: Any, name: str, most: int) -> tuple[Array, list[Any], bool]:
    import polars

    if declared := column.dtype == polars.Enum:
        distinct, codes = column.dtype.categories, column.to_physical()
    else:
        distinct = column.unique().drop_nulls()
        _check_count(distinct, most, name)
        if column.dtype in (polars.String, polars.Categorical):
            distinct = distinct.cast(str).sort()
            codes = column.cast(polars.Enum(distinct)).to_physical()
        else:
            distinct, codes = distinct.sort(), column.rank("dense") - 1
    codes = codes.cast(polars.Int32).fill_null(-1) if codes.null_count() else codes
    return codes.to_numpy(), distinct.to_list(), declared


def _code_arrow(column: Any, name: str, most: int) -> tuple[Array, list[Any], bool]:
    import pyarrow as pa

    # Only an ordered dictionary declares an order: the others list their values as the rows brought them.
    declared = pa.types.is_dictionary(column.type) and column.type.ordered
    if pa.types.is_dictionary(column.type) and column.num_chunks > 1:
        # The chunks' levels together may be more than their index type can number.
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, declared))
    try:
        encoded = column.dictionary_encode().combine_chunks()
    except NotImplementedError as error:
        raise _not_labels(name, f"cast it from {column.type}") from error
    codes, distinct = encoded.indices, encoded.dictionary
    if not pa.types.is_dictionary(column.type):
        _check_count(distinct, most, name)
    codes = codes.cast("int32").fill_null(-1) if codes.null_count else codes
    return codes.to_numpy(), arrow_items(distinct), declared
