"""Rows that have been read and checked once, from which each fit takes its own."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_row_values, computed_together
from fastlogit.inputs.chunks import Chunks
from fastlogit.inputs.features import Features, as_frame, collected
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.marks import as_marks, without_marks
from fastlogit.inputs.options import names_in
from fastlogit.progress import progress_bar
from fastlogit.rows.files.source import rereading
from fastlogit.rows.parts import ROLES, Part
from fastlogit.rows.streams import as_files, is_files
from fastlogit.terms.category import MISSING
from fastlogit.training.prepare import prepare
from fastlogit.training.recipe import formula_in
from fastlogit.training.training import Training


class Rows(NamedTuple):
    features: Features
    y: Array | Coded  # an array holds shares of the class 1
    weight: Array | None
    offset: Array | None
    cluster: Array | None  # numbers

    @classmethod
    def of(cls, training: Training) -> "Rows":
        (batch,) = training.batches.held
        cluster = None if batch.cluster is None else batch.cluster.codes
        return cls(joined(batch.features), batch.y, batch.weight, batch.offset, cluster)

    def take(self, rows: Array) -> "Rows":
        return Rows(take_features(self.features, rows), *(_take(values, rows) for values in self[1:]))


def joined(features: Features) -> Features:
    """With each column in one piece."""
    if features.columns is None:
        return features
    columns = {name: np.asarray(c) if isinstance(c, Chunks) else c for name, c in features.columns.items()}
    return features._replace(columns=columns)


def _take(values: Any, rows: Array) -> Any:
    """A coded column keeps all its levels."""
    if isinstance(values, Coded):
        return values._replace(codes=values.codes.take(rows))
    if values is None:
        return None
    # `take` is faster, but would first copy the whole of a strided array.
    return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]


def take_features(features: Features, rows: Array) -> Features:
    if features.columns is not None:
        columns = {name: _take(column, rows) for name, column in features.columns.items()}
        return features._replace(rows=len(rows), columns=columns)
    return (
        features.take(rows) if features.matrix is None else Features(len(rows), _take(features.matrix, rows))
    )


def as_input(features: Features) -> Any:
    """The columns in a form that `fit` and a model take as X."""
    if features.sparse is not None:
        if features.sparse_names is None:
            return features.sparse.to_scipy()
        import pandas  # only its frames have sparse columns

        matrix = features.sparse.to_scipy().tocsc()
        arrays = (
            pandas.arrays.SparseArray(matrix[:, [j]].toarray()[:, 0], fill_value=0)
            for j in range(matrix.shape[1])
        )
        return pandas.DataFrame(dict(zip(features.sparse_names, arrays, strict=True)))
    if not features.columns:
        return np.zeros((features.rows, 0)) if features.matrix is None else features.matrix
    return {
        name: _values(column) if isinstance(column, Coded) else column
        for name, column in features.columns.items()
    }


def _values(column: Coded) -> Array:
    return np.fromiter((None if level == MISSING else level for level in column.levels), object)[column.codes]


def in_memory(
    X: Any, y: Any, data: Any, progress: bool, keys: Sequence[str] = (), targets: Sequence[str] = ()
) -> tuple[Any, Any, Any]:
    """X, y and the data options, with files read and queries run. Files also give `keys` and `targets`."""
    if is_files(X):
        files = as_files(X, as_marks(data.get("na")))
        table = rereading(lambda: _read_files(files, y, data, progress, keys, targets))
        left = [name for name in data.get("exclude") or () if name in table]
        return table, y, data | {"exclude": left, "na": data.get("na") if files.na is None else files.na}
    if callable(X):
        raise InputError("Many fits need the rows in memory or in files, not in batches. Join the batches.")
    roles = [role for role in ROLES[1:] if role in data]
    X, y, *values = computed_together(collected(X), y, *(data[role] for role in roles))
    return X, y, data | dict(zip(roles, values, strict=True))


def _read_files(
    files: Any, y: Any, data: Any, progress: bool, keys: Sequence[str], targets: Sequence[str]
) -> dict[str, Any]:
    from fastlogit.rows import whole
    from fastlogit.rows.files.columns import Groups, Target
    from fastlogit.rows.files.reader import training_reader

    formula = formula_in(y, files)
    raw = Part(files, formula.target if formula else y, *(data.get(role) for role in ROLES[1:]))
    categorical, exclude = (names_in(data.get(option)) for option in ("categorical", "exclude"))
    features = None if data.get("features") is None else names_in(data["features"])
    if formula is not None:
        categorical += [factor.column for factor in formula.factors if factor.function == "C"]
        if features is not None or not formula.has_dot:
            named = [name for factor in formula.factors for name in factor.expression.inputs]
            features = [name for name in [*(features or ()), *named] if name != formula.target]
    reader = training_reader(files, raw, features, categorical, exclude)
    reader.columns |= {name: Groups() for name in keys} | {name: Target(shares=True) for name in targets}
    batches = []
    with progress_bar(progress, "Reading", "rows") as advance:
        for batch in reader():
            batches.append(batch)
            advance(len(batch.table))
    return whole.joined(batches).frame()


def kept_rows(X: Any, y: Any, data: Any, training: Training) -> Array | None:
    """The numbers of the rows that have no missing value, or None for all.

    They go through the reading as an offset, so that the rules for dropping a row stay in one place.
    """
    survey, offset = training.survey, data.get("offset")
    if not survey.dropped:
        return None
    numbers = np.arange(survey.rows + survey.dropped) + 0.25  # unlike any number that `na` may list
    if offset is not None:
        frame = as_frame(X)
        values = frame[offset] if frame is not None and isinstance(offset, str) else offset
        values = without_marks(as_row_values(values, "offset", len(numbers)), training.spec.schema.na)
        numbers[np.isnan(values)] = np.nan
    unused = isinstance(offset, str) and offset not in training.spec.schema.features
    exclude = [*names_in(data.get("exclude")), *[offset] * unused]
    with ExitStack() as cleanup:
        again = prepare(X, y, data | {"offset": numbers, "exclude": exclude}, cleanup)
        return again.batches.held[0].offset.astype(np.int64)
