"""The distribution that each Wald test is read against, and the reasons for giving none."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.model.record import Record
from fastlogit.terms.term import CodedTerm, Term

LEAST_DF = 2.0
CHOSEN_WITH_OUTCOME = "no test: its bins were learned from y"
SIZE = 0.05  # of the tests that degrees of freedom are chosen for
_TOLERATED_SIZE = 0.065  # of such a test, before its degrees of freedom are lowered


def usual_df(model: Record) -> float:
    return model.n_clusters - 1.0 if model.covariance_kind == "clustered" and model.n_clusters else math.inf


def hotelling_p(statistic: Array | float, width: int, df: Array | float) -> Array:
    """Of a Wald statistic for `width` coefficients, whose covariance has `df` degrees of freedom."""
    from scipy.special import chdtrc, fdtrc

    with np.errstate(invalid="ignore", divide="ignore"):
        rest = np.asarray(df) - width + 1
        return np.where(
            np.isinf(df), chdtrc(width, statistic), fdtrc(width, rest, statistic * rest / df / width)
        )


def reference_df(model: Record, supported: Array, width: int = 1) -> Array:
    """The usual df where their test holds, else the fewer that are supported; NaN if those are too few."""
    from scipy.special import chdtri, fdtri

    usual = usual_df(model)
    rest = usual - width + 1
    critical = (
        chdtri(width, SIZE) if usual == math.inf else fdtri(width, rest, 1 - SIZE) * width * usual / rest
    )
    holds = hotelling_p(critical, width, supported) <= _TOLERATED_SIZE
    df = np.where(holds, usual, np.minimum(supported, usual))
    return np.where(df - width + 1 >= LEAST_DF, df, np.nan)


def terms_chosen_with_outcome(model: Record) -> list[Term]:
    """With every term that shares an input with them, which the choice biases too."""
    inputs = set(model.learned_from_y)
    return [term for term in model.spec.chosen or () if not inputs.isdisjoint(term.inputs)]


def follows_outcome(model: Record) -> Array:
    """The mask of those terms' coefficients, and of the intercept where it is a first bin's."""
    spec, mask = model.spec, np.zeros(model.by_term.shape[1], bool)
    for term in terms_chosen_with_outcome(model):
        mask[spec.places_of[term.name]] = True
        mask[: spec.slopes.start] |= isinstance(term, CodedTerm) and term.width > 1
    return mask


def term_df(model: Record) -> Array:
    """For each term's own test: infinite for the normal distribution, and NaN for no test."""
    return np.where(follows_outcome(model), np.nan, sampling_df(model))


def sampling_df(model: Record) -> Array:
    """`term_df` as if the terms had been fixed beforehand."""
    if model.supported_df is not None:
        return reference_df(model, model.supported_df)
    usual = usual_df(model)
    return np.full(model.by_term.shape[1], usual if usual >= LEAST_DF else np.nan)


def joint_df(model: Record, terms: Array, width: int) -> float:
    """For the test of `width` coefficients, which belong to the terms with these numbers."""
    if usual_df(model) - width + 1 < LEAST_DF:
        return math.nan
    if model.supported_df is None:
        return usual_df(model)
    supported = model.supported_df[terms]
    least = supported.min()
    if least >= LEAST_DF and model.covariance_kind != "clustered":
        least *= (len(supported) + 1) / 2  # each level has rows of its own
    return float(reference_df(model, least, width))


def errors(model: Record) -> Array:
    """A row for each estimated score, and a column for each term; NaN where there is none."""
    shape = len(model.estimated_scores), model.by_term.shape[1]
    if model.errors is None:
        return np.full(shape, np.nan)
    se = np.sqrt(model.errors.diagonal()).reshape(shape)
    return (
        np.where(np.isin(model.terms, model.unmeasured_terms), np.nan, se) if model.unmeasured_terms else se
    )


def reasons(model: Record) -> Mapping[str, str]:
    units = "clusters" if model.covariance_kind == "clustered" else "rows, once they are weighted"
    return {
        "bound": "at its bound",
        "unmeasured": f"no error: the fit leaves no variation between the {units} to measure it by",
        "few": f"no test: it rests on too few {units}",
        "wide": f"no test: too many coefficients for the {units} that they rest on",
    }


def notes(model: Record) -> Array:
    """Why a coefficient has no error or no test, shaped like `errors`. Aliased terms have their own list."""
    why, terms, se = reasons(model), model.terms, errors(model)
    text = np.full(se.shape, "", object)
    if model.errors is not None:
        text[:, np.isnan(term_df(model))] = why["few"]
        text[:, follows_outcome(model)] = CHOSEN_WITH_OUTCOME
        text[np.isnan(se)] = why["bound"]
        for names, note in ((model.unmeasured_terms, why["unmeasured"]), (model.aliased_terms, "")):
            if names:
                text[:, np.isin(terms, names)] = note
    return text


class Joint(NamedTuple):
    """How to read a quantity that rests on several coefficients."""

    error_factor: float  # 1, or NaN if it has no error
    df: float
    note: str


class References:
    """For each row of one class's `coefficients()`: whether it has an error, its df, and why not."""

    def __init__(self, model: Record) -> None:
        self.unknown: Array = np.asarray(np.isnan(errors(model)).all(axis=0))
        self.df = term_df(model)
        self.notes, self._unmeasured = notes(model)[0], reasons(model)["unmeasured"]

    def of(self, places: Array) -> Joint:
        """The weakest coefficient decides. Those that are aliased or at a bound count as known."""
        known, texts = places[~self.unknown[places]], self.notes[places].tolist()
        if self._unmeasured in texts:
            return Joint(math.nan, math.nan, self._unmeasured)
        if not len(known):
            return Joint(math.nan, math.inf, next(filter(None, texts), ""))
        return Joint(1.0, float(self.df[known].min()), next(filter(None, self.notes[known]), ""))
