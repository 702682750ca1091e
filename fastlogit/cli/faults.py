"""Everything that is wrong with the input of a fit, so that one more try is enough."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.cli import scoring
from fastlogit.errors import InputError, listing
from fastlogit.rows.files.reader import BadColumns, Reader
from fastlogit.rows.files.source import FileBatch, rereading
from fastlogit.rows.parts import ROLES
from fastlogit.training.prepare import DataOptions, prepare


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
    gaps = _gaps(reader, data.get("missing") == "drop")
    names, chosen, declared = list(reader.columns), data.get("features"), list(data.get("categorical") or ())

    def with_any_target() -> Iterator[FileBatch]:
        for batch in reader():
            halves = pa.repeat(0.5, len(batch.table))  # a share, so every row has both classes
            yield batch._replace(table=batch.table.set_column(names.index(target), target, halves))

    lenient: Any = data | {"missing": "drop", "transform": None, "special": None}
    of_features = lenient | {
        "features": None if chosen is None else [name for name in chosen if name in names],
        "categorical": [name for name in declared if name in names and name != target],
        "pos_label": None,
        "baseline": None,
        "ordinal": False,
    }
    of_target = lenient | {"features": [], "categorical": [target] * (target in declared)}
    if isinstance(orders := data.get("categorical"), dict):
        of_target["categorical"] = {target: orders.get(target)}
    if reader.gapped:  # dropping their rows might leave none
        of_features["missing"] = "indicator"
    of_features = [] if reader.gapped and gaps else _refusal(with_any_target, target, of_features)
    return [*gaps, *of_features, *_refusal(reader, target, of_target)]


def _gaps(reader: Reader, dropped: bool) -> list[str]:
    """Each column's first missing value, unless such rows are `dropped`. No row survives an empty column."""
    firsts: dict[str, str] = {}
    empty = dict.fromkeys(reader.columns, True)
    for batch in reader():
        for name in reader.columns:
            missing = pc.is_null(batch.table[name], nan_is_null=True)
            empty[name] &= pc.all(missing).as_py()
            if not dropped and name not in reader.gapped and (row := pc.index(missing, True).as_py()) >= 0:
                firsts.setdefault(name, str(batch.error(row, name, scoring.missing_value(scoring.DROP_ROWS))))
    if names := [name for name in empty if empty[name]]:
        raise BadColumns(
            f"There is no value in {listing(names)}. Fill that in, or pass exclude={names}.", names
        )
    return list(firsts.values())


def _refusal(batches: Any, target: str, data: Any) -> list[str]:
    try:
        with ExitStack() as cleanup, warnings.catch_warnings(action="ignore"):
            prepare(batches, target, data, cleanup)
    except InputError as error:
        return [str(error)]
    return []
