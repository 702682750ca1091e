"""The AUROC of many columns of scores."""

import math
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.arrays import Array, as_array, as_numbers, comes_from, computed_together
from fastlogit.inputs.checks import check_aligned, check_weights
from fastlogit.inputs.features import as_frame
from fastlogit.kernels.runtime import threads
from fastlogit.metrics.areas import area
from fastlogit.metrics.classes import mark_positives
from fastlogit.metrics.inputs import Rows, as_labels, as_weights, read_rows
from fastlogit.metrics.ranking import rank_rows

_MOST_TOGETHER, _COPIED_ROWS = 8, 2048


def auroc_by_column(y: Any, S: Any, *, sample_weight: Any = None, pos_label: Any = None) -> Array:
    """`auroc` of each column of S: against y, or against y's own column if it has the shape of S.

    A NaN leaves its row out for that column alone. A column left with one class has NaN.
    """
    y, S, sample_weight = computed_together(y, S, sample_weight)
    check_aligned(y=y, S=S, sample_weight=sample_weight)
    (scores, names), (labels, label_names) = _columns(S, "S"), _columns(y, "y")
    if len(labels) not in (1, len(scores)):
        raise InputError(f"y has {len(labels):,} columns and S has {len(scores):,}. Give y one, or as many.")
    if names and label_names and names != label_names and set(names) == set(label_names):
        raise InputError("y has the columns of S in another order. Reorder it with y[S.columns].")
    if (weights := as_weights(sample_weight)) is not None:
        check_weights(weights)
    shared = _positives(labels[0], pos_label) if len(labels) == 1 else None

    def of_column(j: int, column: Any) -> float:
        positive, known = shared or _positives(labels[j], pos_label)
        rows = read_rows(positive, column, weights, "S", ranked=True)
        values = np.ascontiguousarray(rows.values)
        used = known & ~np.isnan(values) if values.dtype.kind == "f" else known
        used = used if weights is None else used & (weights > 0)
        if not 0 < np.count_nonzero(positive & used) < np.count_nonzero(used):
            return math.nan
        kept: Any = slice(None) if used.all() else used
        return area(
            rank_rows(Rows(positive[kept], values[kept], None if weights is None else weights[kept], "S"))
        )

    def of_columns(span: slice) -> list[float]:
        return [of_column(j, column) for j, column in enumerate(_side_by_side(scores[span]), span.start)]

    together = min(_MOST_TOGETHER, len(scores) // _MOST_TOGETHER + 1)
    areas = np.concatenate(threads.run(of_columns, threads.spans(len(scores), together)), dtype=float)
    if failed := [names[j] if names else j for j in np.flatnonzero(np.isnan(areas)).tolist()]:
        warn(f"{len(failed):,} of {len(areas):,} columns have one class, and so NaN: {listing(failed)}.")
    return areas


def _side_by_side(columns: Any) -> Any:
    """Those of a matrix that lies by rows are copied together, so that each cache line is fetched once."""
    if not isinstance(columns, np.ndarray) or columns.strides[1] <= columns.itemsize:
        return columns
    out = np.empty(columns.shape, columns.dtype)
    for rows in threads.spans(columns.shape[1], _COPIED_ROWS):
        out[:, rows] = columns[:, rows]
    return out


def _columns(values: Any, name: str) -> tuple[Any, list[str] | None]:
    if (frame := as_frame(values)) is not None:
        return [frame[column] for column in frame.names], frame.names
    if comes_from(values, "scipy"):
        raise InputError(f"{name} must be dense. Pass {name}.toarray().")
    if np.ndim(values) == 1:
        return [values], None
    array = as_array(values, name)
    if array.ndim != 2:
        raise InputError(f"{name} must have rows and columns, but has shape {array.shape}.")
    return array.T, None


def _positives(y: Any, pos_label: Any) -> tuple[Array, Array]:
    """The masks of the positive rows and of those that have a label."""
    labels = as_labels(y, "y")
    if not isinstance(labels, np.ndarray) and (labels.dtype.is_numeric() or labels.dtype.is_boolean()):
        labels = as_numbers(y, "y")
    known = np.ones(len(labels), bool)
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f" and not (known := ~np.isnan(labels)).all():
        positive = np.zeros(len(labels), bool)
        positive[known] = mark_positives(labels[known], pos_label)[0] if known.any() else False
        return positive, known
    return mark_positives(labels, pos_label)[0], known
