"""What binned terms have learned, as tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.table import Table
from fastlogit.terms.bins import Binned
from fastlogit.terms.interaction import factors_of
from fastlogit.terms.term import Term

_COUNTS = {"count": ",.10g", "positives": ",.10g"}


def binned_terms(terms: Iterable[Term]) -> list[Binned]:
    """Once each, with those inside interactions."""
    return list({own.name: own for own in factors_of(terms) if isinstance(own, Binned)}.values())


def bins_table(terms: Iterable[Term], classes: Sequence[Any]) -> Table:
    rows = [(term, place) for term in binned_terms(terms) for place in term.shown]
    if not rows:
        raise InputError(
            'This model has no bins. Fit with transform="bins" or "woe", or a formula with them.'
        )
    counts = np.array([term.bins[place].counts for term, place in rows])
    totals = counts.sum(axis=1)
    with np.errstate(invalid="ignore"):  # a given cut may leave an interval empty
        rates = counts / totals[:, None]
    columns: dict[str, Any] = {
        "column": [term.column for term, _ in rows],
        "bin": [term.bin_labels[place] for term, place in rows],
        "count": totals,
    }
    if len(classes) == 2:
        woe = [term.bins[place].woe for term, place in rows]
        columns |= {"positives": counts[:, 1], "rate": rates[:, 1], "woe": woe}
    else:
        columns |= {f"rate[{label}]": own for label, own in zip(classes, rates.T, strict=True)}
    return Table(columns, _COUNTS)


def cuts_by_column(terms: Iterable[Term]) -> dict[str, list[Any]]:
    """Under the term's name instead, where a column is binned twice."""
    found: dict[str, list[Any]] = {}
    for term in binned_terms(terms):
        cuts = list(term.cuts) if term.category is None else list(map(list, term.levels))
        found[term.name if term.column in found else term.column] = cuts
    return found


def information_table(terms: Iterable[Term]) -> Table:
    found = binned_terms(terms)
    columns: dict[str, list[Any]] = {"column": [], "iv": [], "bins": [], "auroc": [], "missing": []}
    for term in found:
        bins = term.separating or term.bins
        counts, woe = np.array([own.counts for own in bins]), np.array([own.woe for own in bins])
        negatives, positives = (counts / counts.sum(axis=0)).T
        order = np.argsort(positives / np.maximum(positives + negatives, 1e-300))
        gaps = 0.0 if term.missing_bin is None else sum(term.bins[term.missing_bin].counts)
        columns["column"].append(term.column)
        columns["iv"].append(((positives - negatives) * woe).sum())
        columns["bins"].append(np.count_nonzero(counts.any(axis=1)))
        columns["auroc"].append((positives[order] * (negatives[order].cumsum() - negatives[order] / 2)).sum())
        columns["missing"].append(gaps / counts.sum())
    order = np.argsort(-np.array(columns["iv"]), kind="stable")
    return Table({name: np.array(values)[order] for name, values in columns.items()})
