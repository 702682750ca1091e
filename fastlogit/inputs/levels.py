"""Columns of labels, levels or groups, as integer codes."""

import sys
from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import (
    Array,
    as_array,
    as_series,
    comes_from,
    flatten_column,
    is_missing,
    is_pandas_text,
    missing_error,
    pandas_dtype,
)
from fastlogit.inputs.indices import check_codes
from fastlogit.kernels.inputs import hashing, scans
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import address_of, describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS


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
        known: dict[Any, int] = {}
        table = _number_by_value(levels, known, name)
        if len(known) == len(levels):
            return self._replace(levels=list(known))
        return Coded(
            translate(self.codes, np.array(table, code_dtype(len(known)))), list(known), self.declared
        )

    def counts(self) -> Array:
        return self.totals(None).astype(np.int64)

    def totals(self, weights: Array | None) -> Array:
        """The weight of each level."""

        def tally(rows: slice) -> Array:
            out = np.zeros(len(self.levels))
            scans.tally(self.codes[rows], describe(None if weights is None else weights[rows]), out)
            return out

        return threads.fold(tally, threads.spans(len(self.codes), max(SPAN_ROWS, len(self.levels))))


def code_dtype(levels: int) -> type[np.integer[Any]]:
    return np.uint8 if levels <= 256 else np.int32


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
    dtype = pandas_dtype(values)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufO":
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


def _check_count(count: int, most: int, name: str, examples: list[Any]) -> None:
    if count > most:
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
    parts = threads.spans(len(array), SPAN_ROWS)
    numbered = threads.run(lambda rows: number_by_bytes(array[rows]), parts)
    if len(parts) > 1 and array.dtype != object and 256 < len(numbered[0][1]) <= most:
        numbered = [_merge_by_bytes(numbered, parts)]
        parts = [slice(0, len(array))]
    known: dict[Any, int] = {}
    tables: list[list[int]] = [[] for _ in parts]
    for table, (_, distinct) in zip(tables, numbered, strict=True):
        for some in threads.spans(len(distinct), 4096):
            items = _as_list(distinct[some])
            table += _number_by_value(items, known, name)
            _check_count(len(known) - (None in known), most, name, items[:3])
    if len(parts) == 1 and len(known) == len(tables[0]):
        return Coded(numbered[0][0], list(known))
    codes = np.empty(len(array), code_dtype(len(known)))
    threads.run(
        lambda i: scans.translate(numbered[i][0], np.array(tables[i], codes.dtype), codes[parts[i]]),
        range(len(parts)),
    )
    return Coded(codes, list(known))


def _merge_by_bytes(numbered: list[tuple[Array, Array]], parts: list[slice]) -> tuple[Array, Array]:
    """Join the parts' codes in compiled code, so that Python meets each of many items once."""
    places, distinct = number_by_bytes(np.concatenate([items for _, items in numbered]))
    tables = np.split(places, np.cumsum([len(items) for _, items in numbered]))
    codes = np.empty(parts[-1].stop, places.dtype)
    threads.run(lambda i: scans.translate(numbered[i][0], tables[i], codes[parts[i]]), range(len(parts)))
    return codes, distinct


def _not_labels(name: str, found: Any) -> InputError:
    return InputError(f"{name} must hold labels (numbers, text or booleans), one in each row: {found}.")


def _as_list(array: Array) -> list[Any]:
    if array.dtype.kind not in "mM":
        return array.tolist()
    # Python has no type for nanoseconds, and NumPy would give bare integers.
    coarse = array.astype(f"{array.dtype.kind}8[us]") if "ns" in array.dtype.name else array
    return [
        item.item() if item == fine or np.isnat(fine) else str(fine)
        for item, fine in zip(coarse, array, strict=True)
    ]


def _number_by_value(items: list[Any], known: dict[Any, int], name: str) -> list[int]:
    """Equal values may differ in their bytes (0.0 and -0.0, two copies of a string), so Python decides."""
    try:
        numbers = {item: known.setdefault(_plain(item), len(known)) for item in dict.fromkeys(items)}
    except TypeError as error:
        raise _not_labels(name, error) from error
    return list(map(numbers.__getitem__, items))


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


def number_by_bytes(array: Array) -> tuple[Array, Array]:
    """Codes and distinct items. Objects are told apart by their addresses."""
    for room in (256, 1 << len(array).bit_length()):
        firsts, codes = np.empty(room, np.int64), np.empty(len(array), code_dtype(room))
        slots = np.zeros(max(2 * room, 2048), np.int32)
        found = hashing.number_items(
            address_of(array), array.strides[0], array.itemsize, slots, firsts, codes
        )
        if found >= 0:
            break
    return codes, array[firsts[:found]]


def _factorize_native(native: Any, name: str, most: int) -> Coded:
    """Each library codes its own columns fastest. Their code for a null is -1."""
    check_codes(native, name)
    if comes_from(native, "pandas") and hasattr(native.dtype, "pyarrow_dtype"):
        native = native.array.__arrow_array__()
    if comes_from(native, "pyarrow"):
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
        return column.array.codes, column.cat.categories.tolist(), True
    codes, distinct = column.factorize()
    _check_count(len(distinct), most, name, distinct[:3].tolist())
    return codes, distinct.tolist(), False


def _code_polars(column: Any, name: str, most: int) -> tuple[Array, list[Any], bool]:
    import polars

    if declared := column.dtype == polars.Enum:
        distinct, codes = column.dtype.categories, column.to_physical()
    else:
        distinct = column.unique().drop_nulls()
        _check_count(len(distinct), most, name, distinct[:3].to_list())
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
        _check_count(len(distinct), most, name, distinct[:3].to_pylist())
    codes = codes.cast("int32").fill_null(-1) if codes.null_count else codes
    return codes.to_numpy(), distinct.to_pylist(), declared
