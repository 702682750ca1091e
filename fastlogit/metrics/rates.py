"""Confusion counts and the rates that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.checks import check_aligned, check_lengths, check_weights
from fastlogit.data.labels import class_codes, positive_class
from fastlogit.data.levels import Coded, sort_levels
from fastlogit.data.options import as_number, normal_quantile
from fastlogit.errors import InputError
from fastlogit.kernels import counting, threads
from fastlogit.kernels.columns import describe
from fastlogit.kernels.threads import SPAN_ROWS, over_spans
from fastlogit.metrics.classes import as_classes, binary_rows, code_labels, zero_or_one
from fastlogit.metrics.inputs import (
    EXACT_INTEGERS,
    Rows,
    add_up,
    as_weights,
    check_values,
    is_numeric,
    no_weight_error,
    unit_scale,
)
from fastlogit.table import Table

MAX_CLASSES = 10_000
_COUNTS = ("tn", "fp", "fn", "tp")
# Each proportion as the counts in its numerator, and the further counts in its denominator.
_PROPORTIONS = {
    "accuracy": ("tp tn", "fp fn"),
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
    "npv": ("tn", "fn"),
}


def as_counts(weights: Array, whole: bool) -> Array:
    """Sums of weights: int64 where they are counts."""
    return weights.astype(np.int64) if whole and weights.max(initial=0) <= EXACT_INTEGERS else weights


def label_array(labels: list[Any]) -> Array:
    """Labels as an array in which each stays what it is."""
    kinds = set(map(type, labels))
    array = np.array(labels) if kinds in ({int}, {float}, {bool}) else None
    if array is None or (kinds == {int} and array.dtype.kind == "f"):
        return np.fromiter(labels, object, len(labels))
    return array


def _ratio(part: float, rest: float) -> float:
    return part / (part + rest) if part or rest else math.nan


def _proportion(name: str) -> Any:
    return property(lambda self: _ratio(*self._parts(name)))


@dataclass(repr=False, slots=True)
class Confusion:
    """The four counts when `score >= threshold` is called positive. A rate that is 0/0 is NaN."""

    tn: float
    fp: float
    fn: float
    tp: float
    threshold: float

    accuracy, precision, recall = _proportion("accuracy"), _proportion("precision"), _proportion("recall")
    specificity, fpr = _proportion("specificity"), _proportion("fpr")
    fnr, npv = _proportion("fnr"), _proportion("npv")

    @classmethod
    def of(cls, cells: Any, whole: bool, threshold: float) -> "Confusion":
        tn, fp, fn, tp = map(int, cells) if whole and max(cells) <= EXACT_INTEGERS else cells
        return cls(tn, fp, fn, tp, threshold)

    def _parts(self, name: str) -> list[float]:
        return [sum(getattr(self, cell) for cell in side.split()) for side in _PROPORTIONS[name]]

    @property
    def f1(self) -> float:
        return _ratio(self.tp, (self.fp + self.fn) / 2)

    @property
    def balanced_accuracy(self) -> float:
        return (self.recall + self.specificity) / 2

    @property
    def mcc(self) -> float:
        """Matthews' correlation, taken from rates so that no product of counts can overflow."""
        agreement = self.precision * self.recall * self.specificity * self.npv
        disagreement = _ratio(self.fp, self.tp) * self.fnr * self.fpr * _ratio(self.fn, self.tn)
        return math.sqrt(agreement) - math.sqrt(disagreement)

    def interval(self, rate: str, *, level: float = 0.95) -> tuple[float, float]:
        """Wilson's interval for a proportion, such as `"recall"`. Fractional weights give NaN."""
        if rate not in _PROPORTIONS:
            raise InputError(f"rate must be one of {', '.join(_PROPORTIONS)}, not {rate!r}.")
        (part, rest), z = self._parts(rate), normal_quantile(level)
        if not (part or rest) or not isinstance(part, int):
            return math.nan, math.nan
        reach = z * math.sqrt(part * _ratio(rest, part) + z * z / 4)
        low, high = ((part + z * z / 2 + side) / (part + rest + z * z) for side in (-reach, reach))
        return max(low, 0.0) if part else 0.0, min(high, 1.0) if rest else 1.0

    def rates(self, *, level: float = 0.95) -> Table:
        """The proportions: rate, value and, if the cells are counts, Wilson's ci_low and ci_high."""
        columns = {"rate": list(_PROPORTIONS), "value": [getattr(self, name) for name in _PROPORTIONS]}
        if isinstance(self.tp, int):
            low, high = np.transpose([self.interval(name, level=level) for name in _PROPORTIONS])
            columns |= {"ci_low": low, "ci_high": high}
        return Table(columns, dict.fromkeys(("value", "ci_low", "ci_high"), ".4f"))

    def matrix(self) -> "ConfusionMatrix":
        """The counts as [[tn, fp], [fn, tp]]."""
        return ConfusionMatrix(np.array([[self.tn, self.fp], [self.fn, self.tp]]), ["negative", "positive"])

    def to_dict(self) -> dict[str, float]:
        names = ("threshold", *_COUNTS, *_PROPORTIONS, "balanced_accuracy", "f1", "mcc")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        overall = f"F1 {self.f1:.5g}, MCC {self.mcc:.5g}, balanced accuracy {self.balanced_accuracy:.5g}"
        return f"Threshold {self.threshold}\n\n{self.matrix().table()}\n\n{self.rates()}\n\n{overall}"


