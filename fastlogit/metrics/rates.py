"""The four counts at a threshold, and the rates that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.options import as_number, normal_quantile
from fastlogit.errors import InputError
from fastlogit.kernels import counting
from fastlogit.kernels.columns import describe
from fastlogit.kernels.threads import over_spans
from fastlogit.metrics.class_counts import ConfusionMatrix
from fastlogit.metrics.classes import binary_rows, zero_or_one
from fastlogit.metrics.inputs import EXACT_INTEGERS, Rows, add_up, check_values, is_numeric, no_weight_error
from fastlogit.table import Table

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

    def matrix(self) -> ConfusionMatrix:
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
