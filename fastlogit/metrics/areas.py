"""The area under the ROC curve: for two classes, for more, and by group."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights
from fastlogit.inputs.levels import sort_levels
from fastlogit.kernels.metrics import curves
from fastlogit.kernels.metrics import ranking as kernels
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.metrics.classes import (
    binary_rows,
    check_opposed,
    code_labels,
    column_classes,
    label_array,
    named_positive,
    positive_column,
)
from fastlogit.metrics.inputs import Rows, add_up, as_counts, check_values, read_rows, unit_scale
from fastlogit.metrics.ranking import BLOCK_ROWS, Ranking, SortedRows, rank_rows
from fastlogit.table import Table

_SAFE_WEIGHT = 1e100  # beyond it, or its inverse, products may leave the range of float64


def auroc(
    y: Any,
    score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    classes: Any = None,
    average: Literal["ovr", "ovo"] | None = "ovr",
) -> Any:
    """The chance that a positive row scores higher than a negative one, with ties counted one half.

    With a column of scores for each of `classes`, it is the mean over the classes, each against the rest
    (`"ovr"`), or over the pairs of classes (`"ovo"`, Hand and Till's measure). `average=None` gives an array
    with each class against the rest.
    """
    if average not in ("ovr", "ovo", None):
        raise InputError(f"average must be 'ovr', 'ovo' or None, not {average!r}.")
    rows = read_rows(y, score, sample_weight, "score", ranked=True)
    if rows.values.ndim == 1:
        return area(rank_rows(rows, named_positive(rows.y, pos_label, classes)))
    if rows.values.shape[1] == 2 and pos_label is not None and average is not None:
        return area(rank_rows(*positive_column(rows, pos_label, classes)))
    check_opposed(rows, classes)
    codes, classes = column_classes(rows, classes, pos_label)
    if average == "ovo":
        shares = class_shares(rows, codes)
        sums = for_each_class(rows, codes, classes, lambda one: pair_area_sum(SortedRows(one, None), shares))
        return sum(sums) / (len(classes) * (len(classes) - 1))
    areas = np.array(for_each_class(rows, codes, classes, lambda column: area(rank_rows(column))))
    return areas if average is None else float(areas.mean())


def area(ranking: Ranking) -> float:
    ranking.require("AUROC")
    scales = unit_scale(ranking.negatives), unit_scale(ranking.positives)
    right, wrong = add_up(ranking.map(lambda counts: curves.count_pairs(counts.fp, counts.tp, *scales)))
    return right / (right + wrong)


def for_each_class(
    rows: Rows,
    codes: Array,
    classes: list[Any],
    function: Callable[[Rows], Any],
    columns: list[int] | None = None,
) -> list[Any]:
    """`function` of the rows that set each class, or each in `columns`, against the rest."""
    chosen = range(len(classes)) if columns is None else columns

    def one(column: int) -> Any:
        return function(rows._replace(y=codes == column, values=rows.values[:, column]))

    try:
        if len(codes) <= BLOCK_ROWS:  # one class alone would not use the pool
            return threads.run(one, chosen)
        return [one(column) for column in chosen]
    except InputError as error:
        check_values(rows)  # names the column as well as the row
        totals = np.bincount(codes, rows.weights, len(classes))
        absent = [label for label, total in zip(classes, totals, strict=True) if not total]
        raise InputError(
            f"AUROC is undefined for {listing(absent)}: y has no such rows of weight above 0. "
            "Use evaluate, which measures the classes that are present."
        ) from error


def class_shares(rows: Rows, codes: Array) -> Array:
    """Each row's part of the weight of its class."""
    if rows.weights is None:
        return 1.0 / np.bincount(codes)[codes]
    check_weights(rows.weights)
    totals = np.bincount(codes, rows.weights)
    return rows.weights / np.where(totals, totals, 1.0)[codes]


def pair_area_sum(ranking: SortedRows, shares: Array) -> float:
    """The sum of the AUROCs of one class against each other class."""
    ranking.require("AUROC")
    places = ranking.placements()
    places *= ~ranking.mask
    places *= shares
    return float(places.sum())


def auroc_by_group(
    y: Any, score: Any, groups: Any, *, sample_weight: Any = None, pos_label: Any = None
) -> Table:
    """A row for each group, in order: group, auroc, count, positives. A group with one class has NaN."""
    y, score, groups, sample_weight = computed_together(y, score, groups, sample_weight)
    check_aligned(y=y, score=score, groups=groups, sample_weight=sample_weight)
    rows, pos_label = binary_rows(y, score, sample_weight, pos_label)
    coded = code_labels(groups, "groups", len(rows.values))
    check_lengths(score=rows.values, groups=coded.codes)
    ranking = SortedRows(rows, pos_label)
    sums = _pairs_by_group(ranking, ranking.weights, coded.codes, len(coded.levels))
    totals = sums[:, :2]
    if ((totals > _SAFE_WEIGHT) | ((totals > 0) & (totals < 1 / _SAFE_WEIGHT))).any():
        own = totals[coded.codes[ranking.tags >> 1], ranking.tags & 1]
        sums = _pairs_by_group(ranking, ranking.weights / np.where(own, own, 1), coded.codes, len(totals))
    with np.errstate(invalid="ignore"):
        areas = sums[:, 4] / (sums[:, 4] + sums[:, 5])
    order = np.flatnonzero(totals.any(axis=1))
    if not coded.declared:
        places = {coded.levels[place]: place for place in order.tolist()}
        order = np.array([places[level] for level in sort_levels(places)])
    return Table(
        {
            "group": label_array(coded.levels)[order],
            "auroc": areas[order],
            "count": as_counts(totals[order].sum(axis=1), ranking.whole),
            "positives": as_counts(totals[order, 1], ranking.whole),
        }
    )


def _pairs_by_group(ranking: SortedRows, weights: Array, codes: Array, size: int) -> Array:
    sums, last_keys = np.zeros((size, 6)), np.zeros(size, np.int64)
    groups = np.empty(SPAN_ROWS)
    for span in threads.spans(len(codes), SPAN_ROWS):
        tags = ranking.tags[span]
        kernels.gather(describe(codes), tags, groups)
        kernels.count_pairs_by_group(ranking.ordered[span], tags, weights[span], groups, last_keys, sums)
    return sums
