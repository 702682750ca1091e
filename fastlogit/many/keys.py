"""The columns that say which group a row is in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.features import as_frame, as_level
from fastlogit.inputs.labels import observed_levels
from fastlogit.inputs.levels import Coded, factorize, translate
from fastlogit.inputs.marks import without_marks
from fastlogit.kernels.many.ordering import place_rows

NO_GROUP = -1  # the code of a row whose key is missing


class Groups(NamedTuple):
    labels: list[Any]  # in order; tuples, if there are several keys
    codes: Array  # each row's place among them


def key_names(by: Any, columns: Sequence[str] | None = None) -> list[str]:
    """The columns that `by` names, or none if it holds the values. A list of texts may be either."""
    if isinstance(by, str | int | np.integer):
        return [str(by)]
    if isinstance(by, list | tuple) and by and all(isinstance(item, str) for item in by):
        return list(by) if columns is None or by[0] in columns else []
    return []


def read_groups(X: Any, by: Any, names: list[str], na: Sequence[str] | None) -> Groups:
    frame = as_frame(X)
    if by is None:
        raise InputError("by is missing. Pass each row's group, or the name of its column in X.")
    if names and frame is None:
        raise InputError(f"by={by!r} names a column, but X has no column names. Pass the values instead.")
    if not names:
        check_aligned(X=X, by=by)
    columns = [frame[name] for name in names] if frame and names else [by]
    keys = [_ordered(without_marks(factorize(column, "by", allow_missing=True), na)) for column in columns]
    return keys[0] if len(keys) == 1 else _combined(keys)


def _ordered(coded: Coded) -> Groups:
    """With labels that a file can hold."""
    if not set(map(type, coded.levels)) <= {int, str}:
        coded = coded._replace(levels=[None if level is None else as_level(level) for level in coded.levels])
    known = coded._replace(
        levels=coded.levels if coded.declared else [v for v in coded.levels if v is not None]
    )
    labels = [level for level in observed_levels(known) if level is not None]
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    table = np.array([places.get(level, NO_GROUP) for level in coded.levels], np.int32)
    return Groups(list(places), translate(coded.codes, table))


def _combined(keys: list[Groups]) -> Groups:
    check_lengths(**{f"key {k}": key.codes for k, key in enumerate(keys)})
    complete = np.flatnonzero(np.logical_and.reduce([key.codes != NO_GROUP for key in keys]))
    numbers = np.zeros(len(complete), np.int64)
    for key in keys:
        _, firsts, numbers = np.unique(
            numbers * len(key.labels) + key.codes[complete], return_index=True, return_inverse=True
        )
    codes = np.full(len(keys[0].codes), NO_GROUP, np.int32)
    codes[complete] = numbers
    parts = [[key.labels[code] for code in key.codes[complete[firsts]].tolist()] for key in keys]
    return Groups(list(zip(*parts, strict=True)), codes)


def rows_by_group(codes: Array, count: int) -> tuple[Array, Array]:
    """The row numbers in the order of their groups, and where each group starts, then where the last ends.

    Rows of no group come first.
    """
    shifted = codes + np.int32(1)
    ends = np.cumsum(Coded(shifted, [None] * (count + 1)).counts())
    order = np.empty(len(codes), np.int64)
    place_rows(shifted, np.append(0, ends[:-1]), order)
    return order, ends
