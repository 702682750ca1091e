"""The four counts at a threshold, and the rates that follow from them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number, normal_quantile
from fastlogit.kernels.metrics import counting
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.class_counts import ConfusionMatrix
from fastlogit.metrics.classes import binary_rows, zero_or_one
from fastlogit.metrics.inputs import (
    EXACT_INTEGERS,
    Rows,
    add_up,
    check_values,
    is_numeric,
    no_weight_error,
    unit_scale,
)
from fastlogit.metrics.proportions import effective_rows, squared, wilson
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind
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
_CHOSEN = "No intervals: the threshold was chosen on these rows, which flatters its rates. Try it on others."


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
    weight_kind: str | None = field(default="counts", compare=False)  # None if it is not known
    # Under sampling weights, each cell's sum of squared weights, after `unit_scale` of the total.
    squares: tuple[float, ...] = field(default=(), compare=False)
    chosen: bool = field(default=False, compare=False)  # the threshold is the best on these same rows

    accuracy, precision, recall = _proportion("accuracy"), _proportion("precision"), _proportion("recall")
    specificity, fpr = _proportion("specificity"), _proportion("fpr")
    fnr, npv = _proportion("fnr"), _proportion("npv")

    @classmethod
    def of(cls, cells: Any, whole: bool, threshold: float, chosen: bool = False) -> "Confusion":
        tn, fp, fn, tp = map(int, cells) if whole and max(cells) <= EXACT_INTEGERS else cells
        return cls(tn, fp, fn, tp, threshold, chosen=chosen)

    def _parts(self, name: str) -> list[float]:
        return [sum(getattr(self, cell) for cell in side.split()) for side in _PROPORTIONS[name]]

    @property
    def divides(self) -> bool:
        """Whether the threshold has rows on both sides."""
        return bool(self.tp + self.fp and self.tn + self.fn)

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
        """Wilson's interval for a proportion, such as `"recall"`, at a threshold fixed beforehand."""
        if rate not in _PROPORTIONS:
            raise InputError(f"rate must be one of {', '.join(_PROPORTIONS)}, not {rate!r}.")
        if self.weight_kind is None:
            raise InputError(KIND_NEEDED)
        (part, rest), z = self._parts(rate), normal_quantile(level)
        if not (part or rest):
            return math.nan, math.nan
        if self.squares:
            scale = unit_scale(self.tn + self.fp + self.fn + self.tp)
            cells = dict(zip(_COUNTS, self.squares, strict=True))
            squares = [sum(cells[cell] for cell in side.split()) for side in _PROPORTIONS[rate]]
            part, rest = effective_rows(part * scale, rest * scale, *squares)
        return wilson(part, rest, z)

    def rates(self, *, level: float = 0.95) -> Table:
        """The proportions: rate, value, ci_low and ci_high. The ends are NaN if `weight_kind` is needed."""
        low, high = np.transpose(
            [
                self.interval(name, level=level) if self.weight_kind else (math.nan,) * 2
                for name in _PROPORTIONS
            ]
        )
        columns = {"rate": list(_PROPORTIONS), "value": [getattr(self, name) for name in _PROPORTIONS]}
        return Table(
            columns | {"ci_low": low, "ci_high": high}, dict.fromkeys(("value", "ci_low", "ci_high"), ".4f")
        )

    def shown_rates(self) -> Table:
        """The rates that are defined, with their intervals if those hold."""
        rates = self.rates().without_empty()
        names, defined = rates.columns[: 2 if self.chosen else None], ~np.isnan(rates["value"])
        return Table({name: rates[name][defined] for name in names}, dict.fromkeys(names[1:], ".4f"))

    def matrix(self) -> ConfusionMatrix:
        """The counts as [[tn, fp], [fn, tp]]."""
        return ConfusionMatrix(np.array([[self.tn, self.fp], [self.fn, self.tp]]), ["negative", "positive"])

    def to_dict(self) -> dict[str, float]:
        names = ("threshold", *_COUNTS, *_PROPORTIONS, "balanced_accuracy", "f1", "mcc")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        overall = f"F1 {self.f1:.5g}, MCC {self.mcc:.5g}, balanced accuracy {self.balanced_accuracy:.5g}"
        tables = f"{self.matrix().table()}\n\n{self.shown_rates()}"
        why = f"\n{_CHOSEN}" if self.chosen else "" if self.weight_kind else f"\n{KIND_NEEDED}"
        return f"Threshold {self.threshold}\n\n{tables}\n\n{overall}{why}"


def confusion(
    y: Any,
    score: Any,
    threshold: float = 0.5,
    *,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
) -> Confusion:
    """The counts and rates when `score >= threshold` is called positive.

    With whole-number weights, the rates' intervals need `weight_kind`: "counts" or "sampling".
    """
    rows, pos_label = binary_rows(y, score, sample_weight, pos_label)
    kind = settle_kind(rows.weights, weight_kind)
    return with_kind(confusion_of(rows, pos_label, threshold), rows, pos_label, kind)


def with_kind(result: Confusion, rows: Rows, pos_label: Any, kind: str | None) -> Confusion:
    """Give the confusion of these rows what its intervals need."""
    result.weight_kind = kind
    if kind == "sampling" and rows.weights is not None:
        squares = squared(rows.weights, unit_scale(result.tn + result.fp + result.fn + result.tp))
        cells = confusion_of(rows._replace(weights=squares), pos_label, result.threshold)
        result.squares = cells.tn, cells.fp, cells.fn, cells.tp
    return result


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
