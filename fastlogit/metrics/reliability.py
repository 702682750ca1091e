"""Calibration: whether events happen as often as the probabilities say."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.checks import check_weights
from fastlogit.data.options import as_count
from fastlogit.errors import ConvergenceError, InputError
from fastlogit.kernels import calibration as kernels
from fastlogit.kernels import elementwise
from fastlogit.kernels.columns import describe
from fastlogit.kernels.threads import SPAN_ROWS, over_spans
from fastlogit.metrics.classes import binary_rows, mark_positives
from fastlogit.metrics.curves import quantile_ends
from fastlogit.metrics.inputs import (
    Rows,
    add_up,
    are_probabilities,
    as_counts,
    check_values,
    no_weight_error,
    unit_scale,
)
from fastlogit.metrics.ranking import rank_rows
from fastlogit.table import Table

MAX_BINS = 1_000_000
_MAX_PASSES = 2000
_STRIDE = 61  # a prime, so that a sample does not fall in step with a pattern in the rows


@dataclass(frozen=True, repr=False)
class Calibration:
    """`table` has a row for each bin that holds any: low, high, count, positives, predicted, observed.

    `slope` and `intercept` are those of the logistic regression of y on logit(p), ideally 1 and 0. Rows with
    p of exactly 0 or 1 have no logit and take no part; if the rest do not overlap in p, both are NaN.
    `ece`, the expected calibration error, is the mean gap between predicted and observed, by count.
    """

    table: Table
    slope: float
    intercept: float
    ece: float

    def __getitem__(self, column: str) -> Array:
        return self.table[column]

    def to_dict(self) -> dict[str, Any]:
        return {
            "slope": self.slope,
            "intercept": self.intercept,
            "ece": self.ece,
            "table": self.table.to_dict(),
        }

    def __repr__(self) -> str:
        return f"{self.table}\n\nSlope {self.slope:.4f}, intercept {self.intercept:.4f}, ECE {self.ece:.4g}"


def calibration(
    y: Any,
    p: Any,
    bins: int = 10,
    *,
    strategy: Literal["uniform", "quantile"] = "uniform",
    sample_weight: Any = None,
    pos_label: Any = None,
) -> Calibration:
    """Predicted against observed rates, in bins of equal width or, with `"quantile"`, of about equal weight.

    A bin holds its lower edge, and the last one holds 1 too.
    """
    return calibration_of(*binary_rows(y, p, sample_weight, pos_label, "p"), bins, strategy)


def calibration_of(rows: Rows, pos_label: Any, bins: int, strategy: str) -> Calibration:
    rows, scale, table = bin_rows(rows, pos_label, bins, strategy)
    ece = np.average(abs(table["predicted"] - table["observed"]), weights=table["count"] * scale)
    if rows.weights is not None and not 2.0**-60 < scale < 2.0**60:
        rows = rows._replace(weights=np.multiply(rows.weights, scale, dtype=np.float64))
    return Calibration(table, *_fit_line(rows), float(ece))


def bin_rows(rows: Rows, pos_label: Any, bins: int, strategy: str) -> tuple[Rows, float, Table]:
    """The checked rows with y as a mask, the scale of their weights, and the table of bins."""
    if as_count(bins, "bins") > MAX_BINS:
        raise InputError(f"bins must be at most {MAX_BINS:,}, not {bins:,}.")
    if strategy not in ("uniform", "quantile"):
        raise InputError(f"strategy must be 'uniform' or 'quantile', not {strategy!r}.")
    rows = rows.unranked()._replace(y=mark_positives(rows.y, pos_label)[0])
    if not are_probabilities(rows.values):
        check_values(rows, probabilities=True)
    summary = None if rows.weights is None else check_weights(rows.weights)
    if summary is not None and not summary.total:
        raise no_weight_error()
    edges = np.arange(bins + 1) / bins
    if strategy == "quantile":
        ranking = rank_rows(rows)
        edges = np.append(ranking.keys.scores(ranking.read(quantile_ends(ranking, bins)).keys)[::-1], 1.0)
    columns = describe(rows.y), describe(rows.values), describe(rows.weights)
    scale = unit_scale(len(rows.y) if summary is None else summary.total)

    def add(start: int, stop: int) -> Array:
        sums = np.zeros((len(edges) - 1, 3))
        kernels.add_to_bins(*columns, scale, edges, sums, start, stop)
        return sums

    sums = np.sum(over_spans(add, len(rows.y), max(SPAN_ROWS, 8 * bins)), axis=0)
    held = sums[:, 0] > 0
    (count, positives, predicted), whole = sums[held].T, summary is None or not summary.fractions
    table = {
        "low": edges[:-1][held],
        "high": edges[1:][held],
        "count": as_counts(count / scale, whole),
        "positives": as_counts(positives / scale, whole),
        "predicted": predicted / count,
        "observed": positives / count,
    }
    return rows, scale, Table(table, {"predicted": ".4f", "observed": ".4f"})


def _sample(rows: Rows) -> Rows:
    weights = None if rows.weights is None else rows.weights[::_STRIDE].copy()
    return Rows(rows.y[::_STRIDE].copy(), rows.values[::_STRIDE].copy(), weights, rows.name)


def _fit_line(rows: Rows) -> tuple[float, float]:
    """The slope and intercept, by Newton's method with step halving."""
    n, logits = len(rows.y), np.empty(len(rows.y))
    columns = describe(rows.y), describe(logits), describe(rows.weights)

    def prepare(start: int, stop: int) -> list[tuple[float, ...]]:
        elementwise.logit(describe(rows.values[start:stop]), logits[start:stop])
        return [kernels.class_extent(*columns, label, start, stop) for label in (0.0, 1.0)]

    totals, moments, lows, highs = np.transpose(over_spans(prepare, n))
    if lows.min(axis=1).max() >= highs.max(axis=1).min():
        return math.nan, math.nan
    negatives, positives = totals.sum(axis=1).tolist()
    centre = float(moments.sum() / totals.sum())
    reach = float(max(highs.max() - centre, centre - lows.min()))

    def newton_at(level: float, slope: float) -> _Step:
        spans = over_spans(lambda a, b: kernels.line_sums(*columns, centre, level, slope, a, b), n)
        return _newton_step(*add_up(spans))

    # A sample's line saves passes, if it is close. The constant is always a safe start.
    slope, intercept = _fit_line(_sample(rows)) if n > SPAN_ROWS else (math.nan, math.nan)
    level = intercept + slope * centre
    if math.isnan(slope) or not (step := newton_at(level, slope)).size < 0.1:
        level, slope = math.log(positives) - math.log(negatives), 0.0
        step = newton_at(level, slope)
    length = 1.0
    for _ in range(_MAX_PASSES):
        d0, d1 = length * step.level, length * step.slope
        if step.size < 1e-10:  # this last step leaves an error of about that size
            return slope - d1, level - d0 - (slope - d1) * centre
        trial = newton_at(level - d0, slope - d1)
        # The loss fell if the step stopped short of the lowest point, or moved no log-odds by more than 1.
        fell = trial.gradient[0] * d0 + trial.gradient[1] * d1 >= 0 or abs(d0) + abs(d1) * reach <= 1
        if fell and math.isfinite(trial.size):
            level, slope, step, length = level - d0, slope - d1, trial, 1.0
        else:
            length /= 2
    raise ConvergenceError(
        "The calibration slope did not settle. Check p and the weights for extreme values."
    )


class _Step(NamedTuple):
    gradient: tuple[float, float]
    level: float
    slope: float
    size: float  # the mean square of the change in log-odds, weighted by curvature


def _newton_step(g0: float, g1: float, h00: float, h01: float, h11: float) -> _Step:
    if not min(h00, 1e-15 * h11) > 0:
        return _Step((g0, g1), 0.0, 0.0, math.inf)
    pivot = h01 / h00
    slope = (g1 - pivot * g0) / max(h11 - pivot * h01, 1e-15 * h11)
    level = g0 / h00 - pivot * slope
    return _Step((g0, g1), level, slope, (g0 * level + g1 * slope) / h00)
