"""One part of the training data, read and checked, before the parts have agreed on levels and classes."""

import math
from collections.abc import Collection, Container
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import (
    Array,
    as_array,
    as_row_values,
    as_series,
    as_vector,
    flatten_column,
    is_pandas_text,
    kind_of,
    pandas_dtype,
)
from fastlogit.inputs.checks import Summary, check_aligned, check_lengths, summarise
from fastlogit.inputs.features import (
    ColumnRules,
    Features,
    Frame,
    as_frame,
    numbers_behind,
    read_features,
    take,
)
from fastlogit.inputs.keys import KeyColumns, Keys
from fastlogit.inputs.labels import MAX_CLASSES
from fastlogit.inputs.levels import Coded, TooManyLevels, factorize
from fastlogit.inputs.marks import values_of, without_marks
from fastlogit.inputs.missing import Faults, drop_mask, find_faults, has_missing_level
from fastlogit.inputs.notes import Notes
from fastlogit.inputs.row_numbers import may_number_rows, numbering_of
from fastlogit.rows.parts import Part
from fastlogit.terms.category import with_missing_levels
from fastlogit.terms.domains import Domains


class Batch(NamedTuple):
    features: Features
    y: Array | Coded  # an array holds shares of events, from 0 to 1
    weight: Array | None
    offset: Array | None
    cluster: Coded | None
    y_summary: Summary | None  # of shares
    notes: Notes
    first_row: int = 0
    dropped: int = 0
    gapped: Container[str] = ()  # the columns that may have missing values
    kept: Array | None = None  # the places of these rows among the part's, if some were dropped
    keys: Keys | None = None  # they include any cluster

    def named_columns(self) -> dict[str, Any]:
        return {"y": self.y, "sample_weight": self.weight, "offset": self.offset, "cluster": self.cluster}

    def checked_columns(self) -> dict[str, Any]:
        return self.named_columns() | dict(self.keys.gaps if self.keys else {})

    def faults(self) -> Faults:
        return find_faults(self.features, self.checked_columns(), self.first_row, self.gapped)


class Reading(NamedTuple):
    """The arguments that say how to read each part."""

    features: list[str] | None
    exclude: list[str]
    rules: ColumnRules
    drop_missing: bool
    labels_only: bool  # y is not to be taken for proportions
    gapped: Container[str] = ()
    wanted: Collection[str] = ()  # features whatever else they are, since a formula names them
    unread: Collection[str] = ()  # those of `exclude` that a part need not have
    domains: Domains | None = None  # given if there may be terms to compute
    keys: KeyColumns | None = None
    ordinal: bool = False  # only an ordered type declares the order of y

    def with_keys(self) -> tuple[list[str] | None, list[str], list[str]]:
        """The columns for a stream to read, those for it to leave out, and those that are only keys."""
        terms = [*(self.features or ()), *self.wanted]
        keys = [name for name in (self.keys.names if self.keys else ()) if name not in terms]
        features = None if self.features is None else [*self.features, *keys]
        return features, [name for name in self.exclude if name not in keys], keys


def read_batch(reading: Reading, raw: Part) -> Batch:
    frame, given = as_frame(raw.X), raw.row_values()
    check_aligned(X=raw.X, **given)
    named = {role: name for role, name in given.items() if isinstance(name, str)}
    names, rules, notes = reading.features, reading.rules, Notes()
    if frame is None and named:
        role, name = named.popitem()
        raise InputError(
            f"{role}={name!r} names a column, but X has no column names. Pass the values instead."
        )
    if frame is not None:
        frame.may_be_sparse &= reading.domains is None
        given |= {role: frame[name] for role, name in named.items()}
        if names is None:
            taken = {
                name for role, name in named.items() if role != "cluster" or name not in rules.categorical
            }.union(reading.keys.not_features(rules.categorical) if reading.keys else ())
            taken.difference_update(reading.wanted)
            names = [name for name in frame.names if name not in taken and name not in reading.exclude]
            notes.numberings = {
                name: numbering_of(frame[name], name)
                for name in filter(may_number_rows, names)
                if frame.rows and name not in rules.categorical and name not in reading.wanted
            }
        if reading.features is None and _is_own_column(raw.y, frame, names):
            raise InputError(
                f"y is column {raw.y.name!r} of X, which would then predict itself. "
                f"Pass y={str(raw.y.name)!r}, or drop the column from X."
            )
        if named.get("y") in names:
            raise InputError(f"The target {named['y']!r} is also in features={listing(names)}. Take it out.")
    exclude = [name for name in reading.exclude if name not in reading.unread]
    features = read_features(frame or raw.X, names, rules, notes, exclude)
    if reading.gapped:
        features = with_missing_levels(features, reading.gapped)
    y, y_summary = _read_marked_target(given["y"], reading, notes)
    weight = without_marks(as_row_values(given["sample_weight"], "sample_weight", features.rows), rules.na)
    offset = without_marks(as_row_values(given["offset"], "offset", features.rows), rules.na)
    keys = reading.keys and reading.keys.read(frame, given["cluster"], features.rows, rules.na)
    given["cluster"] = None if keys else given["cluster"]
    cluster = None if given["cluster"] is None else factorize(given["cluster"], "cluster", allow_missing=True)
    cluster, first = without_marks(cluster, rules.na), raw.first_row
    batch = Batch(
        features, y, weight, offset, cluster, y_summary, notes, first, gapped=reading.gapped, keys=keys
    )
    check_lengths(
        X=range(features.rows),
        y=y.codes if isinstance(y, Coded) else y,
        sample_weight=weight,
        offset=offset,
        cluster=cluster and cluster.codes,
    )
    dropped = drop_mask(features, batch.checked_columns(), reading.gapped) if reading.drop_missing else None
    if reading.domains and reading.domains.expressions:
        reading.domains.check(features.by_name(), features.rows, first, dropped)
    if dropped is None or not dropped.any():
        return batch
    return _without_rows(batch, dropped, reading.labels_only)


