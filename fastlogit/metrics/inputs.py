"""The arguments that every metric takes, converted once.

The kernels check values as they read them. The checks here run only after a kernel has met a bad
value, to say which.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import (
    Array,
    as_array,
    as_numbers,
    as_series,
    computed_together,
    flatten_column,
    missing_error,
    position,
)
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights, summarise
from fastlogit.kernels.metrics.losses import SUM_TOLERANCE
from fastlogit.kernels.runtime.columns import KINDS
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.headers import score_columns

EXACT_INTEGERS = 2**53
_SUM_LIMIT = SUM_TOLERANCE - 1e-9  # refuses every row that the kernel, adding in another order, does


class Rows(NamedTuple):
    y: Any  # an array, or a data frame's column of text or categories
    values: Array  # (n,) or (n, K), of a dtype that the kernels read
    weights: Array | None
    name: str  # of the argument behind `values`
    levels: Array | None = None  # if set, `values` are places in this sorted array
    headers: list[Any] | None = None  # of the columns of `values`, if it was a frame

    def unranked(self) -> "Rows":
        """The rows with their values as numbers, for the metrics that need more than their order."""
        if self.levels is None:
            return self
        return self._replace(values=self.levels.astype(np.float64)[self.values], levels=None)


def read_rows(y: Any, values: Any, weights: Any, name: str, *, ranked: bool = False) -> Rows:
    """With `ranked`, scores too fine for float64 keep their order."""
    if _is_plain(y) and _is_plain(values) and (weights is None or _is_plain(weights)):
        rows = Rows(y, values, weights, name)
        if len(y) == len(values) > 0 and (weights is None or len(weights) == len(y)):
            return rows
    y, values, weights = computed_together(y, values, weights)
    check_aligned(y=y, **{name: values}, sample_weight=weights)
    values, headers = score_columns(values)
    numbers, levels = _as_scores(values, name) if ranked else (as_numbers(values, name), None)
    if numbers.ndim != 2 or numbers.shape[1] < 2:
        numbers = flatten_column(numbers, name)
    rows = Rows(as_labels(y, "y"), numbers, as_weights(weights), name, levels, headers)
    if not check_lengths(y=rows.y, **{name: numbers}, sample_weight=rows.weights):
        raise InputError(f"y and {name} are empty. A metric needs at least one row.")
    return rows


def _is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype in KINDS


def as_weights(weights: Any) -> Array | None:
    return None if weights is None else flatten_column(as_numbers(weights, "sample_weight"), "sample_weight")


def as_labels(labels: Any, name: str) -> Any:
    """A column of labels with a cheap length. A lazy one is computed here, once."""
    series = as_series(labels)
    if series is not None:
        plain = series.dtype.is_numeric() or series.dtype.is_boolean()
        wide = str(series.dtype).startswith(("Decimal", "Int128", "UInt128"))  # NumPy has no such types
        return series.to_numpy() if plain and not wide and not series.null_count() else series
    array = as_array(labels, name)
    if array.dtype.kind in "US" and isinstance(labels, list | tuple):
        array = np.asarray(labels, dtype=object)  # NumPy would turn a NaN among words into text
    return flatten_column(array, name)


def _as_scores(values: Any, name: str) -> tuple[Array, Array | None]:
    series = as_series(values)
    if series is None:
        values = as_array(values, name)
    elif str(series.dtype) in ("UInt64", "Int128", "UInt128", "Object") and not series.null_count():
        values = series.to_numpy() if str(series.dtype) == "UInt64" else np.array(series.to_list(), object)
    numbers = as_numbers(values, name)
    rounded = isinstance(values, np.ndarray) and numbers is not values and numbers.dtype == np.float64
    if not rounded or np.isnan(numbers).any() or (values.dtype.kind == "f" and (numbers == values).all()):
        return numbers, None
    levels, places = np.unique(values, return_inverse=True)
    floats = levels.astype(np.float64)
    if (floats[1:] > floats[:-1]).all() and (abs(floats) < EXACT_INTEGERS).all():
        return numbers, None
    return places.reshape(values.shape), levels


def add_up(parts: list[Any]) -> Any:
    """The sum of equally long tuples of numbers."""
    return parts[0] if len(parts) == 1 else [sum(column) for column in zip(*parts, strict=True)]


def is_numeric(y: Any) -> bool:
    return type(y) is np.ndarray and y.dtype in KINDS


def are_probabilities(values: Array) -> bool:
    """Whether all values are from 0 to 1, and the rows of a matrix sum to 1."""
    if values.ndim == 1:
        summary = summarise(values)
        return summary.low >= 0 and summary.high <= 1 and not math.isnan(summary.total)

    def check(start: int, stop: int) -> bool:
        block = values[start:stop]
        return block.min() >= 0 and block.max() <= 1 and _sum_errors(block).max() <= _SUM_LIMIT

    return all(over_spans(check, len(values)))


def _sum_errors(matrix: Array) -> Array:
    return abs(np.einsum("ij->i", matrix, dtype=np.float64) - 1)


def check_values(rows: Rows, *, probabilities: bool = False) -> None:
    """Name the first bad score, probability or weight, if there is one."""
    values, name = rows.values, rows.name
    if (missing := np.isnan(values)).any():
        raise missing_error(f"{name} is NaN: it", missing)
    if rows.weights is not None:
        check_weights(rows.weights)
    if not probabilities:
        return
    if (outside := (values < 0) | (values > 1)).any():
        index = np.argwhere(outside)[0]
        raise InputError(
            f"{name} must hold probabilities from 0 to 1, but {position(index)} is {values[tuple(index)]}. "
            "Pass log-odds through sigmoid or softmax first, or use log_loss_from_logits."
        )
    if values.ndim == 2 and (wrong := _sum_errors(values) > _SUM_LIMIT).any():
        row = np.argmax(wrong)
        raise InputError(
            f"Each row of {name} must sum to 1, but row {row} sums to {values[row].sum():.6g}. "
            "Give a column for every class, or divide each row by its sum."
        )


def no_weight_error() -> InputError:
    return InputError("Every sample_weight is 0. A metric needs at least one row with a positive weight.")


def unit_scale(total: float) -> float:
    """The power of two that brings a total near 1."""
    return math.ldexp(1.0, min(1000, -math.frexp(total)[1]))


def as_counts(weights: Array, whole: bool) -> Array:
    """Sums of weights: int64 where they are counts."""
    return weights.astype(np.int64) if whole and weights.max(initial=0) <= EXACT_INTEGERS else weights