def confusion(
    y: Any, score: Any, threshold: float = 0.5, *, sample_weight: Any = None, pos_label: Any = None
) -> Confusion:
    """The counts and rates when `score >= threshold` is called positive."""
    return confusion_of(*binary_rows(y, score, sample_weight, pos_label), threshold)


def confusion_of(rows: Rows, pos_label: Any, threshold: Any) -> Confusion:
    cut = as_number(threshold, "threshold")
    exact = int(threshold) if isinstance(threshold, int | np.integer) else cut
    scores, weights = rows.values, describe(rows.weights)
    if rows.levels is not None:
        exact, cut = threshold, float(rows.levels.astype(object).searchsorted(np.array(threshold).item()))
    elif EXACT_INTEGERS <= abs(cut) < math.inf and scores.dtype.kind == "i":  # float64 would round them
        scores, cut = scores >= math.ceil(exact), 0.5

    def count(y: Array) -> Any:
        labels, values = describe(y), describe(scores)
        return add_up(over_spans(lambda a, b: counting.confusion(labels, values, weights, cut, a, b), len(y)))

    sums = count(rows.y) if pos_label is None and is_numeric(rows.y) else [math.nan]
    if math.isnan(sums[0]):
        sums = count(zero_or_one(rows.y, pos_label))
    if not 0 < sum(sums[:4]) < math.inf:
        check_values(rows)
        raise no_weight_error()
    return Confusion.of(sums[:4], not sums[4], exact)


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
        kept = weights > 0
        shares = weights[kept] * unit_scale(weights.sum())
        rates = ("precision", "recall", "f1")
        return {name: float(np.average(getattr(self, name)[kept], weights=shares)) for name in rates}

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
    check_aligned(y=y, predicted=predicted, sample_weight=sample_weight)
    true, called, weights = (
        code_labels(y, "y"),
        code_labels(predicted, "predicted"),
        as_weights(sample_weight),
    )
    if not check_lengths(y=true.codes, predicted=called.codes, sample_weight=weights):
        raise InputError("y and predicted are empty. A metric needs at least one row.")
    _check_predictions(true, called)
    found = cross_count(true.codes, called.codes, weights, (len(true.levels), len(called.levels)))
    rows, columns = np.flatnonzero(found.any(axis=1)), np.flatnonzero(found.any(axis=0))
    labels = [true.levels[row] for row in rows], [called.levels[column] for column in columns]
    if classes is None:
        seen = dict.fromkeys(labels[0] + labels[1])
        declared = dict.fromkeys(true.levels + called.levels)
        classes = [label for label in declared if label in seen] if true.declared else sort_levels(seen)
        if pos_label is not None:
            positive = positive_class(classes, pos_label)
            classes.sort(key=lambda label: label == positive)
    else:
        classes = as_classes(classes)
    _check_size(len(classes))
    counts = np.zeros((len(classes), len(classes)), found.dtype)
    places = [
        class_codes(Coded(np.arange(len(side), dtype=np.int32), side), classes, name)
        for side, name in zip(labels, ("y", "predicted"), strict=True)
    ]
    counts[places[0][:, None], places[1]] = found[rows[:, None], columns]
    return ConfusionMatrix(counts, classes)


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
        counts = np.zeros(size)
        counting.cross_count(*columns, shape[1], np.empty((2, counting.TILE)), counts, span.start, span.stop)
        return counts

    counts = threads.fold(count, threads.spans(len(true), max(SPAN_ROWS, size)))
    return as_counts(counts, summary is None or not summary.fractions).reshape(shape)
