"""Rows to watch, from memory or files. Gaps and new levels, which a model may refuse, are kept."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.arrays import Array, as_vector, comes_from, kind_of
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights
from fastlogit.inputs.features import ColumnRules, Features, as_frame, collected, read_features
from fastlogit.inputs.levels import Coded, factorize
from fastlogit.inputs.notes import Notes
from fastlogit.kernels.matrix.passes import IDENTITY
from fastlogit.model.record import Record
from fastlogit.rows.parts import InMemory, Part, Parts
from fastlogit.rows.streams import Batches, as_files, is_files
from fastlogit.terms.category import Category
from fastlogit.terms.schema import Schema


class Piece(NamedTuple):
    """Consecutive rows of a sample."""

    rows: int
    columns: dict[str, Any]  # a model's scores first, NaN where it would refuse the row; then the inputs
    weight: Array | None = None
    labels: Coded | None = None
    segments: Coded | None = None


class Roles(NamedTuple):
    """The names of the columns that are not inputs."""

    weight: str | None = None
    offset: str | None = None
    target: str | None = None
    by: str | None = None


def score_names(model: Record) -> list[str]:
    names = ["score"] if len(model.labels) == 2 else [f"score[{label}]" for label in model.labels]
    return names if set(names).isdisjoint(model.features) else [f"({name})" for name in names]


def check_measurable(model: Record, roles: Roles) -> None:
    """Scores that are not the model's probabilities can show drift, but not performance."""
    model.refuse_strata("A report of performance")
    if model.has_offset and not (roles.offset or model.offset_column):
        raise InputError("This model was fitted with an offset. Name the column that holds it with offset=.")


def column_names(X: Any) -> list[str] | None:
    """None for an array."""
    if is_files(X):
        from fastlogit.rows.files.reader import Reader

        return Reader(as_files(X), {}).column_names()
    frame = as_frame(X)
    return None if frame is None else frame.names


def read_scored(
    X: Any, model: Record, roles: Roles, cleanup: ExitStack, new_as_baseline: bool = False
) -> Parts:
    """The model's columns and its scores. X may also be a pair (X, y), or a callable that yields batches."""
    roles = roles._replace(offset=roles.offset or model.offset_column)
    if roles.offset is not None:
        model.check_takes_offset()

    def piece(part: Part) -> Piece:
        features = _dense(model.spec.schema.read(part.X))
        offset = None if roles.offset is None else as_vector(_column(part.X, roles.offset), roles.offset)
        if model.absorbed:
            effects = model.absorbed.of_rows(part.X, "baseline", model.spec.schema.na).total
            offset = effects if offset is None else effects + offset
        scores = _scores(model, features, offset, new_as_baseline)
        columns = dict(zip(score_names(model), scores.T, strict=True)) | dict(model.spec.columns_of(features))
        return _piece(features.rows, columns, part, roles)

    return _kept(_with_reader(X, model.spec.schema, roles, model), piece, cleanup)


def read_like(X: Any, schema: Schema, roles: Roles) -> Parts:
    """For one pass, so that files need not be kept."""

    def piece(part: Part) -> Piece:
        features = _dense(schema.read(part.X))
        columns = dict(zip(schema.features, features.by_name().values(), strict=True))
        return _piece(features.rows, columns, part, roles)

    return _kept(_with_reader(X, schema, roles), piece, None)


def read_reference(
    X: Any, names: list[str] | None, categorical: Collection[str], roles: Roles, cleanup: ExitStack
) -> tuple[Parts, Schema]:
    """Without a model, the reference says which columns are categories, and what their levels are."""
    notes, from_files, na = Notes(), is_files(X), as_files(X).na if is_files(X) else None
    if from_files:
        from fastlogit.rows.files.columns import Numbers
        from fastlogit.rows.files.reader import Reader

        unwanted = [name for name in column_names(X) or () if name not in [*(names or ()), roles.weight]]
        weight = {} if roles.weight is None else {roles.weight: Numbers()}
        X = Reader(as_files(X), weight, others=True, categorical=list(categorical), exclude=unwanted)
        names = [name for name in X.columns if name != roles.weight]

    def piece(part: Part) -> Piece:
        # The reader has settled a file's types, which one batch alone might not show.
        text = [name for name in names or () if from_files and kind_of(part.X[name]) == "text"]
        features = _dense(read_features(part.X, names, ColumnRules({*categorical, *text}), notes))
        return _piece(features.rows, dict(features.by_name()), part, roles)

    pieces = _kept(X, piece, cleanup)
    if notes.refused:
        warn(f"Left out {listing(list(notes.refused))}. {' '.join(notes.refused.values())}")
    levels = pieces.total(_levels, lambda a, b: {name: own and own | b[name] for name, own in a.items()})
    if not levels:
        raise InputError("No column is left to compare. The samples need numbers or levels under one name.")
    categories = {
        name: Category(name, [level for level in own if level is not None])
        for name, own in levels.items()
        if own is not None
    }
    return pieces, Schema(
        len(levels), None if names is None else list(levels), categories, na=tuple(na or ())
    )


