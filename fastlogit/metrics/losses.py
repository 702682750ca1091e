"""Mean losses of probabilities and logits."""

import math
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.checks import check_weights
from fastlogit.inputs.options import as_number
from fastlogit.kernels.metrics import losses
from fastlogit.kernels.metrics.losses import BRIER, FROM_LOGITS, LOG_LOSS
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.kernels.runtime.threads import SPAN_ROWS, over_spans
from fastlogit.metrics.classes import column_classes, named_positive, zero_or_one
from fastlogit.metrics.inputs import (
    Rows,
    add_up,
    are_probabilities,
    check_values,
    is_numeric,
    no_weight_error,
    read_rows,
    unit_scale,
)


def log_loss(
    y: Any,
    p: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    classes: Any = None,
    clip: float | None = None,
) -> float:
    """Minus the mean log of the probability given to what happened.

    `p` has the probability of the positive class, where `y` may also be proportions, or a column for each
    of `classes`. An impossible event makes the loss infinite, unless `clip` keeps p in [clip, 1 - clip].
    """
    clip = 0.0 if clip is None else as_number(clip, "clip", 0, 0.5)
    return mean_loss(LOG_LOSS, read_rows(y, p, sample_weight, "p"), pos_label, classes, clip)


def log_loss_from_logits(
    y: Any, z: Any, *, sample_weight: Any = None, pos_label: Any = None, classes: Any = None
) -> float:
    """`log_loss` of `sigmoid(z)`, or of `softmax(z)` for a matrix, without rounding the probabilities."""
    return mean_loss(FROM_LOGITS, read_rows(y, z, sample_weight, "z"), pos_label, classes)


def brier(y: Any, p: Any, *, sample_weight: Any = None, pos_label: Any = None, classes: Any = None) -> float:
    """The mean squared error of the probabilities. For three classes or more, it is summed over them."""
    return mean_loss(BRIER, read_rows(y, p, sample_weight, "p"), pos_label, classes)


def mean_loss(loss: int, rows: Rows, pos_label: Any = None, classes: Any = None, clip: float = 0.0) -> float:
    if rows.values.ndim == 2:
        mean = _mean(loss, column_classes(rows, classes, pos_label)[0], rows, clip)
        mean /= 2 if loss == BRIER and rows.values.shape[1] == 2 else 1
    else:
        pos_label = named_positive(rows.y, pos_label, classes)
        mean = _mean(loss, rows.y, rows, clip) if pos_label is None and is_numeric(rows.y) else math.nan
        if math.isnan(mean):
            mean = _mean(loss, _positive_shares(rows.y, pos_label), rows, clip)
    if math.isnan(mean):
        check_values(rows, probabilities=loss != FROM_LOGITS)
        top = rows.values.max(axis=1, keepdims=True)
        row = np.argmax((np.isinf(top) & (rows.values == top)).sum(axis=1) > 1)
        raise InputError(f"z has no softmax in row {row}, whose top logits are infinite. Make them finite.")
    return mean + 0.0


def coded_loss(loss: int, rows: Rows) -> float:
    """Of checked probabilities, where y is 0 or 1 or, for three columns or more, each row's column."""
    return _mean(loss, rows.y, rows, 0.0) + 0.0


def _positive_shares(y: Any, pos_label: Any) -> Array:
    """Proportions as they are, and labels as the mask of the positive class."""
    if pos_label is None and isinstance(y, np.ndarray) and _holds_floats(y):
        shares = as_numbers(y, "y")
        if are_probabilities(shares):
            return shares
        if (np.isfinite(shares) & (shares != shares.round())).any() and not np.isnan(shares).any():
            raise InputError(
                f"y runs from {shares.min():g} to {shares.max():g}. "
                "Give proportions from 0 to 1, or two labels with pos_label=."
            )
    return zero_or_one(y, pos_label)


def _holds_floats(y: Array) -> bool:
    return y.dtype.kind == "f" or (y.dtype == object and all(isinstance(item, float | int) for item in y))


def _mean(loss: int, y: Array, rows: Rows, clip: float) -> float:
    """NaN if a kernel meets a value that it cannot use."""
    values = rows.values
    labels, first, weights = describe(y), describe(values), describe(rows.weights)
    if values.ndim == 1:
        parts = over_spans(lambda a, b: losses.binary_loss(loss, labels, first, weights, clip, a, b), len(y))
    else:
        step, room = values.strides[1], (values.shape[1] + LANES) * LANES
        parts = over_spans(
            lambda a, b: losses.class_loss(loss, labels, first, step, weights, clip, np.empty(room), a, b),
            len(y),
            max(64, 2 * SPAN_ROWS // values.shape[1]),
        )
    total, weight = add_up(parts)
    if rows.weights is None or math.isnan(total) or 2.0**-60 < weight < 2.0**60:
        return total / weight
    # Products with weights of this size could overflow, or lose digits as subnormals.
    if not check_weights(rows.weights).total:
        raise no_weight_error()
    scaled = np.multiply(rows.weights, unit_scale(weight), dtype=np.float64)
    return _mean(loss, y, rows._replace(weights=scaled), clip)
