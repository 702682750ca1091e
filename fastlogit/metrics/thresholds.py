"""Choosing the threshold."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number, choice
from fastlogit.metrics.classes import binary_rows
from fastlogit.metrics.inputs import unit_scale
from fastlogit.metrics.ranking import Counts, Measure, Ranking, rank_rows
from fastlogit.metrics.rates import Confusion, with_kind
from fastlogit.metrics.weights import WeightKind, settle_kind

Merit = Callable[[Any, Any], Any]  # of the counts fp and tp; more is better


def best_threshold(
    y: Any,
    score: Any,
    by: Literal["youden", "f1", "accuracy"] = "youden",
    *,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_fpr: float | None = None,
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
) -> Confusion:
    """The confusion at the best threshold. Of equally good ones, it takes the highest.

    Choose one criterion: `by`; the least total cost of the two errors; the highest threshold with
    `min_recall`; or the most recall with `min_precision` or `max_fpr`. The threshold is one of the scores,
    or infinity if calling nothing positive is strictly the most accurate or the cheapest.
    """
    choice(by, "by", ("youden", "f1", "accuracy"))
    required = {"min_recall": min_recall, "min_precision": min_precision, "max_fpr": max_fpr}
    limits = [(name, as_number(limit, name, 0, 1)) for name, limit in required.items() if limit is not None]
    costed = cost_fp is not None or cost_fn is not None
    if len(limits) + costed + (by != "youden") > 1:
        raise InputError(
            "Give one criterion: by, cost_fp with cost_fn, min_recall, min_precision or max_fpr."
        )
    costs = _costs(cost_fp, cost_fn) if costed else None
    rows, pos_label = binary_rows(y, score, sample_weight, pos_label)
    kind, ranking = settle_kind(rows.weights, weight_kind), rank_rows(rows, pos_label)
    ranking.require("The best threshold")
    if costs or by == "accuracy":
        best = _cheapest(ranking, *(costs or (1.0, 1.0)))
    elif limits:
        best = _meeting(ranking, *limits[0])
    else:
        best = ranking.read(f1_measure(ranking) if by == "f1" else youden_measure(ranking))
    return with_kind(best, rows, pos_label, kind)


def _costs(cost_fp: float | None, cost_fn: float | None) -> tuple[float, float]:
    if cost_fp is None or cost_fn is None:
        raise InputError("Give both cost_fp= and cost_fn=. Only their ratio matters.")
    costs = as_number(cost_fp, "cost_fp", 0), as_number(cost_fn, "cost_fn", 0)
    if not 0 < max(costs) < math.inf:
        raise InputError("cost_fp and cost_fn must be finite, and not both 0.")
    return costs


def f1_measure(ranking: Ranking) -> Measure:
    return _best(ranking, lambda fp, tp: tp / (0.5 * (tp + fp) + 0.5 * ranking.positives)).then(itemgetter(1))


def youden_measure(ranking: Ranking) -> Measure:
    negatives, positives = ranking.negatives, ranking.positives
    # tpr - fpr times both totals, which is exact for counts, so that equal values tie.
    fp_scale, tp_scale = unit_scale(negatives), unit_scale(positives)
    n, p = negatives * fp_scale, positives * tp_scale
    return _best(ranking, lambda fp, tp: tp * (tp_scale * n) - fp * (fp_scale * p)).then(itemgetter(1))


def _cheapest(ranking: Ranking, cost_fp: float, cost_fn: float) -> Confusion:
    scale = unit_scale(max(cost_fp, cost_fn))
    saving, best = _find(ranking, lambda fp, tp: tp * (cost_fn * scale) - fp * (cost_fp * scale))
    if saving >= 0 or _top_score(ranking) == math.inf:
        return best
    return Confusion.of(
        (ranking.negatives, 0.0, ranking.positives, 0.0), ranking.whole, math.inf, chosen=True
    )


def _top_score(ranking: Ranking) -> Any:
    return _find(ranking, lambda fp, tp: np.zeros_like(tp))[1].threshold


def _meeting(ranking: Ranking, name: str, limit: float) -> Confusion:
    if name == "min_recall":
        return _find(ranking, lambda fp, tp: tp / ranking.positives >= limit)[1]

    def rate(fp: Array, tp: Array) -> Array:
        return tp / (tp + fp) if name == "min_precision" else -fp / ranking.negatives

    floor = limit if name == "min_precision" else -limit
    found, best = _find(ranking, lambda fp, tp: np.where(rate(fp, tp) >= floor, tp, -1.0))
    if found < 0:
        nearest, best = _find(ranking, rate)
        raise InputError(
            f"No threshold meets {name}={limit:g}. The best on offer is {abs(nearest):.6g}, "
            f"at a threshold of {best.threshold}, where recall is {best.recall:.6g}. Ask for less."
        )
    return best


def _find(ranking: Ranking, merit: Merit) -> tuple[float, Confusion]:
    return ranking.read(_best(ranking, merit))


def _best(ranking: Ranking, merit: Merit) -> Measure:
    """The greatest merit, and the confusion at the highest threshold that has it."""

    def best_in(counts: Counts) -> tuple[float, Array, float, float]:
        keys, fp, tp = (column[1:] for column in counts)
        if not len(keys):  # every weight in the block is 0
            return -math.inf, keys, 0.0, 0.0
        merits = merit(fp, tp)
        at = merits.argmax()
        return float(merits[at]), keys[[at]], fp.item(at), tp.item(at)

    def combine(parts: list[Any]) -> tuple[float, Confusion]:
        value, key, fp, tp = max(parts, key=itemgetter(0))
        cells = ranking.negatives - fp, fp, ranking.positives - tp, tp
        return value, Confusion.of(cells, ranking.whole, ranking.keys.scores(key).item(0), chosen=True)

    return Measure(best_in, combine)
