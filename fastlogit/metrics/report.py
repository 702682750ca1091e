"""The whole verdict on a classifier, from one sort."""

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.options import as_number
from fastlogit.kernels.threads import over_spans
from fastlogit.metrics import charts
from fastlogit.metrics.areas import class_shares, for_each_class, pair_area_sum
from fastlogit.metrics.class_counts import ConfusionMatrix, cross_count
from fastlogit.metrics.classes import (
    column_classes,
    label_array,
    mark_positives,
    named_positive,
    positive_column,
)
from fastlogit.metrics.curves import gains_measure, ks_measure, precision_measure
from fastlogit.metrics.delong import AurocInterval, interval_of
from fastlogit.metrics.inputs import Rows, are_probabilities, read_rows
from fastlogit.metrics.losses import BRIER, LOG_LOSS, mean_loss
from fastlogit.metrics.page import Contents, document, fragment
from fastlogit.metrics.ranking import SortedRows, rank_rows
from fastlogit.metrics.rates import Confusion, confusion_of
from fastlogit.metrics.reliability import Calibration, calibration_of
from fastlogit.metrics.thresholds import f1_measure, youden_measure
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind
from fastlogit.output import for_json, replacing
from fastlogit.table import Table

_TITLE = "Classifier evaluation"
_READINGS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.55, "weak"), (0.5, "close to chance"))


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `evaluate` found, for any number of classes. The losses are None unless p holds probabilities."""

    rows: int
    auroc: float
    reading: str
    log_loss: float | None
    brier: float | None
    remarks: list[str]

    def contents(self) -> Contents:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Plain values that are valid JSON, in which NaN and the infinities are None."""
        return for_json({item.name: getattr(self, item.name) for item in fields(self) if item.repr})

    def to_html(self, path: str | os.PathLike[str], *, title: str = _TITLE) -> None:
        """Write one self-contained page, with its plots."""
        with replacing(path) as draft:
            draft.write_text(document(str(title), self.contents()), "utf-8", "backslashreplace")

    def __repr__(self) -> str:
        lead, remarks, tables, _ = self.contents()
        return "\n\n".join(
            ["\n".join(lead + remarks), *(f"{name}\n{table}" for name, table in tables.items())]
        )

    def _repr_html_(self) -> str:
        return fragment(_TITLE, self.contents())


@dataclass(frozen=True, repr=False, eq=False)
class BinaryReport(Report):
    pos_label: Any
    positives: float
    negatives: float
    auroc_interval: AurocInterval
    average_precision: float
    ks: float
    confusion: Confusion
    best_youden: Confusion
    best_f1: Confusion
    calibration: Calibration | None
    gains: Table
    outline: charts.Outline = field(repr=False)

    def contents(self) -> Contents:
        total, calibration = self.positives + self.negatives, self.calibration
        weighted = "" if total == self.rows else f" of total weight {total:,.10g}"
        named = "" if self.pos_label == 1 else f" ({self.pos_label!r})"
        lead = [
            f"{self.rows:,} rows{weighted}, {100 * (self.positives / total):.4g}% positive{named}.",
            f"AUROC {self.auroc_interval}: {self.reading}.",
        ]
        measures = {"AUROC": self.auroc, "Average precision": self.average_precision, "KS": self.ks}
        measures |= _losses(self)
        if calibration:
            measures["Calibration slope"] = calibration.slope
            measures["Calibration intercept"] = round(calibration.intercept, 5) + 0.0  # not -0.00000
            measures["Expected calibration error"] = calibration.ece
        choices = {"given": self.confusion, "Youden": self.best_youden, "best F1": self.best_f1}
        shown = ("threshold", "tn", "fp", "fn", "tp", "accuracy", "precision", "recall", "fpr", "f1", "mcc")
        compared = {name: [getattr(choice, name) for choice in choices.values()] for name in shown}
        at = f"at threshold {self.confusion.threshold:.6g}"
        tables = {
            "Measures": _listed(measures),
            f"Rates {at}": self.confusion.rates(),
            f"Confusion {at}": self.confusion.matrix().table(),
            "Thresholds": Table({"choice": list(choices), **compared}, dict.fromkeys(shown[5:], ".4f")),
            "Gains": self.gains,
        }
        pictures = [
            charts.roc_chart([(f"AUROC {self.auroc:.3f}", self.outline)]),
            charts.precision_recall_chart(
                [(f"Average precision {self.average_precision:.3f}", self.outline)]
            ),
            charts.thresholds_chart(self.outline, self.confusion.threshold),
            charts.gains_chart(self.outline, "Scores"),
        ]
        if calibration:
            tables["Calibration"] = calibration.table
            pictures.append(charts.calibration_chart(calibration.table, "Bins"))
        return Contents(lead, self.remarks, tables, pictures)


@dataclass(frozen=True, repr=False, eq=False)
class MulticlassReport(Report):
    """`auroc` is the mean of each class against the rest, and a row is predicted as its top column."""

    auroc_hand_till: float
    per_class: Table
    confusion: ConfusionMatrix
    outlines: list[charts.Outline] = field(repr=False)

    def contents(self) -> Contents:
        lead = [
            f"{self.rows:,} rows in {len(self.outlines):,} classes.",
            f"Mean AUROC {self.auroc:.4f}, each class against the rest: {self.reading}.",
        ]
        measures = {"AUROC, against the rest": self.auroc, "AUROC, Hand and Till": self.auroc_hand_till}
        tables = {
            "Measures": _listed(measures | {"Accuracy": self.confusion.accuracy} | _losses(self)),
            "Averages over the classes": self.confusion.averages(),
            "Each class against the rest, with 95% intervals": self.per_class,
            "Confusion": self.confusion.table(),
        }
        curves = list(zip(self.confusion.names(), self.outlines, strict=True))
        pictures = [charts.roc_chart(curves), charts.precision_recall_chart(curves)]
        return Contents(lead, self.remarks, tables, pictures)


