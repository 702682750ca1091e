"""Which rows are positive, and which column of scores belongs to which class.

The rules are those of `fastlogit.inputs.labels`. The usual kinds of label get there by a quicker way.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import summarise
from fastlogit.inputs.labels import class_codes, observed_levels, positive_class, positive_rows
from fastlogit.inputs.levels import Coded, factorize, sort_levels
from fastlogit.kernels.metrics import marking
from fastlogit.kernels.runtime.columns import address_of, describe
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.headers import look_named, named_classes
from fastlogit.metrics.inputs import Rows, as_labels, check_values, is_numeric, read_rows
from fastlogit.metrics.ordered_columns import check_order

Marked: TypeAlias = tuple[Array, int]

_ROWS_COMPARED = 2000


def mark_positives(y: Any, pos_label: Any) -> Marked:
    """The mask of the positive class, and its count."""
    label = 1 if pos_label is None else pos_label
    if is_numeric(y) and isinstance(label, int | float | Real):
        marked = _counted(y) if y.dtype.kind == "b" and label == 1 else _mark_numbers(y, pos_label)
    elif type(y) is np.ndarray and y.dtype.kind in "UO" and isinstance(label, str):
        marked = _mark_text(y, label)
    else:
        marked = None
    return marked or _counted(positive_rows(y, pos_label))


def _counted(mask: Array) -> Marked:
    return mask, int(np.count_nonzero(mask))


def _mark_numbers(y: Array, pos_label: Any) -> Marked | None:
    mask, column = np.empty(len(y) + LANES, bool), describe(y)
    number = 1.0 if pos_label is None else float(pos_label)
    parts = over_spans(lambda a, b: marking.mark_numbers(column, number, mask, a, b), len(y))
    counts, others = zip(*parts, strict=True)
    other = max(others)
    two_labels = all(seen == other or seen == -math.inf for seen in others)
    usable = two_labels and any(counts) and (pos_label is not None or other in (0, -1))
    return (mask[: len(y)], sum(counts)) if usable else None


def _mark_text(y: Array, pos_label: str) -> Marked | None:
    items, mask = (address_of(y), y.strides[0], y.itemsize), np.empty(len(y), bool)
    second = marking.second_item(*items, len(y))
    labels = y.item(0), y.item(second)
    if not all(isinstance(label, str) for label in labels) or labels.count(pos_label) != 1:
        return None
    examples = (0, second) if labels[0] == pos_label else (second, 0)
    counts = over_spans(lambda a, b: marking.mark_items(*items, *examples, mask, a, b), len(y))
    return (mask, sum(counts)) if min(counts) >= 0 else None


def zero_or_one(y: Any, pos_label: Any) -> Array:
    """The mask of the positive class in bytes of exactly 0 and 1, which a user's booleans need not be."""
    mask = mark_positives(y, pos_label)[0]
    return mask.view(np.uint8) != 0 if mask is y else mask


def binary_rows(y: Any, values: Any, weights: Any, pos_label: Any, name: str = "score") -> tuple[Rows, Any]:
    """Rows with one score each, and the positive label. Two columns stand for the sorted classes."""
    rows = read_rows(y, values, weights, name, ranked=True)
    return (rows, pos_label) if rows.values.ndim == 1 else positive_column(rows, pos_label, None)


def positive_column(rows: Rows, pos_label: Any, classes: Any) -> tuple[Rows, Any]:
    """Of the columns for two classes, the positive one, with its label."""
    if rows.values.shape[1] != 2:
        raise InputError(
            f"{rows.name} has {rows.values.shape[1]:,} columns, but this metric is for two classes. "
            "Pass one class's column, with y == that class."
        )
    check_values(rows)
    check_opposed(rows, classes)
    classes = column_classes(rows, classes)[1]
    positive = positive_class(classes, pos_label)
    return rows._replace(values=rows.values[:, classes.index(positive)]), positive


