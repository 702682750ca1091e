"""What `evaluate` returns, and how it is laid out."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any

from fastlogit.metrics.class_counts import ConfusionMatrix
from fastlogit.metrics.delong import AurocInterval
from fastlogit.metrics.rates import Confusion
from fastlogit.metrics.reliability import Calibration
from fastlogit.output import for_json
from fastlogit.report import charts
from fastlogit.report.page import Contents, as_text, fragment, write_page
from fastlogit.table import Table

_TITLE = "Classifier evaluation"
_COMPARED = ("threshold", "tn", "fp", "fn", "tp", "accuracy", "precision", "recall", "fpr", "f1", "mcc")


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `evaluate` found, for any number of classes. The losses are None unless p holds probabilities."""

    rows: int
    auroc: float
    gini: float
    reading: str
    log_loss: float | None
    brier: float | None
    remarks: list[str]
    segments: Table | None = field(default=None, kw_only=True)  # with `by`

    def contents(self) -> Contents:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Plain values that are valid JSON, in which NaN and the infinities are None."""
        return for_json({item.name: getattr(self, item.name) for item in fields(self) if item.repr})

    def to_html(self, path: str | os.PathLike[str], *, title: str = _TITLE) -> None:
        """Write one self-contained page, with its plots."""
        write_page(path, str(title), self.contents())

    def _segment_tables(self) -> dict[str, Table]:
        return {} if self.segments is None else {"By segment": self.segments.without_empty()}

    def __repr__(self) -> str:
        return as_text(self.contents())

    def _repr_html_(self) -> str:
        return fragment(_TITLE, self.contents())


@dataclass(frozen=True, repr=False, eq=False)
class BinaryReport(Report):
    """If y has one class, what needs both is NaN or None."""

    pos_label: Any
    positives: float
    negatives: float
    auroc_interval: AurocInterval
    average_precision: float
    ks: float
    confusion: Confusion
    best_youden: Confusion | None
    best_f1: Confusion | None
    calibration: Calibration | None
    gains: Table | None
    higher_is_safer: bool  # if so, a row is called positive at or below a threshold
    graded: bool = field(repr=False)  # the calibration's bins are the user's
    outline: charts.Outline | None = field(repr=False)

    def contents(self) -> Contents:
        total, calibration = self.positives + self.negatives, self.calibration
        weighted = "" if total == self.rows else f" of total weight {total:,.10g}"
        named = "" if self.pos_label == 1 else f" ({self.pos_label!r})"
        lead = [f"{self.rows:,} rows{weighted}, {100 * (self.positives / total):.4g}% positive{named}."]
        if self.outline is not None:
            lead.append(f"AUROC {self.auroc_interval}: {self.reading}.")
        if self.higher_is_safer:
            lead.append("Higher scores are safer: a row is called positive at or below a threshold.")
        measures = {"AUROC": self.auroc, "Gini": self.gini, "Average precision": self.average_precision}
        measures |= {"KS": self.ks} | _losses(self)
        if calibration:
            lead.append(f"{calibration.ratio_text()}.")
            measures["Observed / expected"] = calibration.observed_over_expected
            measures["Calibration slope"] = calibration.slope
            measures["Calibration intercept"] = round(calibration.intercept, 5) + 0.0  # not -0.00000
            measures["Expected calibration error"] = calibration.ece
        tables = {"Measures": _listed(measures), **self._segment_tables(), **self._threshold_tables()}
        pictures = self._rank_charts()
        if self.gains is not None:
            tables["Gains"] = self.gains
        if calibration:
            tables["Calibration"] = calibration.table.without_empty()
            bins = "Grades" if self.graded else "Bins of equal count"
            pictures.insert(0, charts.calibration_chart(calibration.table, bins))
        return Contents(lead, self.remarks, tables, pictures)

    def _shown_confusion(self) -> Confusion:
        """That at the given threshold, unless it calls every row the same."""
        return self.confusion if self.confusion.divides or self.best_youden is None else self.best_youden

    def _threshold_tables(self) -> dict[str, Table]:
        shown = self._shown_confusion()
        at = f"at threshold {float(shown.threshold):.6g}"
        tables = {f"Rates {at}": shown.shown_rates(), f"Confusion {at}": shown.matrix().table()}
        offered = {"given": self.confusion, "Youden": self.best_youden, "best F1": self.best_f1}
        if choices := {name: choice for name, choice in offered.items() if choice and choice.divides}:
            compared = {name: [getattr(choice, name) for choice in choices.values()] for name in _COMPARED}
            formats = dict.fromkeys(_COMPARED[5:], ".4f")
            tables["Thresholds"] = Table({"choice": list(choices), **compared}, formats).without_empty()
        return tables

    def _rank_charts(self) -> list[charts.Chart]:
        if self.outline is None:
            return []
        safer = self.higher_is_safer
        return [
            charts.roc_chart([(f"AUROC {self.auroc:.3f}", self.outline)]),
            charts.precision_recall_chart(
                [(f"Average precision {self.average_precision:.3f}", self.outline)]
            ),
            charts.thresholds_chart(self.outline, float(self._shown_confusion().threshold), safer),
            charts.gains_chart(self.outline, "Scores", "lowest" if safer else "highest"),
        ]


@dataclass(frozen=True, repr=False, eq=False)
class MulticlassReport(Report):
    """`auroc` is the mean of each class against the rest, and a row is predicted as its top column."""

    auroc_hand_till: float
    per_class: Table
    confusion: ConfusionMatrix
    outlines: dict[int, charts.Outline] = field(repr=False)  # by column, for the classes that have rows

    def contents(self) -> Contents:
        lead = [
            f"{self.rows:,} rows in {len(self.per_class):,} classes.",
        ]
        if self.outlines:
            lead.append(f"Mean AUROC {self.auroc:.4f}, each class against the rest: {self.reading}.")
        per_class = self.per_class.without_empty()
        intervals = ", with 95% intervals" * ("ci_low" in per_class)
        measures = {"AUROC, against the rest": self.auroc, "AUROC, Hand and Till": self.auroc_hand_till}
        measures |= {"Gini": self.gini, "Accuracy": self.confusion.accuracy}
        tables = {
            "Measures": _listed(measures | _losses(self)),
            **self._segment_tables(),
            "Averages over the classes": self.confusion.averages(),
            f"Each class against the rest{intervals}": per_class,
            "Confusion": self.confusion.table(),
        }
        names = self.confusion.names()
        curves = [(names[column], outline) for column, outline in self.outlines.items()]
        pictures = [charts.roc_chart(curves), charts.precision_recall_chart(curves)] if curves else []
        return Contents(lead, self.remarks, tables, pictures)


def _losses(report: Report) -> dict[str, Any]:
    return {} if report.log_loss is None else {"Log loss": report.log_loss, "Brier score": report.brier}


def _listed(measures: dict[str, float]) -> Table:
    measures = {name: value for name, value in measures.items() if not math.isnan(value)}
    return Table({"measure": list(measures), "value": list(measures.values())}, {"value": ".5f"})
