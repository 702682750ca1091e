"""DeLong's standard error of an AUROC, and of the difference between two on the same rows.

A row's *placement* is the share of the other class that it is ranked rightly against. The AUROC is the
mean placement in either class, and its variance is the sum of the variances of those two means.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.checks import check_aligned
from fastlogit.data.options import normal_quantile
from fastlogit.errors import InputError
from fastlogit.kernels import curves
from fastlogit.kernels.threads import over_spans
from fastlogit.metrics.areas import area
from fastlogit.metrics.classes import binary_rows
from fastlogit.metrics.inputs import add_up, as_labels, as_weights, unit_scale
from fastlogit.metrics.ranking import BLOCK_ROWS, Counts, Ranking, SortedRows, rank


@dataclass(frozen=True)
class AurocInterval:
    value: float
    low: float
    high: float
    se: float
    level: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ({100 * self.level:g}% interval {self.low:.4f} to {self.high:.4f})"


@dataclass(frozen=True)
class AurocComparison:
    """`difference` is `auroc_a - auroc_b`, `low` and `high` are its interval, and the test is two-sided."""

    difference: float
    z: float
    p_value: float
    low: float
    high: float
    se: float
    auroc_a: float
    auroc_b: float
    level: float


def auroc_interval(
    y: Any, score: Any, level: float = 0.95, *, sample_weight: Any = None, pos_label: Any = None
) -> AurocInterval:
    """The AUROC with DeLong's interval. Whole-number weights are counts; others are sampling weights."""
    interval = interval_of(rank(y, score, sample_weight, pos_label), level)
    _require_variance(interval.se)
    return interval


def compare_auroc(
    y: Any,
    score_a: Any,
    score_b: Any,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> AurocComparison:
    """DeLong's paired test of two scores for the same rows."""
    reach = normal_quantile(level)
    check_aligned(y=y, score_a=score_a, score_b=score_b, sample_weight=sample_weight)
    y, weights = as_labels(y, "y"), as_weights(sample_weight)
    ranking = SortedRows(*binary_rows(y, score_a, weights, pos_label, "score_a"))
    first, gaps = area(ranking), ranking.placements()
    del ranking  # frees its memory for the second sort
    ranking = SortedRows(*binary_rows(y, score_b, weights, pos_label, "score_b"))
    second = area(ranking)
    gaps -= ranking.placements()
    difference, se = first - second, math.sqrt(_variance_by_row(ranking, gaps, first - second))
    _require_variance(se)
    z = difference / se if se else math.copysign(math.inf, difference) if difference else 0.0
    low, high = difference - reach * se, difference + reach * se
    return AurocComparison(
        difference, z, math.erfc(abs(z) / math.sqrt(2)), low, high, se, first, second, level
    )


def interval_of(ranking: Ranking, level: float = 0.95) -> AurocInterval:
    """The interval is NaN if a class has a single row."""
    reach, value = normal_quantile(level), area(ranking)
    if isinstance(ranking, SortedRows) and not ranking.whole:
        se = math.sqrt(_variance_by_row(ranking, ranking.placements(), value))
    else:
        se = math.sqrt(_variance_by_score(ranking, value))
    return AurocInterval(value, max(value - reach * se, 0.0), min(value + reach * se, 1.0), se, level)


def _require_variance(se: float) -> None:
    if math.isnan(se):
        raise InputError(
            "DeLong's variance needs at least two rows of each class. Use auroc for the value alone."
        )


def _variance_by_score(ranking: Ranking, value: float) -> float:
    negatives, positives = ranking.negatives, ranking.positives
    if min(negatives, positives) < 2:
        return math.nan
    fp_scale, tp_scale = unit_scale(negatives), unit_scale(positives)
    n, p = negatives * fp_scale, positives * tp_scale

    def squares(counts: Counts) -> tuple[float, float]:
        return (
            curves.spread(counts.fp, counts.tp, fp_scale, tp_scale, value * p),
            curves.spread(counts.tp, counts.fp, tp_scale, fp_scale, (1 - value) * n),
        )

    of_negatives, of_positives = add_up(ranking.map(squares))
    return of_negatives / (n * p * p) / (negatives - 1) + of_positives / (p * n * n) / (positives - 1)


def _variance_by_row(ranking: SortedRows, values: Array, mean: float) -> float:
    """The variance of the weighted mean of `values` among the negatives, plus that among the positives."""
    weights, totals = ranking.keys.rows.weights, np.array([ranking.negatives, ranking.positives])

    def sums(start: int, stop: int) -> Array:
        side = ranking.mask[start:stop].astype(np.intp)
        weight = np.ones(stop - start) if weights is None else weights[start:stop]
        squares = (values[start:stop] - mean) ** 2 * (weight / totals[side]) ** (1 if ranking.whole else 2)
        return np.array([np.bincount(side, squares, 2), np.bincount(side, weight > 0, 2)])

    squares, rows = np.sum(over_spans(sums, len(values), BLOCK_ROWS), axis=0)
    sizes = totals if ranking.whole else rows
    if sizes.min() < 2:
        return math.nan
    return float((squares * (1 if ranking.whole else sizes) / (sizes - 1)).sum())
