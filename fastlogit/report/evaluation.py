"""The whole verdict on a classifier, from one sort."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.options import as_flag, as_number
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.areas import class_shares, for_each_class, pair_area_sum
from fastlogit.metrics.class_counts import ConfusionMatrix, cross_count
from fastlogit.metrics.classes import (
    column_classes,
    label_array,
    named_positive,
    positive_column,
    zero_or_one,
)
from fastlogit.metrics.curves import gains_table, ks_measure, precision_measure, quantile_ends
from fastlogit.metrics.delong import AurocInterval, interval_of
from fastlogit.metrics.inputs import Rows, are_probabilities, check_values, read_rows
from fastlogit.metrics.losses import BRIER, LOG_LOSS, coded_loss
from fastlogit.metrics.ranking import Ranking, SortedRows, rank_rows
from fastlogit.metrics.rates import Confusion, confusion_of, with_kind
from fastlogit.metrics.reliability import calibration_of, edges_at, given_edges
from fastlogit.metrics.thresholds import f1_measure, youden_measure
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind
from fastlogit.report import charts
from fastlogit.report.reports import BinaryReport, MulticlassReport
from fastlogit.report.segments import binary_measures, segment_table
from fastlogit.table import Table

_READINGS = (
    (0.9, "excellent"),
    (0.8, "good"),
    (0.7, "fair"),
    (0.55, "weak"),
    (0.5, "close to chance"),
    (0.0, "worse than chance"),
)
_BINS = 10
_NO_INTERVAL = AurocInterval(math.nan, math.nan, math.nan, math.nan, 0.95)
_ONE_CLASS = {"average_precision": math.nan, "ks": math.nan} | dict.fromkeys(
    ("best_youden", "best_f1", "gains", "outline")
)


def evaluate(
    y: Any,
    p: Any,
    threshold: float = 0.5,
    *,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
    classes: Any = None,
    by: Any = None,
    grades: Any = None,
    higher_is_safer: bool = False,
) -> Any:
    """Every measure of a classifier: a `BinaryReport`, or a `MulticlassReport` for three columns or more.

    Scores that are not probabilities get every measure but the losses and calibration. With whole-number
    weights, the intervals need `weight_kind`: "counts" or "sampling".

    `by` has each row's month or segment, and adds the table `segments`. `grades` lists the probabilities
    between your own grades, as the bins of the calibration. `higher_is_safer` is for a scorecard's points:
    a row is then called positive at or below a threshold.
    """
    as_number(threshold, "threshold")
    rows = read_rows(y, p, sample_weight, "p", ranked=True)
    kind = settle_kind(rows.weights, weight_kind)
    if by is not None:
        check_aligned(y=y, p=p, by=by)
    if as_flag(higher_is_safer, "higher_is_safer") and rows.values.ndim > 1:
        raise InputError("higher_is_safer needs one column of scores, such as a scorecard's points.")
    if rows.values.ndim == 1:
        pos_label = named_positive(rows.y, pos_label, classes)
    elif rows.values.shape[1] == 2:
        rows, pos_label = positive_column(rows, pos_label, classes)
    elif grades is not None:
        raise InputError("grades needs two classes. Pass one class's column, with y == that class.")
    else:
        codes, classes = column_classes(rows, classes, pos_label)
        report, measures = _multiclass(rows, codes, classes, kind), partial(_class_measures, classes, kind)
        if by is None:
            return report
        return replace(report, segments=segment_table(rows._replace(y=codes), by, measures))
    return _binary(rows, pos_label, threshold, kind, by, grades, higher_is_safer)


def _binary(
    rows: Rows, pos_label: Any, threshold: float, kind: str | None, by: Any, grades: Any, safer: bool
) -> BinaryReport:
    rows = rows._replace(y=zero_or_one(rows.y, pos_label))
    if safer:
        rows, threshold = _negated(rows), -threshold
    ranking = rank_rows(rows)
    both = bool(ranking.negatives and ranking.positives)
    interval = interval_of(ranking, kind) if both else _NO_INTERVAL
    measured = _read_ranking(ranking, both)
    del ranking  # frees its memory for the calibration
    edges, probabilities = measured.pop("edges"), not safer and are_probabilities(rows.unranked().values)
    if grades is not None and not probabilities:
        raise InputError(
            "grades are edges between probabilities, and these scores are not probabilities. "
            "For the rates in bands of scores, give each row's band as by=."
        )
    edges = edges if grades is None else given_edges(grades, "grades")
    calibration = calibration_of(rows.unranked(), edges, kind) if probabilities else None
    confusion = confusion_of(rows, None, threshold)
    for result in filter(None, (confusion, measured["best_youden"], measured["best_f1"])):
        with_kind(result, rows, None, kind)
    hard = both and measured["outline"].threshold.tolist() in ([1, 0], [1, -1], [0, -1])
    if safer:
        confusion, measured = _on_given_scale(confusion), {k: _on_given_scale(v) for k, v in measured.items()}
    remarks = [] if calibration is None else list(calibration.remarks)
    if not both:
        absent = "negative" if confusion.tp + confusion.fn else "positive"
        remarks.append(
            f"y has only one class, with no {absent} rows, so the AUROC and the curves are left out."
        )
    elif not confusion.divides:
        remarks.append(_threshold_remark(confusion, measured["best_youden"]))
    if both and kind and math.isnan(interval.se):
        remarks.append("The AUROC has no interval: that needs at least two rows of each class.")
    return BinaryReport(
        **_verdict(rows, interval.value, probabilities, hard, kind, remarks),
        **measured,
        pos_label=1 if pos_label is None else np.asarray(pos_label).item(),
        positives=confusion.tp + confusion.fn,
        negatives=confusion.tn + confusion.fp,
        auroc_interval=interval,
        confusion=confusion,
        calibration=calibration,
        graded=grades is not None,
        higher_is_safer=safer,
        segments=None
        if by is None
        else segment_table(rows, by, partial(binary_measures, probabilities, kind)),
    )


def _negated(rows: Rows) -> Rows:
    if rows.levels is None:
        return rows._replace(values=np.subtract(0.0, rows.values, dtype=np.float64))
    levels = -rows.levels[::-1].astype(np.float64)
    return rows._replace(values=len(levels) - 1 - rows.values, levels=levels)


def _on_given_scale(result: Any) -> Any:
    """A result for negated scores, with its thresholds as scores."""
    if isinstance(result, Confusion):
        return replace(result, threshold=0 - result.threshold)
    if isinstance(result, charts.Outline):
        return result._replace(threshold=0 - result.threshold)
    if isinstance(result, Table):
        return result.with_columns({"threshold": 0 - result["threshold"]})
    return result


def _class_measures(classes: list[Any], kind: str | None, rows: Rows) -> dict[str, float]:
    report = _multiclass(rows, rows.y, classes, kind)
    losses = {} if report.log_loss is None else {"log_loss": report.log_loss}
    return {"auroc": report.auroc, "gini": report.gini, "accuracy": report.confusion.accuracy} | losses


def _read_ranking(ranking: Ranking, both_classes: bool) -> dict[str, Any]:
    quantiles = quantile_ends(ranking, _BINS)
    if not both_classes:
        return _ONE_CLASS | {"edges": edges_at(ranking.keys, ranking.read(quantiles).keys)}
    found = ranking.read_together(
        {
            "average_precision": precision_measure(ranking),
            "ks": ks_measure(ranking),
            "best_youden": youden_measure(ranking),
            "best_f1": f1_measure(ranking),
            "outline": charts.outline_measure(ranking),
            "ends": quantiles,
        }
    )
    ends = found.pop("ends")
    return found | {"gains": gains_table(ranking, *ends), "edges": edges_at(ranking.keys, ends.keys)}


def _threshold_remark(given: Confusion, best: Confusion) -> str:
    return (
        f"{'Every' if given.tp + given.fp else 'No'} score reaches the threshold {given.threshold}, so the "
        f"rates are shown at Youden's, {float(best.threshold):.6g}. It was chosen on these rows, so they "
        "have no intervals. Set threshold= to see another."
    )


def _multiclass(rows: Rows, codes: Array, classes: list[Any], kind: str | None) -> MulticlassReport:
    shares, size = class_shares(rows, codes), len(classes)
    called = np.concatenate(over_spans(lambda a, b: rows.values[a:b].argmax(axis=1), len(codes)))
    confusion = ConfusionMatrix(cross_count(codes, called, rows.weights, (size, size)), classes)
    present, remarks = np.flatnonzero(confusion.support).tolist(), []
    if len(present) < size:
        check_values(rows)  # no sort will read the other columns
        absent = [label for label, weight in zip(classes, confusion.support, strict=True) if not weight]
        remarks.append(f"y has no rows of {listing(absent)}. AUROC and recall cover the other classes.")
    ranked = present if len(present) > 1 else []

    def measure(column: Rows) -> tuple[list[float], charts.Outline]:
        ranking = SortedRows(column, None)
        interval = interval_of(ranking, kind)
        precision, outline = map(ranking.read, (precision_measure(ranking), charts.outline_measure(ranking)))
        return [
            interval.value,
            interval.low,
            interval.high,
            precision,
            pair_area_sum(ranking, shares),
        ], outline

    figures, outlines = np.full((size, 5), math.nan), {}
    for column, found in zip(ranked, for_each_class(rows, codes, classes, measure, ranked), strict=True):
        figures[column], outlines[column] = found
    areas, lows, highs, precisions, pair_areas = figures.T
    per_class = {"class": label_array(classes), "auroc": areas, "ci_low": lows, "ci_high": highs}
    per_class |= {"average_precision": precisions}
    per_class |= {name: getattr(confusion, name) for name in ("precision", "recall", "f1", "support")}
    probabilities = are_probabilities(rows.unranked().values)
    hard = bool(ranked) and all(set(outline.threshold) <= {0, 1} for outline in outlines.values())
    auroc = float(areas[present].mean())
    return MulticlassReport(
        **_verdict(rows._replace(y=codes), auroc, probabilities, hard, kind, remarks),
        auroc_hand_till=float(pair_areas[present].mean()) / max(len(present) - 1, 1),
        per_class=Table(per_class, dict.fromkeys(list(per_class)[1:-1], ".4f")),
        confusion=confusion,
        outlines=outlines,
    )


def _verdict(
    rows: Rows, auroc: float, probabilities: bool, hard: bool, kind: str | None, remarks: list[str]
) -> dict[str, Any]:
    """The fields that every report has. With several columns, y holds each row's column."""
    log_loss, brier = (
        coded_loss(loss, rows.unranked()) if probabilities else None for loss in (LOG_LOSS, BRIER)
    )
    general = {
        "The scores look inverted: positive rows tend to score as safer. Check which class is positive, "
        "which column of probabilities was passed, and higher_is_safer.": auroc < 0.5,
        "The scores look like hard 0/1 predictions, which understates the AUROC. "
        "Pass probabilities, not predicted labels.": hard,
        "The scores are not probabilities, so the losses and calibration are left out.": not probabilities,
        "Log loss is infinite: an outcome that was given probability 0 happened.": log_loss == math.inf,
        KIND_NEEDED: kind is None and KIND_NEEDED not in remarks,
    }
    return {
        "rows": len(rows.values),
        "auroc": auroc,
        "gini": 2 * auroc - 1,
        "reading": next((word for floor, word in _READINGS if auroc >= floor), "undefined"),
        "log_loss": log_loss,
        "brier": brier,
        "remarks": [remark for remark, applies in general.items() if applies] + remarks,
    }
