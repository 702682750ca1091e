"""Finding missing and infinite values, once something has shown that there are some."""

from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.inputs.levels import Coded
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.threads import SPAN_ROWS

_MOST_SHOWN = 20


class Fault(NamedTuple):
    count: int  # type: ignore[assignment]
    first_row: int


Faults: TypeAlias = dict[tuple[str, str], Fault]  # by place and by "missing" or "infinite"


def column_place(name: str) -> str:
    return f"column {name!r} of X"


def _bad_rows(
    features: Features, others: Mapping[str, Any], gapped: Container[str]
) -> Iterator[tuple[str, str, Array]]:
    """A place, what is wrong there, and the rows in which it is. Columns in `gapped` may have gaps."""
    names = (features.names or features.by_name()) if gapped else ()
    excused = {(column_place(name), "missing") for name in names if name in gapped}
    return (found for found in _all_bad_rows(features, others) if found[:2] not in excused)


def _all_bad_rows(features: Features, others: Mapping[str, Any]) -> Iterator[tuple[str, str, Array]]:
    tests = (("missing", np.isnan), ("infinite", np.isinf))
    columns = {column_place(name): values for name, values in (features.columns or {}).items()}
    for place, values in (columns | dict(others)).items():
        if isinstance(values, Coded):
            if (missing := values.missing()) is not None:
                yield place, "missing", np.flatnonzero(missing)
        elif values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            yield from ((place, what, np.flatnonzero(test(values))) for what, test in tests)
    for what, test in tests:
        for rows, numbers in _bad_entries(features, test):
            for j in np.unique(numbers):
                name = features.sparse_names[j] if features.sparse_names else f"x{j}"
                yield column_place(name), what, rows[numbers == j]


def _bad_entries(features: Features, test: Any) -> Iterator[tuple[Array, Array]]:
    if features.sparse is not None and features.sparse.values is not None:
        entries = np.flatnonzero(test(features.sparse.values))
        yield (
            np.searchsorted(features.sparse.starts, entries, side="right") - 1,
            features.sparse.columns[entries],
        )
    elif features.matrix is not None and features.matrix.dtype.kind == "f":
        for span in threads.spans(features.rows, max(1, 4 * SPAN_ROWS // max(1, features.width))):
            if (bad := test(features.matrix[span])).any():
                rows, numbers = np.nonzero(bad)
                yield rows + span.start, numbers


def find_faults(
    features: Features, others: Mapping[str, Any], first_row: int = 0, gapped: Container[str] = ()
) -> Faults:
    faults: Faults = {}
    for place, what, rows in _bad_rows(features, others, gapped):
        if len(rows):
            merge_faults(faults, {(place, what): Fault(len(rows), first_row + int(rows[0]))})
    return faults


def merge_faults(faults: Faults, later: Faults) -> Faults:
    for key, fault in later.items():
        faults[key] = (
            Fault(faults[key].count + fault.count, faults[key].first_row) if key in faults else fault
        )
    return faults


def drop_mask(features: Features, others: Mapping[str, Any], gapped: Container[str] = ()) -> Array:
    """The rows with a missing value."""
    mask = np.zeros(features.rows, bool)
    for _, what, rows in _bad_rows(features, others, gapped):
        mask[rows] |= what == "missing"
    return mask


def describe_faults(faults: Faults) -> str:
    found = [
        f"{place} has {count:,} {what} value{'s' * (count > 1)}{' (NaN or null)' * (what == 'missing')}, "
        f"{'the first ' * (count > 1)}in row {row}"
        for (place, what), (count, row) in faults.items()
    ]
    more = len(found) - _MOST_SHOWN
    shown = "; ".join(found[:_MOST_SHOWN]) + f"; and {more:,} more columns" * (more > 0)
    return f"C{shown[1:]}" if shown.startswith("column") else shown


def fault_error(faults: Faults, can_drop: bool) -> InputError:
    if not faults:
        return InputError(
            "X or the weights have values so large that sums overflow (beyond 1e150). Rescale them."
        )
    droppable = can_drop and any(what == "missing" for _, what in faults)
    remedy = (
        'Fill them, or pass missing="drop" to leave their rows out'
        if droppable
        else "Replace them or drop their rows"
    )
    return InputError(f"{describe_faults(faults)}. {remedy}.")


def has_missing_level(features: Features) -> bool:
    return any(
        isinstance(column, Coded) and None in column.levels for column in (features.columns or {}).values()
    )


def check_complete(features: Features, gapped: Container[str] = (), **others: Any) -> None:
    if faults := find_faults(features, others, gapped=gapped):
        raise fault_error(faults, can_drop=False)
