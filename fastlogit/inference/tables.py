"""Tables and tests that need only the estimates and their covariance."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inference import distributions
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number, normal_quantile
from fastlogit.model.covariance import Covariance
from fastlogit.model.record import ASK_WEIGHT_KIND, Record
from fastlogit.table import Table
from fastlogit.terms.number import Number
from fastlogit.terms.traits import curves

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


def covariance_for(model: Record, what: str) -> Covariance:
    if model.errors is None:
        raise InputError(f"{what} need a covariance, and this model has none: {model.covariance_note}.")
    return model.errors


def quantiles(level: float, df: Array) -> Array:
    """The half-widths of intervals, in standard errors."""
    quantile = np.full(len(df), normal_quantile(level))
    if (few := ~np.isinf(df)).any():
        from scipy.special import stdtrit

        quantile[few] = -stdtrit(df[few], (1 - level) / 2)
    return quantile


def wald_columns(estimate: Array, se: Array, level: float, df: Array) -> dict[str, Array]:
    """Against t distributions. An infinite `df` gives the normal one, and NaN no test or interval."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(np.isnan(df), np.nan, estimate / se)
    p_value = np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z.tolist()])
    if (few := ~np.isinf(df)).any():
        from scipy.special import stdtr

        p_value[few] = 2 * stdtr(df[few], -np.abs(z[few]))
    half = quantiles(level, df) * se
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
        if len(model.centred_coef) == len(scores) == 1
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
    if model.ordinal:  # a cutpoint is no effect
        units[: model.spec.slopes.start] = np.nan
    units, coef = np.tile(units, len(scores)), model.by_term[scores].ravel()
    df = np.tile(distributions.term_df(model), len(scores))
    wald = wald_columns(coef, distributions.errors(model).ravel(), level, df)
    units[np.tile(in_curve(model), len(scores))] = (
        np.nan
    )  # no row can differ from another in just one of those
    with np.errstate(over="ignore"):
        low, high = np.sort(np.exp([wald["ci_low"] * units, wald["ci_high"] * units]), axis=0)
        odds = {"odds_ratio": np.exp(coef * units), "odds_ratio_low": low, "odds_ratio_high": high}
    columns = {"coef": coef} | wald | odds | remarks(df, distributions.notes(model).ravel())
    # In small units, such as dollars, an odds ratio differs from 1 only in its later digits.
    faintest = np.abs(coef * units)[is_faint(coef * units)].min(initial=0.1)
    digits = min(15, 3 - math.floor(math.log10(faintest))) if faintest < _FAINT else 5
    return Table(row_names(model, terms, scores) | columns, dict.fromkeys(odds, f".{digits}g"))


def in_curve(model: Record) -> Array:
    """The mask of the coefficients of splines, which mean nothing one by one."""
    mask = np.zeros(model.by_term.shape[1], bool)
    for term in curves(model.spec):
        mask[model.spec.places_of[term.name]] = True
    return mask


def importance(model: Record) -> Table:
    scores, terms, shown = model.estimated_scores, model.terms, ~in_curve(model)
    shown[: model.spec.slopes.start] = False
    coef, sd = model.by_term[scores][:, shown], np.tile(model.spread[shown], (len(scores), 1))
    per_sd, names = coef * sd, [terms[j] for j in np.flatnonzero(shown).tolist()]
    if model.curve_spread is not None:
        whole = model.curve_spread.T[scores]
        per_sd, names = np.hstack([per_sd, whole]), names + [term.name for term in curves(model.spec)]
        coef, sd = (np.hstack([values, np.full(whole.shape, np.nan)]) for values in (coef, sd))
    with np.errstate(over="ignore"):
        found = {"coef_per_sd": per_sd, "odds_ratio_per_sd": np.exp(per_sd), "coef": coef, "sd": sd}
    order = np.argsort(-np.abs(per_sd).ravel(), kind="stable")
    columns = row_names(model, names, scores) | found
    return Table({name: values.ravel()[order] for name, values in columns.items()})


def chi_square(statistic: float, df: int) -> ChiSquareTest:
    from scipy.special import chdtrc

    return ChiSquareTest(statistic, df, float(chdtrc(df, statistic)) if df else math.nan)


def term_tests(model: Record, names: Sequence[str] | None = None) -> Table:
    names = list(model.spec.places_of) if names is None else names
    covariance = covariance_for(model, "Wald tests")
    coef, why = model.by_term[model.estimated_scores], distributions.reasons(model)
    se, notes, tests = distributions.errors(model), distributions.notes(model), []
    numbers = np.arange(coef.size).reshape(coef.shape)
    for terms in map(model.spec.places_of.__getitem__, names):
        entries = numbers[:, terms][~np.isnan(se[:, terms])]
        # In a symmetric fit, one class's coefficients follow from the others'.
        width = len(entries) - len(entries) // len(coef) * (len(coef) > 1 and model.baseline is None)
        note = next(filter(None, notes[:, terms].ravel()), "")
        if not width or note:
            tests.append(_TermTest(math.nan, width, math.nan, math.nan, note))
            continue
        statistic, rank = covariance.wald(entries, coef.ravel())
        estimated = ~np.isnan(se[:, terms]).all(axis=0)
        df = distributions.joint_df(model, terms.start + np.flatnonzero(estimated), max(rank, width))
        if math.isnan(df) or not rank:
            tests.append(_TermTest(math.nan, width, math.nan, math.nan, why["wide"]))
            continue
        p_value = float(distributions.hotelling_p(statistic, rank, df))
        tests.append(_TermTest(statistic, rank, p_value, df - rank + 1, ""))
    columns = {name: np.array([getattr(test, name) for test in tests]) for name in _TermTest._fields}
    extra = remarks(columns.pop("df_denominator"), columns.pop("note").astype(object), "df_denominator")
    return Table({"term": np.array(names, dtype=object)} | columns | extra)


def has_likelihood(model: Record) -> bool:
    """Whether differences in the log-likelihood follow a chi-square law."""
    return model.weight_kind in (None, "counts") and _is_plain(model)


def _is_plain(model: Record) -> bool:
    plain_rows = not model.class_weighted and model.n_clusters is None and not model.absorbed
    return plain_rows and model.converged and not model.alpha and not model.bounded


def check_weight_kind(model: Record, what: str) -> None:
    model.refuse_absorbed(what)
    if model.weight_kind == "unknown" and _is_plain(model):
        raise InputError(f"{what} must know the kind of weight, so fit again. {ASK_WEIGHT_KIND}.")


def check_maximum_likelihood(model: Record, what: str) -> None:
    check_weight_kind(model, what)
    if not has_likelihood(model) or model.method == "Firth":
        raise InputError(
            f"{what} needs a plain maximum-likelihood fit: no penalty, bounds, clusters, sampling weights "
            "or class weights, and not Firth's." + " Use term_tests() instead." * (model.errors is not None)
        )


def likelihood_ratio_test(model: Record) -> ChiSquareTest:
    check_maximum_likelihood(model, "The likelihood-ratio test")
    if chosen := distributions.terms_chosen_with_outcome(model):
        raise InputError(
            f"The likelihood-ratio test does not hold for {listing([term.name for term in chosen])}, learned "
            "from y. Use bins with cuts= that were chosen on other rows, or judge the model on held-out rows."
        )
    df = model.n_parameters - model.spec.slopes.start * model.family.rank
    return chi_square(max(0.0, 2 * (model.log_likelihood - model.null_log_likelihood)), df)
