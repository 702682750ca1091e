"""Which standard errors a fit gets, and their covariance on the user's scale."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.training import Training
from fastlogit.errors import ConvergenceError, InputError
from fastlogit.fitting.support import matching_df, support_of
from fastlogit.kernels.passes import HESSIAN
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.covariance import clustered_meat, covariance_root, robust_meat
from fastlogit.solver.objective import Objective
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution

MAX_CLUSTER_SUMS = 1 << 29
_LEAST_SEEN = 0.25  # a sandwich that is expected to show less of a term's variance does not measure it
_ROUNDING = 1e-12  # of the classical variance


class ErrorKind(NamedTuple):
    name: str | None
    why_none: str = ""


def choose_errors(training: Training, asked: str | None, penalised: bool, has_lasso: bool) -> ErrorKind:
    size = len(training.encoding.term_places) * (len(training.classes) - 1)
    if asked is None:
        return ErrorKind(None, "not asked for (covariance=None)")
    if training.clusters is not None and asked == "classical":
        raise InputError("cluster= gives clustered errors, not classical ones. Leave out one of the two.")
    obstacle = ""
    if size > MAX_HESSIAN_SIZE:
        obstacle = f"the covariance of {size:,} coefficients is too large (the limit is {MAX_HESSIAN_SIZE:,})"
    elif has_lasso:
        obstacle = "an L1 penalty makes them meaningless"
    if obstacle and asked != "auto":
        raise InputError(f"There can be no standard errors: {obstacle}. Pass covariance=None.")
    if obstacle or (penalised and asked == "auto"):
        return ErrorKind(None, obstacle or "the fit is penalised")
    if training.clusters is not None:
        if not 2 <= len(training.clusters) <= MAX_CLUSTER_SUMS // size:
            raise InputError(
                f"cluster has {len(training.clusters):,} groups; "
                f"this model allows 2 to {MAX_CLUSTER_SUMS // size:,}. "
                'For independent rows, use covariance="robust" instead.'
            )
        return ErrorKind("clustered")
    if training.weight_kind == "unknown":
        if asked != "auto":
            raise InputError(f"Standard errors depend on the kind of weight. {ASK_WEIGHT_KIND}.")
        return ErrorKind(None, f"they depend on the kind of weight. {ASK_WEIGHT_KIND}")
    if asked == "auto":
        return ErrorKind("classical" if training.counts and training.class_weights is None else "robust")
    return ErrorKind(asked)


def error_facts(training: Training, problem: Problem, solution: Solution, kind: ErrorKind) -> dict[str, Any]:
    """The fields of a model that hold its errors."""
    if kind.name is None:
        return {"covariance_note": kind.why_none}
    try:
        covariance, vanishes = _covariance(training, problem, solution, kind.name)
    except ConvergenceError:
        if problem.penalty.limits is None:
            raise
        return {"covariance_note": "some bounded columns are collinear, or nearly so"}
    facts: dict[str, Any] = {"covariance": covariance, "covariance_kind": kind.name}
    if kind.name == "classical":
        return facts
    weighted = training.weight_kind == "sampling" or training.class_weights is not None
    clusters = len(training.clusters or ())
    # A count stands for many rows, of which none has much leverage.
    uneven = clusters or (weighted and training.weight_kind != "counts")
    if uneven and (support := support_of(training, solution.basis)) is not None:
        facts["supported_df"] = matching_df(support, clusters / (clusters - 1) if clusters else 1.0)
        vanishes |= support.seen < _LEAST_SEEN
    unmeasured = np.setdiff1d(training.encoding.term_places[vanishes], solution.basis.aliased).astype(int)
    return facts | {"unmeasured_terms": tuple(training.encoding.labels[place] for place in unmeasured)}


def _meat(training: Training, solution: Solution) -> Array:
    source, coef = (
        solution.basis.source(training.before_class_weights),
        solution.basis.to_working(solution.coef),
    )
    class_weights = (
        np.ones(len(training.classes)) if training.class_weights is None else training.class_weights
    )
    if training.clusters is None:
        return robust_meat(source, coef, class_weights, training.counts)
    return clustered_meat(source, coef, class_weights, len(training.clusters))


def _covariance(training: Training, problem: Problem, solution: Solution, kind: str) -> tuple[Array, Array]:
    """By class, then term, without a baseline class; NaN for what is aliased or at a bound.

    Also the mask of the terms whose sandwich is mere rounding.
    """
    outputs, limits, basis = len(solution.coef), problem.penalty.limits, solution.basis
    scores, places = [k for k in range(outputs) if k != problem.baseline], training.encoding.term_places
    held, shifts = np.zeros(solution.coef.shape, bool), np.ones((solution.coef.shape[1], 1), bool)
    if limits is None:
        assert solution.curvature is not None
        hessian, free = solution.curvature.matrix, solution.free
    else:
        held = (solution.coef <= limits[1]) | (solution.coef >= limits[2])
        shifts = (np.isinf(limits[1]) & np.isinf(limits[2]))[:, None]
        free = solution.free[~np.pad(held, ((0, 0), (0, len(basis.replaced)))).ravel()[solution.free]]
        objective = Objective(basis.source(training.source))
        hessian = objective.at(basis.to_working(solution.coef).ravel(), mode=HESSIAN).curvature

    def by_term(root: Array) -> Array:
        root = root - root.mean(axis=0) * shifts if outputs > 1 and problem.baseline is None else root[scores]
        root[:, 0] -= np.einsum("kjr,j->kr", root, problem.centre)
        return root[:, places].reshape(len(scores) * len(places), len(free))

    meat = None if kind == "classical" else _meat(training, solution)
    left, right = map(by_term, covariance_root(solution, hessian, free, problem.penalty.ridge, meat))
    covariance, vanishes = times_transposed(left, right), np.zeros(len(places), bool)
    if meat is not None:
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.abs(covariance.diagonal()))
        unit = min(1.0, training.class_totals.sum() / training.survey.used_rows)
        rounding = _ROUNDING * unit * np.einsum("ij,ij->i", left, left)
        vanishes = (covariance.diagonal() < rounding).reshape(len(scores), -1).any(axis=0)
    if basis.aliased or limits is not None:
        held[:, basis.aliased] = True
        unknown = held[scores][:, places].ravel()
        covariance[unknown] = covariance[:, unknown] = np.nan
    return covariance, vanishes
