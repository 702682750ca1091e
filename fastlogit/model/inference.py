"""Tables and tests that need only the estimates and their covariance."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.options import as_number, normal_quantile
from fastlogit.errors import InputError, listing
from fastlogit.kernels.algebra import dot
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import Cholesky
from fastlogit.table import Table

_LEAST_PIVOT = 1e-10


class ChiSquareTest(NamedTuple):
    statistic: float
    df: int
    p_value: float


def wald_columns(estimate: Array, se: Array, level: float) -> dict[str, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):
        z = estimate / se
    p_value = np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z.tolist()])
    half = normal_quantile(level) * se
    return {"se": se, "z": z, "p_value": p_value, "ci_low": estimate - half, "ci_high": estimate + half}


def row_names(model: Record, terms: list[str], scores: list[int]) -> dict[str, Any]:
    """The leading columns of a table that has a row for each score and term."""
    names = {"term": np.array(terms * len(scores), dtype=object)}
    return (
        names
        if len(model.centred_coef) == 1
        else {"class": np.repeat(model.classes[scores], len(terms))} | names
    )


def coefficients(model: Record, level: float, per: Mapping[str, float]) -> Table:
    if not isinstance(per, Mapping):
        raise InputError(f'per must be a dict by column, such as {{"balance": 1000}}, not {per!r}.')
    terms, scores = model.terms, model.estimated_scores
    numeric = [name for name in model.features if name not in model.encoding.levels] if per else []
    if unknown := [name for name in per if name not in numeric]:
        raise InputError(f"per has {listing(unknown)}, not among the numeric columns {listing(numeric)}.")
    units = np.ones(len(terms))
    for name, amount in per.items():
        units[terms.index(name)] = as_number(amount, f"per[{name!r}]", -1e300, 1e300)
    units, coef = np.tile(units, len(scores)), model.by_term[scores].ravel()
    se = np.full(len(coef), np.nan) if model.covariance is None else np.sqrt(model.covariance.diagonal())
    wald = wald_columns(coef, se, level)
    with np.errstate(over="ignore"):
        low, high = np.sort(np.exp([wald["ci_low"] * units, wald["ci_high"] * units]), axis=0)
        odds = {"odds_ratio": np.exp(coef * units), "odds_ratio_low": low, "odds_ratio_high": high}
    return Table(row_names(model, terms, scores) | {"coef": coef} | wald | odds)


def importance(model: Record) -> Table:
    first, scores = int(model.encoding.intercept), model.estimated_scores
    coef, sd = model.by_term[scores, first:].ravel(), np.tile(model.spread[first:], len(scores))
    with np.errstate(over="ignore"):
        per_sd = {"coef_per_sd": coef * sd, "odds_ratio_per_sd": np.exp(coef * sd), "coef": coef, "sd": sd}
    order = np.argsort(-np.abs(coef * sd), kind="stable")
    columns = row_names(model, model.terms[first:], scores) | per_sd
    return Table({name: values[order] for name, values in columns.items()})


def _chi_square(statistic: float, df: int) -> ChiSquareTest:
    from scipy.special import chdtrc

    return ChiSquareTest(statistic, df, float(chdtrc(df, statistic)) if df else math.nan)


def term_tests(model: Record) -> Table:
    covariance = model.covariance
    if covariance is None:
        raise InputError(f"Wald tests need a covariance, and this model has none: {model.covariance_note}.")
    coef, tests = model.by_term[model.estimated_scores], []
    start = int(model.encoding.intercept)
    for place in model.encoding.places.values():
        entries = np.arange(coef.size).reshape(coef.shape)[:, start : start + len(place)].ravel()
        entries = entries[~np.isnan(covariance.diagonal()[entries])]
        start += len(place)
        # Few clusters, or a symmetric fit, leave a covariance of lower rank.
        factor = Cholesky(covariance, entries, floor=_LEAST_PIVOT, drop=True)
        rank = int(np.count_nonzero(factor.pivots > _LEAST_PIVOT))
        tests.append(_chi_square(dot(factor.solve(coef.ravel()), coef.ravel()) if rank else math.nan, rank))
    columns = {name: [getattr(test, name) for test in tests] for name in ChiSquareTest._fields}
    return Table({"term": np.array(model.features, dtype=object), **columns})


def has_likelihood(model: Record) -> bool:
    """Whether differences in the log-likelihood follow a chi-square law."""
    plain_rows = model.weight_kind != "sampling" and not model.class_weighted and model.n_clusters is None
    return plain_rows and model.converged and not model.alpha and not model.bounded


def likelihood_ratio_test(model: Record) -> ChiSquareTest:
    if not has_likelihood(model) or model.method == "Firth":
        raise InputError(
            "The likelihood-ratio test needs a plain maximum-likelihood fit: no penalty, bounds, clusters, "
            "sampling weights or class weights. Use term_tests() instead."
        )
    df = model.n_parameters - model.encoding.intercept * (len(model.labels) - 1)
    return _chi_square(max(0.0, 2 * (model.log_likelihood - model.null_log_likelihood)), df)