def _without_rows(batch: Batch, dropped: Array, labels_only: bool) -> Batch:
    kept = np.flatnonzero(~dropped)
    y, y_summary = read_target(take(batch.y, kept), labels_only)
    return batch._replace(
        features=batch.features.take(kept),
        y=y,
        y_summary=y_summary,
        weight=take(batch.weight, kept),
        offset=take(batch.offset, kept),
        cluster=take(batch.cluster, kept),
        keys=batch.keys and batch.keys[kept],
        dropped=len(dropped) - len(kept),
        kept=kept,
    )


def without_columns(names: Collection[str], batch: Batch) -> Batch:
    return batch._replace(features=batch.features.without(names))


def _read_marked_target(values: Any, reading: Reading, notes: Notes) -> tuple[Array | Coded, Summary | None]:
    y, summary = read_target(values, reading.labels_only)
    if not isinstance(y, Coded):
        return y, summary
    if reading.ordinal and getattr(getattr(values, "dtype", None), "ordered", True) is False:
        y = y._replace(declared=False)
    if any(isinstance(label, str) for label in y.levels):
        y = numbers_behind(y, None, reading.rules, notes) or y
        if None in notes.parsed and any(label % 1 for label in y.levels if label):
            return read_target(values_of(y), reading.labels_only)
    return without_marks(y, reading.rules.na), None


def _is_own_column(y: Any, frame: Frame, names: list[str]) -> bool:
    if not hasattr(y, "equals") or str(getattr(y, "name", None)) not in names:
        return False
    column = frame[str(y.name)]
    return type(column) is type(y) and bool(y.equals(column))


def read_target(y: Any, labels_only: bool) -> tuple[Array | Coded, Summary | None]:
    """Numbers from 0 to 1 stay as they are; anything else is coded."""
    if y is None:
        raise InputError("y is missing. Pass the outcome's values, or the name of its column in X.")
    if isinstance(y, Coded):
        return y, None
    if type(y) is np.ndarray and y.dtype.kind != "O":
        plain = y.dtype.kind in "biuf"
    elif isinstance(dtype := pandas_dtype(y), np.dtype) and dtype.kind in "biufO":
        y, plain = y.to_numpy(), dtype.kind != "O"
    elif is_pandas_text(dtype):
        plain = False
    elif (series := as_series(y)) is not None:
        y, dtype = series.to_native(), series.dtype
        plain = dtype.is_float() or ((dtype.is_integer() or dtype.is_boolean()) and not series.null_count())
    else:
        array = flatten_column(as_array(y, "y"), "y")
        y, plain = y if array.dtype.kind in "US" else array, array.dtype.kind in "biuf"
    if plain or kind_of(y) == "number":
        with suppress(InputError):  # words among the numbers make them all labels
            shares = as_vector(y, "y")
            summary = summarise(shares)
            # Python's numbers and nullable ones keep their own type as labels, unless they are proportions.
            if summary.low >= 0 and summary.high <= 1 and (not labels_only if summary.fractions else plain):
                return shares, summary
    try:
        return factorize(y, "y", allow_missing=True, most=MAX_CLASSES), None
    except TooManyLevels as error:
        raise InputError(f"{error} It must hold class labels, or proportions from 0 to 1.") from None


def has_faults(batch: Batch) -> bool:
    """Whether a label or a level is missing. Sums tell about the numbers."""
    if batch.keys and batch.keys.gaps:
        return True
    for column in (batch.y, batch.cluster):
        if isinstance(column, Coded) and None in column.levels:
            return True
    return has_missing_level(batch.features) or (
        batch.y_summary is not None and math.isnan(batch.y_summary.total)
    )
