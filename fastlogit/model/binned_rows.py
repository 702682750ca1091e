"""What scoring does for a model with bins alone: gaps that are new to it, and one row without any array."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fastlogit.errors import warn
from fastlogit.inputs.features import Features
from fastlogit.model.record import Record
from fastlogit.terms.bins import Binned, Bins
from fastlogit.terms.bins_tables import binned_terms
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.number import Number
from fastlogit.terms.spec import INTERCEPT, ModelSpec
from fastlogit.terms.term import Term
from fastlogit.terms.woe import Woe

_NUMBERS = frozenset([float, int, bool, np.float64, np.int64])
_LEVELS = frozenset([str, int, bool, type(None)])

# From a value to its share of the log-odds; NaN for whatever needs an error, a warning or a conversion.
Share = Callable[[Any], float]
_SHARES: WeakKeyDictionary[Record, tuple[float, list[tuple[str, Share]]]] = WeakKeyDictionary()


def warn_of_new_gaps(spec: ModelSpec, features: Features) -> None:
    terms = [term for term in binned_terms(spec.terms) if term.new_gaps]
    columns = spec.columns_of(features) if terms else {}
    for term in terms:
        for label, rows in term.count_new_gaps(columns).items():
            warn(
                f"{rows:,} of {features.rows:,} rows have {label} in column {term.column!r}, which no row of "
                "the fit had. They were scored as of average risk in that column."
            )


def log_odds_of_row(model: Record, X: Any) -> float:
    """Of a dict of plain values, or one row of an array. It is not finite if the usual way must be taken."""
    if type(X) is not dict:
        schema = model.spec.schema
        if type(X) is not np.ndarray or schema.names or X.shape not in ((schema.width,), (1, schema.width)):
            return math.nan
        X = dict(zip(schema.features, X.ravel().tolist(), strict=True))
    total, shares = _SHARES.get(model) or _SHARES.setdefault(model, _shares(model))
    try:
        for column, share in shares:
            total += share(X[column])
    except (KeyError, OverflowError):
        return math.nan
    return total


def _shares(model: Record) -> tuple[float, list[tuple[str, Share]]]:
    spec, coef = model.spec, model.centred_coef[0]
    is_plain = all(type(term) in (Bins, Woe, Category, Number) for term in spec.terms)
    if not is_plain or len(model.labels) > 2 or model.has_offset or spec.schema.na:
        return math.nan, []
    shares = []
    for term in spec.terms:
        own = spec.coded.get(term.name, spec.fitted_of[term.name])
        shares.append((term.inputs[0], _share(term, coef[own].tolist(), spec.centres[own].tolist())))
    return float(coef[INTERCEPT]), shares


def _share(term: Term, coef: list[float], centre: list[float]) -> Share:
    if isinstance(term, Category):
        return _share_of_level(term, coef)
    if not isinstance(term, Binned):
        return lambda value: (value - centre[0]) * coef[0] if type(value) in _NUMBERS else math.nan
    if isinstance(term, Woe):
        by_bin = [(own.woe - centre[0]) * coef[0] if coef else 0.0 for own in term.bins]
    else:
        by_bin = [coef[own.step] for own in term.bins]
    if term.category is not None:
        return _share_of_level(term.category, [by_bin[place] for place in term.bin_of_level])
    *apart, if_missing = (
        math.nan if place in term.new_gaps else by_bin[place] for place in range(len(term.edges), len(by_bin))
    )
    cuts, special = term.cuts, dict(zip(term.special, apart, strict=True))

    def share_of_number(value: Any) -> float:
        if type(value) not in _NUMBERS:
            return if_missing if value is None else math.nan
        if (value := float(value)) != value:
            return if_missing
        return special[value] if value in special else by_bin[bisect_right(cuts, value)]

    return share_of_number


def _share_of_level(category: Category, by_level: list[float]) -> Share:
    known = {value: by_level[category.place_of(value) or 0] for value in category.known_values}
    known[None] = known.get(MISSING, math.nan)
    return lambda value: known[value] if type(value) in _LEVELS else math.nan
