"""Tables and tests that need only the estimates and their covariance."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inference import distributions
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number, normal_quantile
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.model.record import ASK_WEIGHT_KIND, Record
from fastlogit.solver.cholesky import Cholesky
from fastlogit.table import Table
from fastlogit.terms.number import Number

_LEAST_PIVOT = 1e-10
_FAINT = 1e-3  # a log odds ratio below this hardly shows in five digits


class ChiSquareTest(NamedTuple):
    statistic: float
    df: int
    p_value: float


class _TermTest(NamedTuple):
    statistic: float
    df: int
    p_value: float
    df_denominator: float  # of Hotelling's F
    note: str


def wald_columns(estimate: Array, se: Array, level: float, df: Array) -> dict[str, Array]:
    """Against t distributions. An infinite `df` gives the normal one, and NaN no test or interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(np.isnan(df), np.nan, estimate / se)
    p_value = np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z.tolist()])
    quantile = np.full(len(z), normal_quantile(level))
    if (few := ~np.isinf(df)).any():
        from scipy.special import stdtr, stdtrit

        p_value[few] = 2 * stdtr(df[few], -np.abs(z[few]))
        quantile[few] = -stdtrit(df[few], (1 - level) / 2)
    half = quantile * se
    return {"se": se, "z": z, "p_value": p_value, "ci_low": estimate - half, "ci_high": estimate + half}


def remarks(df: Array, notes: Array, df_name: str = "df") -> dict[str, Array]:
    """The last columns of a table of tests, where they have something to say."""
    return ({df_name: df} if np.isfinite(df).any() else {}) | ({"note": notes} if any(notes) else {})


def is_faint(log_odds_ratio: Array) -> Array:
    return (log_odds_ratio != 0) & (np.abs(log_odds_ratio) < _FAINT)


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
    numeric = [term.name for term in model.spec.terms if isinstance(term, Number)] if per else []
    if unknown := [name for name in per if name not in numeric]:
        raise InputError(f"per has {listing(unknown)}, not among the numeric columns {listing(numeric)}.")
    units = np.ones(len(terms))
    for name, amount in per.items():
        units[terms.index(name)] = as_number(amount, f"per[{name!r}]", -1e300, 1e300)
    units, coef = np.tile(units, len(scores)), model.by_term[scores].ravel()
    df = np.tile(distributions.term_df(model), len(scores))
    wald = wald_columns(coef, distributions.errors(model).ravel(), level, df)
    with np.errstate(over="ignore"):
        low, high = np.sort(np.exp([wald["ci_low"] * units, wald["ci_high"] * units]), axis=0)
        odds = {"odds_ratio": np.exp(coef * units), "odds_ratio_low": low, "odds_ratio_high": high}
    columns = {"coef": coef} | wald | odds | remarks(df, distributions.notes(model).ravel())
    # In small units, such as dollars, an odds ratio differs from 1 only in its later digits.
    faintest = np.abs(coef * units)[is_faint(coef * units)].min(initial=0.1)
    digits = min(15, 3 - math.floor(math.log10(faintest))) if faintest < _FAINT else 5
    return Table(row_names(model, terms, scores) | columns, dict.fromkeys(odds, f".{digits}g"))


def importance(model: Record) -> Table:
    slopes, scores = model.spec.slopes, model.estimated_scores
    coef, sd = model.by_term[scores, slopes].ravel(), np.tile(model.spread[slopes], len(scores))
    with np.errstate(over="ignore"):
        per_sd = {"coef_per_sd": coef * sd, "odds_ratio_per_sd": np.exp(coef * sd), "coef": coef, "sd": sd}
    order = np.argsort(-np.abs(coef * sd), kind="stable")
    columns = row_names(model, model.terms[slopes], scores) | per_sd
    return Table({name: values[order] for name, values in columns.items()})


def _chi_square(statistic: float, df: int) -> ChiSquareTest:
    from scipy.special import chdtrc

    return ChiSquareTest(statistic, df, float(chdtrc(df, statistic)) if df else math.nan)


def term_tests(model: Record) -> Table:
    covariance = model.covariance
    if covariance is None:
        raise InputError(f"Wald tests need a covariance, and this model has none: {model.covariance_note}.")
    coef, why = model.by_term[model.estimated_scores], distributions.reasons(model)
    se, notes, tests = distributions.errors(model), distributions.notes(model), []
    numbers = np.arange(coef.size).reshape(coef.shape)
    for terms in model.spec.places_of.values():
        entries = numbers[:, terms][~np.isnan(se[:, terms])]
        # In a symmetric fit, one class's coefficients follow from the others'.
        width = len(entries) - len(entries) // len(coef) * (len(coef) > 1 and model.baseline is None)
        note = next(filter(None, notes[:, terms].ravel()), "")
        if not width or note:
            tests.append(_TermTest(math.nan, width, math.nan, math.nan, note))
            continue
        factor = Cholesky(covariance, entries, floor=_LEAST_PIVOT, drop=True)
        rank = int(np.count_nonzero(factor.pivots > _LEAST_PIVOT))
        estimated = ~np.isnan(se[:, terms]).all(axis=0)
        df = distributions.joint_df(model, terms.start + np.flatnonzero(estimated), max(rank, width))
        if math.isnan(df) or not rank:
            tests.append(_TermTest(math.nan, width, math.nan, math.nan, why["wide"]))
            continue
        statistic = dot(factor.solve(coef.ravel()), coef.ravel())
        p_value = float(distributions.hotelling_p(statistic, rank, df))
        tests.append(_TermTest(statistic, rank, p_value, df - rank + 1, ""))
    columns = {name: np.array([getattr(test, name) for test in tests]) for name in _TermTest._fields}
    extra = remarks(columns.pop("df_denominator"), columns.pop("note").astype(object), "df_denominator")
    return Table({"term": np.array(list(model.spec.places_of), dtype=object)} | columns | extra)


def has_likelihood(model: Record) -> bool:
    """Whether differences in the log-likelihood follow a chi-square law."""
    return model.weight_kind in (None, "counts") and _is_plain(model)


def _is_plain(model: Record) -> bool:
    plain_rows = not model.class_weighted and model.n_clusters is None
    return plain_rows and model.converged and not model.alpha and not model.bounded


def check_weight_kind(model: Record, what: str) -> None:
    if model.weight_kind == "unknown" and _is_plain(model):
        raise InputError(f"{what} must know the kind of weight, so fit again. {ASK_WEIGHT_KIND}.")


def likelihood_ratio_test(model: Record) -> ChiSquareTest:
    check_weight_kind(model, "The likelihood-ratio test")
    if not has_likelihood(model) or model.method == "Firth":
        raise InputError(
            "The likelihood-ratio test needs a plain maximum-likelihood fit: no penalty, bounds, clusters, "
            "sampling weights or class weights."
            + " Use term_tests() instead."
            * (model.covariance is not None)
        )
    df = model.n_parameters - model.spec.intercept * model.family.rank
    return _chi_square(max(0.0, 2 * (model.log_likelihood - model.null_log_likelihood)), df)
