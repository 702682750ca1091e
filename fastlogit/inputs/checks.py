"""Checks on columns: that their rows match, and that their values can be used."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, comes_from, position
from fastlogit.kernels.inputs import scans
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes disagree: rows are paired by position.

    An index that merely counts the rows, as on a fresh Series of predictions, says nothing about
    their order, so it conflicts only with a shuffle of itself.
    """
    indexes: dict[str, Any] = {}
    for name, value in arguments.items():
        if type(value) is dict:  # its columns are checked against each other when it is read
            value = next((column for column in value.values() if hasattr(column, "iloc")), None)
        if not (hasattr(value, "iloc") and comes_from(value, "pandas")):
            continue
        if any(value.index.equals(index) for index in indexes.values()):
            continue
        for other, index in indexes.items():
            if _disagree(index, value.index):
                raise InputError(
                    f"{other} and {name} have different pandas indexes, so their rows may not match. "
                    "Align them with .loc, or pass .to_numpy() to pair rows by position."
                )
        indexes[name] = value.index


def _disagree(first: Any, second: Any) -> bool:
    """For two unequal indexes. Unequal lengths get an error of their own."""
    if len(first) != len(second):
        return False
    counting = sys.modules["pandas"].RangeIndex(len(first))
    other = first if second.equals(counting) else second if first.equals(counting) else None
    return other is None or (other.dtype.kind in "iuf" and other.sort_values().equals(counting))


def check_lengths(**arrays: Any) -> int:
    """The common number of rows of the arguments that are not None."""
    (first, rows), *others = [(name, len(array)) for name, array in arrays.items() if array is not None]
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{first} has {rows:,} rows but {name} has {length:,}: they must be equally long."
            )
    return rows


class Summary(NamedTuple):
    low: float
    high: float
    total: float  # NaN if any value is
    fractions: int
    zeros: int

    def merge(self, other: "Summary") -> "Summary":
        return Summary(
            min(self.low, other.low),
            max(self.high, other.high),
            self.total + other.total,
            self.fractions + other.fractions,
            self.zeros + other.zeros,
        )


def summarise(vector: Array) -> Summary:
    if len(vector) <= SPAN_ROWS:
        return Summary(*scans.summarise(describe(vector), len(vector)))

    return threads.fold(
        lambda rows: summarise(vector[rows]), threads.spans(len(vector), SPAN_ROWS), Summary.merge
    )


def check_finite(array: Array, name: str, first_row: int = 0) -> None:
    """Name the first NaN or infinite value, if there is one."""
    if array.dtype.kind != "f":
        return
    for rows in threads.spans(len(array), max(1, SPAN_ROWS // max(1, math.prod(array.shape[1:])))):
        finite = np.isfinite(array[rows])
        if not finite.all():
            index = np.argwhere(~finite)[0]
            what = "missing (NaN)" if np.isnan(array[rows][tuple(index)]) else "infinite"
            index[0] += rows.start + first_row
            raise InputError(f"{name} is {what} in {position(index)}. Drop that row or replace the value.")


def check_weights(weights: Array, name: str = "sample_weight", first_row: int = 0) -> Summary:
    """Weights must be finite and not negative. Returns their summary."""
    summary = summarise(weights)
    if not math.isfinite(summary.total):
        check_finite(weights, name, first_row)
        raise InputError(f"The sum of {name} overflows. Divide the weights by a constant.")
    if summary.low < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(
            f"{name} is negative in row {row + first_row} ({weights[row]}). Weights must be 0 or more."
        )
    return summary
