"""Columns of labels, levels or groups, as integer codes."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import (
    SCAN_ROWS,
    Array,
    as_array,
    as_series,
    flatten_column,
    is_missing,
    missing_error,
)
from fastlogit.errors import InputError
from fastlogit.kernels import hashing, scans, threads
from fastlogit.kernels.columns import describe


class Coded(NamedTuple):
    """Row i is `levels[codes[i]]`. Levels are distinct and in no set order; None is a missing value."""

    codes: Array
    levels: list[Any]
    declared: bool = False  # the column's type fixes the levels and their order; some may have no rows

    def rows_with(self, wanted: list[bool]) -> Array:
        """The mask of the rows whose level is wanted."""
        return translate(self.codes, np.array(wanted, bool))

    def missing(self) -> Array | None:
        if None not in self.levels:
            return None
        return self.rows_with([level is None for level in self.levels])

    def without_unused(self) -> "Coded":
        used = self.counts() > 0
        if used.all():
            return self
        levels = [level for level, kept in zip(self.levels, used, strict=True) if kept]
        return Coded(
            translate(self.codes, (np.cumsum(used) - 1).astype(self.codes.dtype)), levels, self.declared
        )

    def counts(self) -> Array:
        return self.totals(None).astype(np.int64)

    def totals(self, weights: Array | None) -> Array:
        """The weight of each level."""

        def tally(rows: slice) -> Array:
            out = np.zeros(len(self.levels))
            scans.tally(self.codes[rows], describe(None if weights is None else weights[rows]), out)
            return out

        return threads.fold(tally, threads.spans(len(self.codes), max(SCAN_ROWS, len(self.levels))))


def code_dtype(levels: int) -> type[np.integer[Any]]:
    return np.uint8 if levels <= 256 else np.int32


def translate(codes: Array, table: Array) -> Array:
    """`table[codes]`, on the pool."""
    out = np.empty(len(codes), table.dtype)
    threads.run(
        lambda rows: scans.translate(codes[rows], table, out[rows]), threads.spans(len(codes), SCAN_ROWS)
    )
    return out


def sort_levels(levels: Any) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def factorize(values: Any, name: str, *, allow_missing: bool = False) -> Coded:
    """Code any column of hashable values."""
    series = as_series(values)
    if series is None:
        array = as_array(values, name)
        if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
            array = np.asarray(
                values, dtype=object
            )  # NumPy would turn a NaN or a number among words into text
        coded = _factorize_array(flatten_column(array, name), name)
    elif series.dtype.is_numeric() and not series.null_count():
        coded = _factorize_array(series.to_numpy(), name)
    else:
        coded = _factorize_series(series, name)
    if not allow_missing and (missing := coded.missing()) is not None:
        raise missing_error(name, missing)
    return coded


def _factorize_array(array: Array, name: str) -> Coded:
    if array.dtype.kind in "cV":
        raise InputError(f"{name} must hold labels (numbers, text or booleans), not {array.dtype}.")
    if array.dtype.kind == "T":
        array = array.astype(object)
    parts = threads.spans(len(array), SCAN_ROWS)
    numbered = threads.run(lambda rows: _number_by_bytes(array[rows]), parts)
    # Equal values may differ in their bytes (0.0 and -0.0, two copies of a string), so Python decides.
    known: dict[Any, int] = {}
    try:
        tables = [[known.setdefault(item, len(known)) for item in items] for _, items in numbered]
    except TypeError as error:
        raise InputError(f"{name} must hold labels (numbers, text or booleans): {error}.") from error
    merged: dict[Any, int] = {}
    final = np.array([merged.setdefault(_plain(item), len(merged)) for item in known], code_dtype(len(known)))
    if len(parts) == 1 and len(merged) == len(tables[0]):
        return Coded(numbered[0][0], list(merged))
    codes = np.empty(len(array), final.dtype)
    threads.run(
        lambda i: scans.translate(numbered[i][0], final[tables[i]], codes[parts[i]]), range(len(parts))
    )
    return Coded(codes, list(merged))


def _plain(item: Any) -> Any:
    if type(item) in (str, int):
        return item
    return None if is_missing(item) else item.item() if isinstance(item, np.generic) else item


def _number_by_bytes(array: Array) -> tuple[Array, list[Any]]:
    """Codes and distinct items. Objects are told apart by their addresses."""
    for room in (256, 1 << len(array).bit_length()):
        firsts, codes = np.empty(room, np.int64), np.empty(len(array), code_dtype(room))
        slots = np.zeros(max(2 * room, 2048), np.int32)
        found = hashing.number_items(
            array.ctypes.data, array.strides[0], array.itemsize, slots, firsts, codes
        )
        if found >= 0:
            break
    return codes, array[firsts[:found]].tolist()


def _factorize_series(series: Any, name: str) -> Coded:
    """Each library codes its own columns fastest. Their code for a null is -1."""
    native, declared = series.to_native(), False
    if series.implementation.is_pandas_like():
        if native.dtype == object:
            return _factorize_array(native.to_numpy(), name)
        declared = native.dtype == "category"
        codes, levels = (native.array.codes, native.cat.categories) if declared else native.factorize()
        levels = levels.tolist()
    elif series.implementation.is_polars():
        import polars

        declared = native.dtype == polars.Enum
        if native.dtype not in (polars.Enum, polars.String, polars.Categorical):
            return _factorize_array(np.asarray(native.to_list(), dtype=object), name)
        levels = (native.dtype.categories if declared else native.unique().drop_nulls().cast(str)).to_list()
        codes = native.cast(polars.Enum(levels)).to_physical()
        codes = (codes.cast(polars.Int32).fill_null(-1) if codes.null_count() else codes).to_numpy()
    else:
        encoded = native.dictionary_encode().unify_dictionaries().combine_chunks()
        declared = encoded.type == native.type
        levels, codes = encoded.dictionary.to_pylist(), encoded.indices
        codes = (codes.cast("int32").fill_null(-1) if codes.null_count else codes).to_numpy()
    levels = [_plain(level) for level in levels]
    if len(codes) and codes.min() < 0:
        codes = np.where(codes < 0, len(levels), codes.astype(np.int32))
        levels.append(None)
    return Coded(codes.astype(code_dtype(len(levels))), levels, declared)
