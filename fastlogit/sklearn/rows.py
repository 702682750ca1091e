"""Labels and weights, read by scikit-learn's rules."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.checks import check_lengths
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.levels import Coded, factorize, sort_levels
from fastlogit.inputs.options import as_number
from fastlogit.training.prepare import DataOptions

_NEGLIGIBLE = 1e-12  # the weight of a class that has none, relative to the others


class Rows(NamedTuple):
    """An estimator's training data, as `fastlogit.fit` takes it."""

    X: Any
    labels: Coded
    options: DataOptions
    dtype: Any  # of y, if it is one of NumPy's
    one_class: bool  # has all the weight


def read_rows(
    X: Any, y: Any, sample_weight: Any, class_weight: Any, fit_intercept: bool, weight_kind: str
) -> Rows:
    labels = _read_labels(y)
    weights = _weigh(labels, sample_weight, class_weight)
    frame = as_frame(X)
    options = DataOptions(
        features=None if frame is None else frame.names,  # all of them, even one that counts the rows
        sample_weight=weights.by_row,
        pos_label=weights.classes[1] if len(weights.classes) == 2 else None,
        class_weight=weights.by_class,
        fit_intercept=fit_intercept,
        weight_kind=weight_kind,
    )
    dtype = y.dtype if isinstance(getattr(y, "dtype", None), np.dtype) else None
    return Rows(X, labels, options, dtype, weights.one_class)


def _read_labels(y: Any) -> Coded:
    if y is None:
        raise InputError("LogisticRegression requires y to be passed, but the target y is None.")
    coded = factorize(y if getattr(y, "ndim", 0) == 1 else column_or_1d(y, warn=True), "y")
    if any(isinstance(level, float) and not level.is_integer() for level in coded.levels):
        raise InputError(
            "Unknown label type: y is continuous or infinite. For proportions, use fastlogit.fit."
        )
    return coded._replace(declared=False)


class _Weights(NamedTuple):
    classes: list[Any]
    by_row: Array | None
    by_class: Any
    one_class: bool  # has all the weight


def _weigh(labels: Coded, sample_weight: Any, class_weight: Any) -> _Weights:
    """Where scikit-learn needs a column for a class that has no weight, the class gets a negligible one."""
    by_row = None if sample_weight is None else _read_weights(labels, sample_weight)
    totals = dict(zip(labels.levels, labels.totals(by_row), strict=True))
    classes = weighted = sort_levels([label for label, total in totals.items() if total])
    if by_row is not None and len(weighted) == 1:  # as in a bootstrap sample that misses a rare class
        classes = sort_levels(labels.without_unused().levels)
        others = labels.rows_with([label not in weighted for label in labels.levels])
        by_row = np.where(others & (by_row == 0), _NEGLIGIBLE * totals[weighted[0]] / len(by_row), by_row)
    if isinstance(class_weight, dict):
        if all(label in class_weight for label in classes):
            class_weight = {label: class_weight[label] for label in classes}  # a fold may lack some classes
        given = {c: as_number(class_weight.get(c, 1), f"class_weight[{c!r}]", 0, 1e100) for c in classes}
        weighted = [label for label in weighted if given[label]]
        if not weighted:
            raise InputError(
                "No row has any weight. Give some class a class_weight and sample_weight above 0."
            )
        least = min(given[label] for label in weighted)
        class_weight = class_weight | {label: _NEGLIGIBLE * least for label in classes if not given[label]}
    elif len(weighted) == 1 and isinstance(class_weight, str) and class_weight == "balanced":
        class_weight = None  # it would undo the negligible weights
    return _Weights(classes, by_row, class_weight, len(weighted) == 1)


def _read_weights(labels: Coded, sample_weight: Any) -> Array:
    given = np.full(len(labels.codes), sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = as_numbers(np.asarray(given), "sample_weight")
    check_lengths(y=labels.codes, sample_weight=weights)
    if weights.ndim != 1:
        raise InputError(f"sample_weight must be a vector, not of shape {weights.shape}.")
    return weights
