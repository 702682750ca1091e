"""Bootstrap errors and intervals for the metrics of one score. The rows are sorted once."""

from typing import Any

import numpy as np

from fastlogit.errors import InputError, warn
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.levels import factorize
from fastlogit.inputs.options import as_count, normal_quantile
from fastlogit.kernels.metrics import resampling as kernels
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.metrics.classes import binary_rows
from fastlogit.metrics.draws import Draws
from fastlogit.metrics.inputs import are_probabilities, unit_scale
from fastlogit.metrics.ranking import SortedRows
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind
from fastlogit.progress import progress_bar
from fastlogit.table import Table

_METRICS = ("auroc", "average_precision", "ks", "log_loss", "brier")
_RANKING_METRICS = 3


def bootstrap_metrics(
    y: Any,
    score: Any,
    draws: int = 1000,
    *,
    seed: int | None = 0,
    level: float = 0.95,
    cluster: Any = None,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
    progress: bool = False,
) -> Table:
    """metric, value, se, low, high: each metric with its bootstrap error and percentile interval.

    The rows are auroc, average_precision and ks, then log_loss and brier if the scores are probabilities.
    A draw takes whole clusters if there are any; else single rows, of which a count stands for several.
    """
    draws = as_count(draws, "draws", 2)
    normal_quantile(level)  # checks it
    source = Draws(draws, seed)
    y, score, cluster, sample_weight = computed_together(y, score, cluster, sample_weight)
    check_aligned(y=y, score=score, cluster=cluster, sample_weight=sample_weight)
    rows, pos_label = binary_rows(y, score, sample_weight, pos_label)
    ranking = SortedRows(rows, pos_label)
    ranking.require("AUROC")
    kind = settle_kind(rows.weights, weight_kind)
    if kind is None and cluster is None:
        raise InputError(KIND_NEEDED)
    codes = None if cluster is None else factorize(cluster, "cluster").codes
    check_lengths(score=rows.values, cluster=codes)
    sample = _Sample(ranking, rows.unranked().values, codes, kind == "counts")
    with progress_bar(progress, "Resampling", "draws", draws) as advance:

        def of_span(span: slice) -> Array:
            own = range(draws)[span]
            metrics = sample.metrics(sample.copies(source, own))[:, : len(own)]
            advance(len(own))
            return metrics

        drawn = np.hstack(threads.run(of_span, threads.spans(draws, LANES)))
    return _table(sample.metrics(sample.itself())[:, 0], drawn, level)


class _Sample:
    """The rows that have a weight, from the highest score down."""

    def __init__(self, ranking: SortedRows, scores: Array, clusters: Array | None, counts: bool) -> None:
        used = ranking.weights > 0
        tags, keys, weights = ranking.tags[used], ranking.ordered[used], ranking.weights[used]
        self._count, self._units, self._clusters, self._amounts = len(tags), len(tags), None, None
        if clusters is not None:
            # Numbered by their first rows, so that their labels do not change the draws.
            _, first, places = np.unique(clusters[tags >> 1], return_index=True, return_inverse=True)
            self._units, self._clusters = len(first), first.argsort().argsort()[places]
            if self._units < 2:
                raise InputError("cluster has one group, and a bootstrap needs several. Leave it out.")
        elif counts and (weights != 1).any():
            if not 1 <= weights.sum() < 2**62:
                raise InputError('These weights cannot be counts of rows. Pass weight_kind="sampling".')
            self._amounts, weights = weights, np.ones(len(tags))
        weights, positive = weights * unit_scale(weights.sum()), (tags & 1).astype(bool)
        self._rows = np.zeros((len(tags) + -len(tags) % LANES, kernels.ROW_VALUES))
        columns = self._rows[: len(tags)].T
        columns[kernels.NEGATIVE], columns[kernels.POSITIVE] = weights * ~positive, weights * positive
        columns[kernels.ENDS_TIE] = np.append(keys[1:] != keys[:-1], True)
        self._has_losses = are_probabilities(p := scores[tags >> 1].astype(float))
        if self._has_losses:
            with np.errstate(divide="ignore"):
                columns[kernels.LOG_LOSS] = -weights * np.where(positive, np.log(p), np.log1p(-p))
            columns[kernels.BRIER] = weights * (p - positive) ** 2

    def _no_copies(self) -> Array:
        return np.zeros((LANES, len(self._rows)), np.uint8 if self._amounts is None else np.float64)

    def itself(self) -> Array:
        copies = self._no_copies()
        copies[0, : self._count] = 1 if self._amounts is None else self._amounts
        return copies

    def copies(self, source: Draws, draws: range) -> Array:
        """How often each row is in each of the draws."""
        copies = self._no_copies()
        for draw, own in zip(draws, copies[:, : self._count], strict=False):
            if self._amounts is None:
                own[:] = source.copies(draw, self._units, self._clusters)
            else:
                own[:] = source.counts(draw, self._amounts)
        return copies

    def metrics(self, copies: Array) -> Array:
        """A row for each of `_METRICS` and a column for each draw. One without both classes has NaN."""
        sums = np.empty((kernels.SUMS, LANES))
        kernels.walk(describe(copies), copies.itemsize, self._rows, sums)
        negatives, positives, pairs, precise, log_loss, brier, gap = sums
        both, total = negatives * positives, negatives + positives
        with np.errstate(invalid="ignore", divide="ignore"):
            values = np.array(
                [pairs / 2 / both, precise / positives, gap / both, log_loss / total, brier / total]
            )
        values[:, both == 0] = np.nan
        return values if self._has_losses else values[:_RANKING_METRICS]


def _table(values: Array, drawn: Array, level: float) -> Table:
    usable = ~np.isnan(drawn[0])
    if np.count_nonzero(usable) < 2:
        raise InputError("Hardly any draw has both classes. Use more draws, or more rows of the rarer class.")
    if not usable.all():
        warn(f"Left out {np.count_nonzero(~usable):,} of {len(usable):,} draws, which had only one class.")
    drawn, ends = drawn[:, usable], [(1 - level) / 2, (1 + level) / 2]
    with np.errstate(invalid="ignore"):  # an impossible event makes the log loss infinite
        se, (low, high) = drawn.std(axis=1, ddof=1), np.quantile(drawn, ends, axis=1)
    se, low, high = (np.where(np.isnan(column), np.inf, column) for column in (se, low, high))
    return Table({"metric": _METRICS[: len(values)], "value": values, "se": se, "low": low, "high": high})
