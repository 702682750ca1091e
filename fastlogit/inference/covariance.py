"""Which standard errors a fit gets, and their covariance on the user's scale."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import ConvergenceError, InputError
from fastlogit.inference.sandwich import clustered_meat, robust_meat
from fastlogit.inference.support import matching_df, support_of
from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import DenseCovariance
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution
from fastlogit.training.training import Training

MAX_CLUSTER_SUMS = 1 << 29
_LEAST_SEEN = 0.25  # a sandwich that is expected to show less of a term's variance does not measure it
_LEAST_PIVOT = 1e-12  # below this, rounding reaches the fourth digit of a standard error
_ROUNDING = 1e-12  # of the classical variance


class ErrorKind(NamedTuple):
    name: str | None
    why_none: str = ""


def choose_errors(training: Training, asked: str | None, penalised: bool, has_lasso: bool) -> ErrorKind:
    size = len(training.spec.fitted) * training.family.rank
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


def error_fields(training: Training, problem: Problem, solution: Solution, kind: ErrorKind) -> dict[str, Any]:
    """The fields of a model that hold its errors."""
    if kind.name is None:
        return {"covariance_note": kind.why_none}
    at_bound = _at_bound(problem, solution)
    hessian = _hessian(problem, solution, at_bound)
    if (
        not problem.penalty.ridge.any()
        and (hessian.pivots[hessian.diagonal()[hessian.free] > 0] < _LEAST_PIVOT).any()
    ):
        if problem.penalty.limits is not None:
            return {"covariance_note": "some bounded columns are collinear, or nearly so"}
        raise ConvergenceError(
            "The standard errors are beyond the precision of float64, as when an outlier falls in one of two "
            "nearly collinear columns. Look for extreme values in X, or pass covariance=None."
        )
    meat = None if kind.name == "classical" else _meat(training, solution)
    covariance, vanishes = _covariance(training, problem, solution, hessian.covariance_roots(meat), at_bound)
    fields: dict[str, Any] = {"errors": DenseCovariance(covariance), "covariance_kind": kind.name}
    if kind.name == "classical":
        return fields
    weighted = training.weight_kind == "sampling" or training.class_weights is not None
    clusters = len(training.clusters or ())
    # A count stands for many rows, of which none has much leverage.
    uneven = clusters or (weighted and training.weight_kind != "counts")
    if uneven and (support := support_of(training, solution.basis)) is not None:
        fields["supported_df"] = matching_df(support, clusters / (clusters - 1) if clusters else 1.0)
        vanishes |= support.seen < _LEAST_SEEN
    unmeasured = np.setdiff1d(training.spec.fitted[vanishes], solution.basis.aliased).astype(int)
    return fields | {"unmeasured_terms": tuple(training.spec.labels[place] for place in unmeasured)}


def _at_bound(problem: Problem, solution: Solution) -> Array:
    limits, coef = problem.penalty.limits, solution.coef
    return np.zeros(coef.shape, bool) if limits is None else (coef <= limits.lower) | (coef >= limits.upper)


def _hessian(problem: Problem, solution: Solution, at_bound: Array) -> Hessian:
    """Coefficients at a bound count as known."""
    hessian, basis = solution.hessian, solution.basis
    if problem.penalty.limits is None:
        return hessian
    known = np.pad(at_bound, ((0, 0), (0, len(basis.replaced)))).ravel()
    working = problem.in_basis(basis, solution.coef)
    return working.objective.hessian_at(working.start.ravel()).on(
        hessian.free[~known[hessian.free]], hessian.ridge
    )


def _meat(training: Training, solution: Solution) -> Array:
    source, coef = solution.basis.source(training.blocks), solution.basis.to_working(solution.coef)
    if training.clusters is None:
        return robust_meat(source, training.family, coef, training.class_weights, training.counts)
    return clustered_meat(source, training.family, coef, training.class_weights, len(training.clusters))


def _covariance(
    training: Training, problem: Problem, solution: Solution, roots: tuple[Array, Array], at_bound: Array
) -> tuple[Array, Array]:
    """By class, then term, without a baseline class; NaN for what is aliased or at a bound.

    Also the mask of the terms whose sandwich is mere rounding.
    """
    family, limits, basis = training.family, problem.penalty.limits, solution.basis
    scores, places = (
        [k for k in range(family.n_scores) if k != problem.baseline],
        training.spec.fitted,
    )

    def by_term(root: Array) -> Array:
        rank = root.shape[1]
        root = basis.to_original(root.T.reshape(rank, family.n_scores, len(root) // family.n_scores))
        if family.shift_invariant and problem.baseline is None:
            root = root - root.mean(axis=1, keepdims=True) * problem.penalty.unbounded()
        else:
            root = root[:, scores]
        return training.spec.on_user_scale(root).reshape(rank, len(scores) * len(places)).T

    left = by_term(roots[0])
    is_sandwich = roots[1] is not roots[0]
    covariance, vanishes = (
        times_transposed(left, by_term(roots[1]) if is_sandwich else left),
        np.zeros(len(places), bool),
    )
    if is_sandwich:
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.abs(covariance.diagonal()))
        rounding = _ROUNDING * problem.goal.unit * np.einsum("ij,ij->i", left, left)
        vanishes = (covariance.diagonal() < rounding).reshape(len(scores), -1).any(axis=0)
    if basis.aliased or limits is not None:
        at_bound[:, basis.aliased] = True
        unknown = at_bound[scores][:, places].ravel()
        covariance[unknown] = covariance[:, unknown] = np.nan
    return covariance, vanishes
