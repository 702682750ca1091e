"""Everything that is wrong with the input of a fit, so that one more try is enough."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.cli import scoring
from fastlogit.data.batch import ROLES
from fastlogit.data.files.reader import BadColumns, Reader
from fastlogit.data.files.source import FileBatch, rereading
from fastlogit.data.training import DataOptions, prepare
from fastlogit.errors import InputError


def list_faults(reader: Reader, target: str, data: DataOptions) -> list[str]:
    """Each check stops a fit at its first fault, so here they are run apart. It uses up the reader."""
    faults: list[str] = []
    while True:
        try:
            return list(dict.fromkeys(faults + rereading(lambda: _content_faults(reader, target, data))))
        except BadColumns as error:
            faults += str(error).splitlines()
            if not {target, *(data.get(role) for role in ROLES)}.isdisjoint(error.columns):
                return faults
            for name in error.columns:
                del reader.columns[name]
        except InputError as error:  # the rows below cannot be read
            return [*faults, str(error)]


def _content_faults(reader: Reader, target: str, data: DataOptions) -> list[str]:
    gaps: dict[str, str] = {}
    for batch in reader():
        for name in batch.table.column_names:
            row = pc.index(pc.is_null(batch.table[name], nan_is_null=True), True).as_py()
            if row >= 0 and data.get("missing") == "error":
                gaps.setdefault(name, str(batch.error(row, name, scoring.missing_value(scoring.DROP_ROWS))))
    names = batch.table.column_names
    features = data.get("features") and [name for name in data["features"] or () if name in names]
    categorical = [name for name in data.get("categorical") or () if name in names]

    def with_any_target() -> Iterator[FileBatch]:
        for batch in reader():
            halves = pa.repeat(0.5, len(batch.table))  # a share, so every row has both classes
            yield batch._replace(table=batch.table.set_column(names.index(target), target, halves))

    lenient: Any = data | {"missing": "drop"}
    of_features = lenient | {
        "features": features,
        "categorical": categorical,
        "pos_label": None,
        "baseline": None,
    }
    of_target = lenient | {"features": [], "categorical": []}
    return [
        *gaps.values(),
        *_refusal(with_any_target, target, of_features),
        *_refusal(reader, target, of_target),
    ]


def _refusal(batches: Any, target: str, data: Any) -> list[str]:
    try:
        with ExitStack() as cleanup, warnings.catch_warnings(action="ignore"):
            prepare(batches, target, data, cleanup)
    except InputError as error:
        return [str(error)]
    return []