def evaluate(
    y: Any,
    p: Any,
    threshold: float = 0.5,
    *,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
    classes: Any = None,
) -> Any:
    """Every measure of a classifier: a `BinaryReport`, or a `MulticlassReport` for three columns or more.

    Scores that are not probabilities get every measure but the losses and calibration.
    """
    as_number(threshold, "threshold")
    rows = read_rows(y, p, sample_weight, "p", ranked=True)
    kind = settle_kind(rows.weights, weight_kind)
    if rows.values.ndim == 1:
        return _binary(rows, named_positive(rows.y, pos_label, classes), threshold, kind)
    if rows.values.shape[1] == 2:
        return _binary(*positive_column(rows, pos_label, classes), threshold, kind)
    return _multiclass(rows, *column_classes(rows, classes, pos_label), kind)


def _binary(rows: Rows, pos_label: Any, threshold: float, kind: str | None) -> BinaryReport:
    rows = rows._replace(y=mark_positives(rows.y, pos_label)[0])
    ranking = rank_rows(rows)
    interval = interval_of(ranking, kind)
    measured = ranking.read_together(
        {
            "average_precision": precision_measure(ranking),
            "ks": ks_measure(ranking),
            "best_youden": youden_measure(ranking),
            "best_f1": f1_measure(ranking),
            "gains": gains_measure(ranking, 10),
            "outline": charts.outline_measure(ranking),
        }
    )
    del ranking  # frees its memory for the calibration
    probabilities = are_probabilities(rows.unranked().values)
    confusion = confusion_of(rows, None, threshold)
    hard = measured["outline"].threshold.tolist() in ([1, 0], [1, -1])
    return BinaryReport(
        **_verdict(rows, interval.value, probabilities, hard, kind),
        **measured,
        pos_label=1 if pos_label is None else np.asarray(pos_label).item(),
        positives=confusion.tp + confusion.fn,
        negatives=confusion.tn + confusion.fp,
        auroc_interval=interval,
        confusion=confusion,
        calibration=calibration_of(rows, None, 10, "uniform") if probabilities else None,
    )


def _multiclass(rows: Rows, codes: Array, classes: list[Any], kind: str | None) -> MulticlassReport:
    shares, size = class_shares(rows, codes), len(classes)

    def measure(column: Rows) -> tuple[Any, ...]:
        ranking = SortedRows(column, None)
        interval = interval_of(ranking, kind)
        precision, outline = map(ranking.read, (precision_measure(ranking), charts.outline_measure(ranking)))
        return interval, precision, outline, pair_area_sum(ranking, shares)

    intervals, precisions, outlines, pair_areas = zip(
        *for_each_class(rows, codes, classes, measure), strict=True
    )
    called = np.concatenate(over_spans(lambda a, b: rows.values[a:b].argmax(axis=1), len(codes)))
    confusion = ConfusionMatrix(cross_count(codes, called, rows.weights, (size, size)), classes)
    areas, lows, highs = np.array([(interval.value, interval.low, interval.high) for interval in intervals]).T
    per_class = {"class": label_array(classes), "auroc": areas, "ci_low": lows, "ci_high": highs}
    per_class |= {"average_precision": np.array(precisions)}
    per_class |= {name: getattr(confusion, name) for name in ("precision", "recall", "f1", "support")}
    probabilities = are_probabilities(rows.unranked().values)
    hard = all(set(outline.threshold) <= {0, 1} for outline in outlines)
    return MulticlassReport(
        **_verdict(rows._replace(y=codes), float(areas.mean()), probabilities, hard, kind),
        auroc_hand_till=sum(pair_areas) / (size * (size - 1)),
        per_class=Table(per_class, dict.fromkeys(list(per_class)[1:-1], ".4f")),
        confusion=confusion,
        outlines=list(outlines),
    )


def _verdict(rows: Rows, auroc: float, probabilities: bool, hard: bool, kind: str | None) -> dict[str, Any]:
    """The fields that every report has."""
    log_loss, brier = (
        mean_loss(loss, rows.unranked()) if probabilities else None for loss in (LOG_LOSS, BRIER)
    )
    remarks = {
        "The scores look inverted: positive rows tend to score lower. Check which class is positive, "
        "and which column of probabilities was passed.": auroc < 0.5,
        "The scores look like hard 0/1 predictions, which understates the AUROC. "
        "Pass probabilities, not predicted labels.": hard,
        "The scores are not probabilities, so the losses and calibration are left out.": not probabilities,
        "Log loss is infinite: an outcome that was given probability 0 happened.": log_loss == math.inf,
        KIND_NEEDED: kind is None,
    }
    return {
        "rows": len(rows.values),
        "auroc": auroc,
        "reading": next((word for floor, word in _READINGS if auroc >= floor), "worse than chance"),
        "log_loss": log_loss,
        "brier": brier,
        "remarks": [remark for remark, applies in remarks.items() if applies],
    }


def _losses(report: Report) -> dict[str, Any]:
    return {} if report.log_loss is None else {"Log loss": report.log_loss, "Brier score": report.brier}


def _listed(measures: dict[str, float]) -> Table:
    return Table({"measure": list(measures), "value": list(measures.values())}, {"value": ".5f"})