def check_opposed(rows: Rows, classes: Any) -> None:
    """Refuse two columns that rise together, unless `classes` says what they are: they are two models."""
    if rows.values.shape[1] != 2 or classes is not None:
        return
    sample = rows.values[:: len(rows.values) // _ROWS_COMPARED + 1]
    first, second = (np.sort(column).searchsorted(column) for column in sample.T)  # ranks
    if (first - first.mean()) @ second > 0.5:  # more than rounding
        raise InputError(
            f"The two columns of {rows.name} rise together, so they look like two models and not like "
            "two classes'. Pass one column at a time; compare_auroc(y, a, b) tests their difference. "
            "If they are the logits of two classes, pass their softmax."
        )


def named_positive(y: Any, pos_label: Any, classes: Any) -> Any:
    """The positive label for one column of scores, where `classes` may name the two classes."""
    if classes is None:
        return pos_label
    classes = as_classes(classes)
    if len(classes) != 2:
        raise InputError(f"classes lists {len(classes):,} labels, so the scores need a column for each.")
    class_codes(factorize(y, "y"), classes)
    return positive_class(classes, pos_label)


def as_classes(classes: Any) -> list[Any]:
    coded = factorize(classes, "classes")
    return [coded.levels[code] for code in coded.codes]


def code_labels(labels: Any, name: str, limit: int = 256) -> Coded:
    """Like `factorize`, but integers from 0 to `limit` are their own codes. Some levels may have no rows."""
    labels = as_labels(labels, name)
    if is_numeric(labels) and labels.dtype.kind in "iu" and len(labels):
        summary = summarise(labels)
        if summary.low >= 0 and summary.high < limit:
            return Coded(labels, list(range(int(summary.high) + 1)), declared=True)
    return factorize(labels, name)


def column_classes(rows: Rows, classes: Any, pos_label: Any = None) -> tuple[Array, list[Any]]:
    """Each row's column in `rows.values`, and the class of each column."""
    width = rows.values.shape[1]
    unsaid = classes is None and pos_label is None and rows.headers is None
    if unsaid and is_numeric(rows.y) and rows.y.dtype.kind in "iu":
        summary = summarise(rows.y)
        if (summary.low, summary.high) == (0, width - 1):
            check_order(rows, rows.y, classes := list(range(width)))
            return rows.y, classes
    coded, by_position = factorize(rows.y, "y"), False
    if classes is not None:
        classes = _given_classes(rows, as_classes(classes))
    elif (classes := _classes_by_name(rows, coded)) is None:
        classes, by_position = _sorted_classes(rows, coded), True
    if len(classes) != width:
        raise InputError(
            f"{rows.name} has {width:,} columns but the classes are {listing(classes)}. "
            "Give the label of each column, in order, with classes=."
        )
    if pos_label is not None:
        positive_class(classes, pos_label)
    codes = class_codes(coded, classes)
    if by_position:
        check_order(rows, codes, classes)
    return codes, classes


def _given_classes(rows: Rows, classes: list[Any]) -> list[Any]:
    named = named_classes(rows.headers, classes, []) if rows.headers and classes else None
    if named not in (None, classes):
        raise InputError(
            f"The columns of {rows.name} are named {listing(rows.headers or [])}, but classes is "
            f"{listing(classes)}. Leave out classes= to go by the names."
        )
    return classes


def _remedy(rows: Rows) -> str:
    """The metrics that are only for two classes have no classes=."""
    alone = ", or pass only the positive class's column" if rows.values.shape[1] == 2 else ""
    return (
        "Give the label of each column, in order, with "
        f"classes= (a model's .classes, or an estimator's .classes_){alone}."
    )


def _classes_by_name(rows: Rows, coded: Coded) -> list[Any] | None:
    if rows.headers is None:
        return None
    labels = observed_levels(coded)
    named = named_classes(rows.headers, labels, coded.levels)
    if named is None and look_named(rows.headers, labels):
        raise InputError(
            f"The columns of {rows.name} are named {listing(rows.headers)}, which do not match the "
            f"labels of y, {listing(labels)}. {_remedy(rows)}"
        )
    return named


def _sorted_classes(rows: Rows, coded: Coded) -> list[Any]:
    """Columns without names are in sorted order, unless y suggests another."""
    width, labels = rows.values.shape[1], observed_levels(coded)
    classes = coded.levels if coded.declared and len(coded.levels) == width else labels
    if len(classes) == width and classes != (in_order := sort_levels(classes)):
        raise InputError(
            f"y declares the order {listing(classes)}, but the columns of {rows.name} have no class names; "
            f"models usually sort theirs: {listing(in_order)}. {_remedy(rows)}"
        )
    return classes


def label_array(labels: Sequence[Any]) -> Array:
    """Labels as an array in which each stays what it is."""
    kinds = set(map(type, labels))
    array = np.array(labels) if kinds in ({int}, {float}, {bool}) else None
    if array is None or (kinds == {int} and array.dtype.kind == "f"):
        return np.fromiter(labels, object, len(labels))
    return array
