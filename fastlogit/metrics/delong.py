"""DeLong's standard error of an AUROC, and of the difference between two on the same rows.

A row's *placement* is the share of the other class that it is ranked rightly against. The AUROC is the
mean placement in either class, and its variance is the sum of the variances of those two means.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.options import normal_quantile
from fastlogit.kernels.metrics import curves
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.areas import area
from fastlogit.metrics.classes import binary_rows
from fastlogit.metrics.inputs import add_up, as_labels, as_weights, unit_scale
from fastlogit.metrics.ranking import BLOCK_ROWS, Counts, Ranking, SortedRows, rank_rows
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind

# With fewer degrees of freedom, the normal quantile leaves a 95% interval wrong over 7% of the time.
_FEW_DEGREES = 16


@dataclass(frozen=True)
class AurocInterval:
    value: float
    low: float
    high: float
    se: float
    level: float

    def __str__(self) -> str:
        if math.isnan(self.se):
            return f"{self.value:.4f}"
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


class _Spread(NamedTuple):
    """A standard error, NaN if a class has a single row, and the effective rows of each class behind it."""

    se: float
    rows_in_mean: list[float]
    rows_in_variance: list[float]  # fewer under uneven sampling weights, which count squared there

    def degrees(self) -> float:
        """Welch's degrees of freedom for classes of equal spread, or infinity if they are many."""
        if min(self.rows_in_variance) > _FEW_DEGREES + 1:
            return math.inf
        parts = 1 / np.array(self.rows_in_mean)
        welch = float(parts.sum() ** 2 / (parts**2 / (np.maximum(self.rows_in_variance, 2) - 1)).sum())
        return welch if welch < _FEW_DEGREES else math.inf

    def reach(self, level: float) -> float:
        """Half the width of an interval."""
        quantile = normal_quantile(level)
        if self.se > 0 and self.degrees() < math.inf:
            from scipy.special import stdtrit

            quantile = -float(stdtrit(self.degrees(), (1 - level) / 2))
        return quantile * self.se

    def p_value(self, z: float) -> float:
        if self.degrees() == math.inf:
            return math.erfc(abs(z) / math.sqrt(2))
        from scipy.special import stdtr

        return 2 * float(stdtr(self.degrees(), -abs(z)))


_UNKNOWN = _Spread(math.nan, [], [])


def auroc_interval(
    y: Any,
    score: Any,
    level: float = 0.95,
    *,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
) -> AurocInterval:
    """The AUROC with DeLong's interval. Whole-number weights need `weight_kind`: "counts" or "sampling"."""
    rows, pos_label = binary_rows(y, score, sample_weight, pos_label)
    kind = settle_kind(rows.weights, weight_kind)
    interval = interval_of(rank_rows(rows, pos_label), kind, level)
    _require_variance(interval.se, kind)
    return interval


def compare_auroc(
    y: Any,
    score_a: Any,
    score_b: Any,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
) -> AurocComparison:
    """DeLong's paired test of two scores for the same rows. Whole-number weights need `weight_kind`."""
    y, score_a, score_b, sample_weight = computed_together(y, score_a, score_b, sample_weight)
    check_aligned(y=y, score_a=score_a, score_b=score_b, sample_weight=sample_weight)
    y, weights = as_labels(y, "y"), as_weights(sample_weight)
    kind = settle_kind(weights, weight_kind)
    ranking = SortedRows(*binary_rows(y, score_a, weights, pos_label, "score_a"))
    first, gaps = area(ranking), ranking.placements()
    del ranking  # frees its memory for the second sort
    ranking = SortedRows(*binary_rows(y, score_b, weights, pos_label, "score_b"))
    second = area(ranking)
    gaps -= ranking.placements()
    difference = first - second
    spread = _spread_by_row(ranking, gaps, difference, kind == "sampling")
    _require_variance(spread.se, kind)
    se, reach = spread.se, spread.reach(level)
    z = difference / se if se else math.copysign(math.inf, difference) if difference else 0.0
    return AurocComparison(
        difference, z, spread.p_value(z), difference - reach, difference + reach, se, first, second, level
    )


def interval_of(ranking: Ranking, kind: str | None, level: float = 0.95) -> AurocInterval:
    """The interval is NaN if a class has a single row, or if the kind of weight is not known."""
    value = area(ranking)
    if kind is None:
        spread = _UNKNOWN
    elif kind == "sampling" and isinstance(ranking, SortedRows):
        spread = _spread_by_row(ranking, ranking.placements(), value, sampling=True)
    else:
        spread = _spread_by_score(ranking, value)
    reach = spread.reach(level)
    if value in (0, 1) and not math.isnan(reach):
        # Classes apart show no spread. But m separate pairs are all in order with a chance of AUROC^m.
        reach = 1 - ((1 - level) / 2) ** (1 / min(spread.rows_in_mean))
    return AurocInterval(value, max(value - reach, 0.0), min(value + reach, 1.0), spread.se, level)


def _require_variance(se: float, kind: str | None) -> None:
    if kind is None:
        raise InputError(KIND_NEEDED)
    if math.isnan(se):
        raise InputError(
            "DeLong's variance needs at least two rows of each class. Use auroc for the value alone."
        )


def _spread_by_score(ranking: Ranking, value: float) -> _Spread:
    negatives, positives = ranking.negatives, ranking.positives
    if min(negatives, positives) < 2:
        return _UNKNOWN
    fp_scale, tp_scale = unit_scale(negatives), unit_scale(positives)
    n, p = negatives * fp_scale, positives * tp_scale

    def squares(counts: Counts) -> tuple[float, float]:
        return (
            curves.spread(counts.fp, counts.tp, fp_scale, tp_scale, value * p),
            curves.spread(counts.tp, counts.fp, tp_scale, fp_scale, (1 - value) * n),
        )

    of_negatives, of_positives = add_up(ranking.map(squares))
    variance = of_negatives / (n * p * p) / (negatives - 1) + of_positives / (p * n * n) / (positives - 1)
    return _Spread(math.sqrt(variance), [negatives, positives], [negatives, positives])


def _spread_by_row(ranking: SortedRows, values: Array, mean: float, sampling: bool) -> _Spread:
    """The variance is that of the weighted mean of `values` among the negatives, plus the positives."""
    weights, totals = ranking.keys.rows.weights, np.array([ranking.negatives, ranking.positives])

    def sums(start: int, stop: int) -> Array:
        side = ranking.mask[start:stop].astype(np.intp)
        share = (1.0 if weights is None else weights[start:stop]) / totals[side]
        squares, squared_share = (values[start:stop] - mean) ** 2 * share, share * share
        terms = (squares * share, share > 0, squared_share, squared_share**2) if sampling else (squares,)
        return np.array([np.bincount(side, term, 2) for term in terms])

    added = np.sum(over_spans(sums, len(values), BLOCK_ROWS), axis=0)
    squares, rows, in_mean, in_variance = added[0], totals, totals, totals
    if sampling:  # Kish's effective rows, of the weights and of their squares
        squares, rows, in_mean, in_variance = (
            squares * added[1],
            added[1],
            1 / added[2],
            added[2] ** 2 / added[3],
        )
    if rows.min() < 2:
        return _UNKNOWN
    return _Spread(math.sqrt((squares / (rows - 1)).sum()), in_mean.tolist(), in_variance.tolist())
