"""Curves over the thresholds, and the numbers that sum them up."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count
from fastlogit.kernels.metrics import curves
from fastlogit.kernels.runtime import threads
from fastlogit.metrics.inputs import as_counts, unit_scale
from fastlogit.metrics.ranking import Counts, Measure, Ranking, rank
from fastlogit.table import Table


def roc_curve(y: Any, score: Any, *, sample_weight: Any = None, pos_label: Any = None) -> Table:
    """threshold, fpr, tpr: the point (0, 0), then one for each distinct score from the highest down."""
    ranking = rank(y, score, sample_weight, pos_label)
    ranking.require("The ROC curve")

    def rates(fp: Array, tp: Array, fpr: Array, tpr: Array) -> None:
        np.divide(fp, ranking.negatives, out=fpr)
        np.divide(tp, ranking.positives, out=tpr)

    threshold, fpr, tpr = _whole_curve(ranking, rates)
    # Nothing reaches the first threshold. Only NaN does that for a score of infinity.
    threshold[0], fpr[0], tpr[0] = math.inf if threshold[1] < math.inf else math.nan, 0.0, 0.0
    return Table({"threshold": threshold, "fpr": fpr, "tpr": tpr})


def pr_curve(y: Any, score: Any, *, sample_weight: Any = None, pos_label: Any = None) -> Table:
    """threshold, precision, recall: a point for each distinct score from the highest down."""
    ranking = rank(y, score, sample_weight, pos_label)
    ranking.require("The precision-recall curve", negatives=False)

    def rates(fp: Array, tp: Array, precision: Array, recall: Array) -> None:
        np.divide(tp, np.add(fp, tp, out=precision), out=precision)
        np.divide(tp, ranking.positives, out=recall)

    threshold, precision, recall = _whole_curve(ranking, rates)
    return Table({"threshold": threshold[1:], "precision": precision[1:], "recall": recall[1:]})


def _whole_curve(ranking: Ranking, rates: Callable[..., None]) -> tuple[Array, Array, Array]:
    """The thresholds and two rates, from place 1 on."""
    starts = list(accumulate(ranking.map(lambda counts: len(counts.keys) - 1), initial=1))
    columns = np.empty(starts[-1], ranking.keys.dtype), np.empty(starts[-1]), np.empty(starts[-1])

    def fill(index: int) -> None:
        keys, fp, tp = ranking.block(index)
        threshold, *out = (column[starts[index] : starts[index + 1]] for column in columns)
        threshold[:] = ranking.keys.scores(keys[1:])
        rates(fp[1:], tp[1:], *out)

    threads.run(fill, range(ranking.blocks))
    return columns


def average_precision(y: Any, score: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The mean, over the positive rows, of the precision at their score. Nothing is interpolated."""
    ranking = rank(y, score, sample_weight, pos_label)
    return ranking.read(precision_measure(ranking))


def precision_measure(ranking: Ranking) -> Measure:
    ranking.require("Average precision", negatives=False)
    scale = unit_scale(ranking.positives)
    return Measure(
        lambda counts: curves.sum_precisions(counts.fp, counts.tp, scale),
        lambda sums: min(sum(sums) / (ranking.positives * scale), 1.0),
    )


def ks(y: Any, score: Any, *, sample_weight: Any = None, pos_label: Any = None) -> float:
    """The Kolmogorov-Smirnov statistic: the largest gap, either way, between tpr and fpr."""
    ranking = rank(y, score, sample_weight, pos_label)
    return ranking.read(ks_measure(ranking))


def ks_measure(ranking: Ranking) -> Measure:
    ranking.require("KS")
    totals = ranking.negatives, ranking.positives
    return Measure(lambda counts: curves.widest_gap(counts.fp, counts.tp, *totals), max)


def gains(y: Any, score: Any, bins: int = 10, *, sample_weight: Any = None, pos_label: Any = None) -> Table:
    """Bins of about equal weight, from the highest scores down. A tie is never cut, so there may be fewer.

    Each bin has its lowest score (threshold), count, positives, rate and lift. Down to it, `share` is the
    part of all rows, `gain` the part of all positives, and `cumulative_lift` their ratio.
    """
    ranking = rank(y, score, sample_weight, pos_label)
    ranking.require("The gains table", negatives=False)
    return gains_table(ranking, *ranking.read(quantile_ends(ranking, bins)))


def gains_table(ranking: Ranking, keys: Array, fp: Array, tp: Array) -> Table:
    through = fp + tp
    count, positives, total = _steps(through), _steps(tp), through[-1]
    rate, share, gain = positives / count, through / total, tp / tp[-1]
    return Table(
        {
            "bin": np.arange(1, len(keys) + 1),
            "threshold": ranking.keys.scores(keys).astype(ranking.keys.dtype),
            "count": as_counts(count, ranking.whole),
            "positives": as_counts(positives, ranking.whole),
            "rate": rate,
            "lift": rate / (tp[-1] / total),
            "share": share,
            "gain": gain,
            "cumulative_lift": gain / share,
        },
        {"rate": ".4f", "lift": ".2f", "share": ".3f", "gain": ".4f", "cumulative_lift": ".2f"},
    )


def _steps(totals: Array) -> Array:
    """`np.diff(totals, prepend=0)`, at a tenth of the cost for a few bins."""
    steps = totals.copy()
    steps[1:] -= totals[:-1]
    return steps


def quantile_ends(ranking: Ranking, bins: int) -> Measure:
    """The first entries at which each of `bins` equal shares of the weight is reached."""
    # The nudge keeps rounding from putting a share that is reached exactly one entry late.
    steps, total = as_count(bins, "bins") * (1 + 2.0**-50), ranking.negatives + ranking.positives

    def ends(counts: Counts) -> Array:
        places = np.empty(len(counts.keys), np.int64)
        return places[: curves.find_quantile_ends(counts.fp, counts.tp, total, steps, places)]

    return pick_entries(ends)


def pick_entries(choose: Callable[[Counts], Array]) -> Measure:
    """The entries at the places that `choose` gives for each block, as `Counts` with no leading entry."""

    def pick(counts: Counts) -> list[Array]:
        places = choose(counts)
        return [column[places] for column in counts]

    def join(parts: list[list[Array]]) -> Counts:
        return Counts(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))

    return Measure(pick, join)
