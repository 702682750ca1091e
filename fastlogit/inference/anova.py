"""Likelihood-ratio tests between models of the same rows."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inference import distributions, tables
from fastlogit.model.record import Record
from fastlogit.table import Table

_ROUNDING = 1e-7  # relative, in sums over the same rows


def anova(*models: Any) -> Table:
    """Test each model against the one before it. They must be nested, and fitted to the same rows."""
    if len(models) < 2 or not all(isinstance(model, Record) for model in models):
        raise InputError(
            "anova compares two or more fitted models, as in anova(small, big). "
            "For the terms of one, use model.term_tests()."
        )
    for number, model in enumerate(models, 1):
        tables.check_maximum_likelihood(model, f"Model {number}: anova")
        if difference := _difference_in_rows(models[0], model):
            raise InputError(
                f"Models 1 and {number} were not fitted to the same rows: {difference}. Fit both to one "
                "table, with the same y and weights, and drop the rows with missing values beforehand."
            )
    tests = [(math.nan, math.nan, math.nan, ""), *(_test(*pair) for pair in pairwise(models))]
    df, statistic, p_value, notes = zip(*tests, strict=True)
    columns: dict[str, Any] = {
        "model": np.arange(1, len(models) + 1),
        "parameters": [model.n_parameters for model in models],
        "log_likelihood": [model.log_likelihood for model in models],
        "df": df,
        "statistic": statistic,
        "p_value": p_value,
        "aic": [model.aic for model in models],
        "bic": [model.bic for model in models],
    }
    formats = dict.fromkeys(("log_likelihood", "aic", "bic"), ",.2f")
    return Table(columns | ({"note": np.array(notes, object)} if any(notes) else {}), formats)


def _difference_in_rows(first: Record, second: Record) -> str:
    """A model holds no rows, so this compares the sums over them that both have."""
    if first.n_rows != second.n_rows:
        return f"they have {first.n_rows:,} and {second.n_rows:,}"
    if not math.isclose(first.n_observations, second.n_observations, rel_tol=_ROUNDING):
        return "their weights differ"
    if (first.strata or ())[1:] != (second.strata or ())[1:]:
        return "their strata differ"
    same_null = all(
        (model.spec.intercept or model.strata) and not model.has_offset for model in (first, second)
    )
    if len(first.labels) != len(second.labels) or (
        same_null and not math.isclose(first.null_log_likelihood, second.null_log_likelihood, rel_tol=1e-9)
    ):
        return "their outcomes differ"
    if first.ordinal != second.ordinal or (first.ordinal and first.labels != second.labels):
        return "they do not order the classes alike"
    if first.spec.schema.names is None or second.spec.schema.names is None:
        return ""  # x0 may be another column in each
    mine, theirs = _plain_spreads(first), _plain_spreads(second)
    changed = [
        name
        for name, sd in mine.items()
        if not math.isclose(sd, theirs.get(name, sd), rel_tol=1e-5, abs_tol=1e-7)
    ]
    return f"the values of {listing(changed)} differ" if changed else ""


def _plain_spreads(model: Record) -> dict[str, float]:
    numbers = model.spec.schema.numbers
    return {term: sd for term, sd in zip(model.terms, model.spread.tolist(), strict=True) if term in numbers}


def _test(before: Record, after: Record) -> tuple[float, float, float, str]:
    small, big = sorted((before, after), key=lambda model: model.n_parameters)
    df, statistic = big.n_parameters - small.n_parameters, 2 * (big.log_likelihood - small.log_likelihood)
    names, more_names = small.spec.schema.names, big.spec.schema.names
    note = ""
    if _chosen_with_outcome(small) != _chosen_with_outcome(big):
        note = distributions.CHOSEN_WITH_OUTCOME
    elif not df or statistic < _ROUNDING * big.log_likelihood:
        note = "no test: neither model extends the other"
    elif names and more_names is not None and (lost := [name for name in names if name not in more_names]):
        note = f"no test: the larger model lacks {listing(lost)}"
    if note:
        return df, math.nan, math.nan, note
    test = tables.chi_square(max(statistic, 0.0), df)
    return df, test.statistic, test.p_value, ""


def _chosen_with_outcome(model: Record) -> set[str]:
    return {term.name for term in distributions.terms_chosen_with_outcome(model)}
