"""A classifier's main measures in each month or segment."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_lengths
from fastlogit.inputs.features import as_level, take
from fastlogit.inputs.levels import factorize, sort_levels
from fastlogit.metrics.areas import area
from fastlogit.metrics.classes import label_array
from fastlogit.metrics.curves import ks_measure
from fastlogit.metrics.inputs import Rows
from fastlogit.metrics.ranking import rank_rows
from fastlogit.metrics.reliability import bin_rows
from fastlogit.table import Table
from fastlogit.terms.category import MISSING

_ONE_BIN = np.array([0.0, 1.0])
_AMOUNTS = ("count", "positives")


def segment_table(rows: Rows, by: Any, measures: Callable[[Rows], dict[str, float]]) -> Table:
    """A row for each value of `by` that has weight, in order, and a last one for the rows without a value."""
    coded = factorize(by, "by", allow_missing=True)
    check_lengths(p=rows.values, by=coded.codes)
    members = np.split(np.argsort(coded.codes, kind="stable"), coded.counts().cumsum())
    weights = coded.totals(rows.weights)
    places = {level: place for place, level in enumerate(coded.levels) if weights[place] > 0}
    named = [level for level in places if level is not None]
    levels = (named if coded.declared else sort_levels(named)) + [None] * (None in places)
    found = []
    for level in levels:
        own = members[places[level]]
        part = rows._replace(y=rows.y[own], values=rows.values[own], weights=take(rows.weights, own))
        found.append({"count": _amount(part.weights, len(own))} | measures(part))
    columns = {name: [own.get(name, math.nan) for own in found] for name in found[0]}
    segments = label_array([MISSING if level is None else as_level(level) for level in levels])
    return Table({"segment": segments, **columns}, measure_formats(columns))


def measure_formats(names: Any) -> dict[str, str]:
    return {name: ",.10g" if name in _AMOUNTS else ".4f" for name in names}


def binary_measures(probabilities: bool, kind: str | None, rows: Rows) -> dict[str, float]:
    """What needs both classes is NaN in a segment with one. `observed` and `expected` are rates."""
    ranking = rank_rows(rows)
    both = ranking.negatives and ranking.positives
    auroc = area(ranking) if both else math.nan
    positives = _amount(take(rows.weights, rows.y), np.count_nonzero(rows.y))
    measures = {
        "positives": positives,
        "auroc": auroc,
        "gini": 2 * auroc - 1,
        "ks": ranking.read(ks_measure(ranking)) if both else math.nan,
        "observed": positives / _amount(rows.weights, len(rows.y)),
    }
    if not probabilities:
        return measures
    total = bin_rows(rows.unranked(), _ONE_BIN, kind)
    return measures | {"expected": total.predicted} | total.ratios()


def _amount(weights: Array | None, rows: Any) -> float:
    return int(rows) if weights is None else float(weights.sum(dtype=np.float64))
