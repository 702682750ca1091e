"""Columns that say which group each row is in. They stay arrays, since the groups may be millions."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, as_series, read_only
from fastlogit.inputs.distinct import number_by_bytes
from fastlogit.inputs.features import Frame, as_level
from fastlogit.inputs.levels import factorize, translate
from fastlogit.inputs.marks import without_marks
from fastlogit.inputs.missing import column_place
from fastlogit.kernels.runtime import threads


class Key(NamedTuple):
    """Row i is `levels[codes[i]]`. The levels are sorted, and are all numbers or all text."""

    codes: Array
    levels: Array
    missing: Array | None = None  # a mask; those rows' codes mean nothing


def read_key(values: Any, name: str, na: Sequence[str] | None = None) -> Key:
    numbers = None if na else _plain_numbers(values)
    if numbers is not None and (key := _of_close_numbers(numbers)) is not None:
        return key
    if numbers is not None:
        codes, distinct = number_by_bytes(numbers)
        known = distinct == distinct
        found = distinct[known]
    else:
        coded = without_marks(factorize(values, name, allow_missing=True), na)
        codes, known = coded.codes, np.array([level is not None for level in coded.levels], bool)
        found = _as_array([as_level(level) for level in coded.levels if level is not None], name)
    if found.dtype.kind == "f":
        if np.isinf(found).any():
            raise InputError(f"{name} has an infinite value. Replace it or drop its rows.")
        if found.dtype.itemsize < 8:  # 0.1 as float32 is still the level 0.1
            found = np.where(found % 1 == 0, found, found.astype(str).astype(float))
        if (found % 1 == 0).all() and np.abs(found).max(initial=0) < 2**63:
            found = found.astype(np.int64)
    levels, places = np.unique(found, return_inverse=True)
    table = np.zeros(len(known), np.int32)
    table[known] = places
    missing = None if known.all() else ~known[codes]
    return Key(translate(codes, table), levels, missing if missing is not None and missing.any() else None)


def _of_close_numbers(numbers: Array) -> Key | None:
    """Whole numbers in a narrow range index a table, which is many times faster than hashing them."""
    if numbers.dtype.kind != "i" or not len(numbers):
        return None
    low, high = int(numbers.min()), int(numbers.max())
    if high - low > min(2 * len(numbers), 2**30):
        return None
    places, present = np.subtract(numbers, low, dtype=np.int64), np.zeros(high - low + 1, bool)
    present[places] = True
    return Key((np.cumsum(present, dtype=np.int32) - 1).take(places), np.flatnonzero(present) + low)


def _plain_numbers(values: Any) -> Array | None:
    if type(values) is not np.ndarray:
        series = as_series(values)
        if series is None or not (series.dtype.is_float() or series.dtype.is_integer()):
            return None
        if series.dtype.is_integer() and series.null_count():  # as floats, long ones would lose digits
            return None
        values = series.to_numpy()
    return values if values.ndim == 1 and values.dtype.kind in "iuf" else None


def _as_array(levels: list[Any], name: str) -> Array:
    texts = [level for level in levels if isinstance(level, str)]
    if texts and len(texts) < len(levels):
        raise InputError(f"{name} holds numbers and text, such as {listing(texts, 3)}. Give it one type.")
    array = np.array(levels) if levels else np.zeros(0, np.int64)
    exact = array.dtype.kind not in "fO" or (array.dtype.kind == "f" and array.tolist() == levels)
    return array if exact else np.array(list(map(str, levels)))  # whole numbers beyond 64 bits


def merged_levels(name: str, parts: Sequence[Array]) -> Array:
    """Of the same column in several parts."""
    used = [levels for levels in parts if len(levels)] or parts[:1]
    if len({levels.dtype.kind == "U" for levels in used}) > 1:
        raise InputError(f"Column {name!r} holds numbers in one part of X and text in another.")
    return used[0] if len(used) == 1 else np.unique(np.concatenate(used))


@dataclass(frozen=True)
class Keys:
    """Several such columns of one part. Its groups are numbered through one column after another."""

    codes: Array  # a column for each
    levels: list[Array]
    gaps: Mapping[str, Array] = field(default_factory=dict)  # by place, NaN in the rows that lack a value
    places: Array | None = None  # each group's number among those of all the parts, if that is another

    @classmethod
    def read(cls, columns: Mapping[str, Any], rows: int, na: Sequence[str] | None) -> "Keys":
        """`columns` is by the words for each in a message."""
        keys = threads.run(lambda place: read_key(columns[place], place, na), list(columns))
        codes, first, gaps = np.empty((rows, len(keys)), np.int32), 0, {}
        for place, key, column in zip(columns, keys, codes.T, strict=True):
            if len(key.codes) != rows:
                raise InputError(f"X has {rows:,} rows, but {place} has {len(key.codes):,}.")
            np.add(key.codes, first, out=column)
            first += len(key.levels)
            if key.missing is not None:
                gaps[place] = np.where(key.missing, np.nan, 0.0)
        return cls(read_only(codes), [key.levels for key in keys], gaps)

    def __getitem__(self, rows: Any) -> "Keys":
        """Some rows, which must be complete."""
        return replace(self, codes=read_only(self.codes[rows]), gaps={})

    @property
    def edges(self) -> list[int]:
        """Where each column's groups start, and where the last one's end."""
        return np.cumsum([0, *map(len, self.levels)]).tolist()

    def reordered(self, order: list[int]) -> "Keys":
        codes, edges, first = np.empty_like(self.codes), self.edges, 0
        for column, c in zip(codes.T, order, strict=True):
            np.add(self.codes[:, c], first - edges[c], out=column)
            first += len(self.levels[c])
        return Keys(read_only(codes), [self.levels[c] for c in order])

    def among(self, levels: Sequence[Array]) -> "Keys":
        """With its `places` among these levels, which include its own."""
        if list(map(len, levels)) == list(map(len, self.levels)):
            return self
        starts = np.cumsum([0, *map(len, levels)])
        places = [
            start + np.searchsorted(whole, own.astype(whole.dtype))
            for start, whole, own in zip(starts, levels, self.levels, strict=False)
        ]
        return replace(self, places=np.concatenate(places))

    def shared_codes(self) -> Array:
        """`codes` in the numbers of all the parts."""
        return self.codes if self.places is None else self.places.astype(np.int32)[self.codes]

    def own(self, values: Array, columns: int) -> Array:
        """Of values for all the parts' groups, those for this part's in its first so many columns."""
        count = self.edges[columns]
        return values[:count] if self.places is None else values[self.places[:count]]


class KeyColumns(NamedTuple):
    """Which columns to read as `Keys`: those of X that are named, then any whose values are given."""

    absorbed: list[str]
    clusters: list[str]  # the names that are not absorbed too
    given: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return [*self.absorbed, *self.clusters]

    def not_features(self, categorical: Container[str]) -> set[str]:
        """Like a single cluster column, one of two is a term too if it is called a category."""
        return {*self.absorbed, *(name for name in self.clusters if name not in categorical)}

    def read(self, frame: Frame | None, cluster: Any, rows: int, na: Sequence[str] | None) -> Keys:
        """`cluster` is the part's values of that argument, if it has any."""
        if frame is None and self.names:
            raise InputError(
                f"X has no column names, so {listing(self.names)} cannot be found. Pass a frame."
            )
        columns = {column_place(name): frame[name] for name in self.names if frame}
        return Keys.read(columns | self.given | ({} if cluster is None else {"cluster": cluster}), rows, na)


def lists_columns(cluster: Any) -> bool:
    """Whether `cluster` is a list of columns, and not the rows' values."""
    return (
        isinstance(cluster, list | tuple)
        and 0 < len(cluster) <= 3
        and all(isinstance(item, str) or np.ndim(item) == 1 for item in cluster)
    )