def _levels(piece: Piece) -> dict[str, Any]:
    """For each column, a category's values in order as the keys of a dict, or None for numbers."""
    return {
        name: dict.fromkeys(column.without_unused().levels) if isinstance(column, Coded) else None
        for name, column in piece.columns.items()
    }


def _with_reader(X: Any, schema: Schema, roles: Roles, model: Record | None = None) -> Any:
    if not is_files(X):
        return X
    from fastlogit.rows.files.columns import Groups, KnownLevels, Numbers, model_columns
    from fastlogit.rows.files.reader import Reader

    columns = model_columns((model or schema).known_values, roles.offset)
    for name, reader in (
        (roles.weight, Numbers()),
        (roles.target, KnownLevels(model.labels if model else ())),
        (roles.by, Groups()),
    ):
        if name is not None:
            columns.setdefault(name, reader)
    return Reader(as_files(X, schema.na), columns)


def is_pair(X: Any) -> bool:
    return isinstance(X, tuple) and len(X) == 2 and not is_files(X) and hasattr(X[0], "shape")


def _kept(X: Any, piece: Callable[[Part], Piece], cleanup: ExitStack | None) -> Parts:
    """Until `cleanup` closes, batches are kept on disk, since quantiles take several passes."""
    if comes_from(X, "dask"):
        raise InputError("A sample must be in memory or in files. Compute it, or write it to Parquet.")
    if callable(X):
        batches = Batches(Part(X), progress=False)
        return batches.map(piece) if cleanup is None else batches.keep(piece, cleanup)
    whole = piece(Part(*X) if is_pair(X) else Part(collected(X)))
    if not whole.rows:
        raise InputError("A sample has no rows. Each needs at least one.")
    return InMemory(whole)


def _dense(features: Features) -> Features:
    if features.sparse is not None:
        raise InputError("Stability needs dense columns, and these are sparse. Make them dense.")
    return features


def _column(X: Any, name: str) -> Any:
    if (frame := as_frame(X)) is None or not isinstance(name, str):
        raise InputError("The target, the weights and the offset are names of columns, in frames or files.")
    return frame[name]


def _piece(rows: int, columns: dict[str, Any], part: Part, roles: Roles) -> Piece:
    weight = None if roles.weight is None else as_vector(_column(part.X, roles.weight), "sample_weight")
    if weight is not None and rows:
        check_weights(weight)
    coded = partial(factorize, allow_missing=True)
    y = part.y if part.y is not None or roles.target is None else _column(part.X, roles.target)
    if part.y is not None:
        check_aligned(X=part.X, y=y)
        check_lengths(X=range(rows), y=y)
    segments = None if roles.by is None else coded(_column(part.X, roles.by), "by")
    return Piece(rows, columns, weight, None if y is None else coded(y, "y"), segments)


def _scores(model: Record, features: Features, offset: Array | None, new_as_baseline: bool) -> Array:
    """A column for each score. A stand-in lets a row with an unknown level through, to be blanked after."""
    refused, columns = [], dict(features.columns or {})
    for name, category in model.spec.schema.categories.items():
        column: Any = columns[name]
        unknown = [category.place_of(level) is None for level in column.levels]
        if any(unknown):
            if not new_as_baseline:
                refused.append(column.rows_with(unknown))
            known = [
                category.levels[0] if new else own for own, new in zip(column.levels, unknown, strict=True)
            ]
            columns[name] = column.renamed(known, name)
    times = partial(model.spec.times, features._replace(columns=columns) if columns else features)
    link = model.family.link if model.strata is None else IDENTITY  # a stratum's row has no probability alone
    scores, finite = times(model.centred_coef, offset, link)
    if not finite:
        refused.append(~np.isfinite(times(model.centred_coef, offset, IDENTITY)[0]).all(axis=1))
    for rows in refused:
        scores[rows] = np.nan
    return scores
