"""The confusion matrix of any number of classes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights
from fastlogit.inputs.labels import class_codes, positive_class
from fastlogit.inputs.levels import Coded, sort_levels
from fastlogit.kernels.metrics import counting
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.metrics.classes import as_classes, code_labels, label_array
from fastlogit.metrics.inputs import as_counts, as_labels, as_weights, is_numeric, no_weight_error, unit_scale
from fastlogit.table import Table

MAX_CLASSES = 10_000
_FEW = 16


class _NotCodes(Exception):
    """Some value is negative, or beyond the matrix."""


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix:
    """`counts[i, j]` is the weight of the rows of `classes[i]` that were predicted as `classes[j]`."""

    counts: Array
    classes: list[Any]

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.support.sum())

    @property
    def support(self) -> Array:
        return self.counts.sum(axis=1)

    def _over(self, totals: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return self.counts.diagonal() / totals

    @property
    def precision(self) -> Array:
        return self._over(self.counts.sum(axis=0))

    @property
    def recall(self) -> Array:
        return self._over(self.support)

    @property
    def f1(self) -> Array:
        return self._over(self.support / 2 + self.counts.sum(axis=0) / 2)

    def _averaged(self, weights: Array) -> dict[str, float]:
        def mean(rates: Array) -> float:
            kept = (weights > 0) & ((self.support > 0) | ~np.isnan(rates))  # an absent class has no recall
            return float(np.average(rates[kept], weights=weights[kept] * unit_scale(weights.sum())))

        return {name: mean(getattr(self, name)) for name in ("precision", "recall", "f1")}

    @property
    def macro(self) -> dict[str, float]:
        """The plain means of precision, recall and f1 over the classes."""
        return self._averaged(np.ones(len(self.classes)))

    @property
    def weighted(self) -> dict[str, float]:
        """The means of precision, recall and f1, with each class weighted by its support."""
        return self._averaged(self.support)

    @property
    def per_class(self) -> Table:
        rates = {name: getattr(self, name) for name in ("precision", "recall", "f1", "support")}
        return Table({"class": label_array(self.classes), **rates})

    def averages(self) -> Table:
        macro, weighted = self.macro, self.weighted
        return Table({"average": ["macro", "weighted"], **{n: [macro[n], weighted[n]] for n in macro}})

    def names(self) -> list[str]:
        """The classes as distinct pieces of text."""
        names = list(map(str, self.classes))
        return names if len(set(names)) == len(names) else list(map(repr, self.classes))

    def table(self) -> Table:
        """The counts, labelled."""
        columns = {f"called {name}": column for name, column in zip(self.names(), self.counts.T, strict=True)}
        return Table({"true": self.names(), **columns})

    def to_dict(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "counts": self.counts.tolist(),
            "accuracy": self.accuracy,
            "per_class": self.per_class.to_dict(),
            "macro": self.macro,
            "weighted": self.weighted,
        }

    def __repr__(self) -> str:
        return f"{self.table()}\n\n{self.per_class}\n\n{self.averages()}\n\nAccuracy {self.accuracy:.5g}"


def confusion_matrix(
    y: Any, predicted: Any, classes: Any = None, *, sample_weight: Any = None, pos_label: Any = None
) -> ConfusionMatrix:
    """True against predicted labels, in the order of `classes`. Of two classes, `pos_label` comes last."""
    y, predicted, sample_weight = computed_together(y, predicted, sample_weight)
    check_aligned(y=y, predicted=predicted, sample_weight=sample_weight)
    y, predicted, weights = as_labels(y, "y"), as_labels(predicted, "predicted"), as_weights(sample_weight)
    if not check_lengths(y=y, predicted=predicted, sample_weight=weights):
        raise InputError("y and predicted are empty. A metric needs at least one row.")
    true, called, found = _count_by_level(y, predicted, weights)
    rows, columns = np.flatnonzero(found.any(axis=1)), np.flatnonzero(found.any(axis=0))
    labels = [true.levels[row] for row in rows.tolist()], [called.levels[at] for at in columns.tolist()]
    if classes is None:
        seen = dict.fromkeys(labels[0] + labels[1])
        if true.declared and not is_numeric(y):
            classes = [label for label in dict.fromkeys(true.levels + called.levels) if label in seen]
        else:
            classes = sort_levels(seen)
        if pos_label is not None:
            positive = positive_class(classes, pos_label)
            classes.sort(key=lambda label: label == positive)
    else:
        classes = as_classes(classes)
    _check_size(len(classes))
    found = found.take(rows, axis=0).take(columns, axis=1)
    if labels[0] == labels[1] == classes:
        return ConfusionMatrix(found, classes)
    counts = np.zeros((len(classes), len(classes)), found.dtype)
    places = [
        class_codes(Coded(np.arange(len(side), dtype=np.int32), side), classes, name)
        for side, name in zip(labels, ("y", "predicted"), strict=True)
    ]
    counts[places[0][:, None], places[1]] = found
    return ConfusionMatrix(counts, classes)


def _count_by_level(y: Any, predicted: Any, weights: Array | None) -> tuple[Coded, Coded, Array]:
    """Small integers are the usual labels. Trying them as their own codes saves a read of each column."""
    if all(is_numeric(labels) and labels.dtype.kind in "iu" for labels in (y, predicted)):
        with suppress(_NotCodes):
            levels, found = list(range(_FEW)), cross_count(y, predicted, weights, (_FEW, _FEW))
            return Coded(y, levels), Coded(predicted, levels), found
    true, called = code_labels(y, "y"), code_labels(predicted, "predicted")
    _check_predictions(true, called)
    return (
        true,
        called,
        cross_count(true.codes, called.codes, weights, (len(true.levels), len(called.levels))),
    )


def _check_predictions(true: Coded, called: Coded) -> None:
    known = set(true.levels)
    if any(
        isinstance(label, float) and not label.is_integer() and label not in known for label in called.levels
    ):
        raise InputError("predicted must hold labels, not scores. For scores, use confusion(y, score).")
    first, other = true.levels[0], called.levels[0]
    if known.isdisjoint(called.levels) and isinstance(first, str) != isinstance(other, str):
        raise InputError(
            "One of y and predicted holds text and the other does not. Use the same labels in both."
        )


def _check_size(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(
            f"A confusion matrix holds up to {MAX_CLASSES:,} classes, not {classes:,}. Merge some."
        )


def cross_count(true: Array, called: Array, weights: Array | None, shape: tuple[int, int]) -> Array:
    """The matrix of counts of two columns of codes."""
    _check_size(max(shape))
    summary = None if weights is None else check_weights(weights)
    if summary is not None and not summary.total:
        raise no_weight_error()
    columns, size = (describe(true), describe(called), describe(weights)), shape[0] * shape[1]

    def count(span: slice) -> Array:
        counts, tiles = np.zeros(size), np.empty((2, counting.TILE))
        if not counting.cross_count(*columns, shape[1], tiles, counts, span.start, span.stop):
            raise _NotCodes
        return counts.view(np.int64) if summary is None else counts

    counts = threads.fold(count, threads.spans(len(true), max(SPAN_ROWS, size))).reshape(shape)
    return counts if summary is None else as_counts(counts, not summary.fractions)
