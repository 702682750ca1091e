"""Which standard errors a fit gets, and their covariance on the user's scale."""

from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.training import Training
from fastlogit.errors import InputError
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.covariance import clustered_meat, covariance_root, robust_meat
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution

MAX_CLUSTER_SUMS = 1 << 29


class ErrorKind(NamedTuple):
    name: str | None
    why_none: str = ""


def choose_errors(training: Training, asked: str | None, penalised: bool, has_limits: bool) -> ErrorKind:
    size = len(training.encoding.term_places) * (len(training.classes) - 1)
    if asked is None:
        return ErrorKind(None, "not asked for (covariance=None)")
    if training.clusters is not None and asked == "classical":
        raise InputError("cluster= gives clustered errors, not classical ones. Leave out one of the two.")
    obstacle = ""
    if size > MAX_HESSIAN_SIZE:
        obstacle = f"the covariance of {size:,} coefficients is too large (the limit is {MAX_HESSIAN_SIZE:,})"
    elif has_limits:
        obstacle = "an L1 penalty or bounds make them meaningless"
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
    if asked == "auto":
        return ErrorKind("classical" if training.counts and training.class_weights is None else "robust")
    return ErrorKind(asked)


def covariance_of(training: Training, problem: Problem, solution: Solution, kind: str) -> Array:
    """By class, then term, without a baseline class; NaN for aliased terms."""
    outputs, meat = len(solution.coef), None
    if kind != "classical":
        source, coef = (
            solution.basis.source(training.before_class_weights),
            solution.basis.to_working(solution.coef),
        )
        class_weights = (
            np.ones(len(training.classes)) if training.class_weights is None else training.class_weights
        )
        if training.clusters is None:
            meat = robust_meat(source, coef, class_weights, training.counts)
        else:
            meat = clustered_meat(source, coef, class_weights, len(training.clusters))
    scores = [k for k in range(outputs) if k != problem.baseline]
    places = training.encoding.term_places

    def by_term(root: Array) -> Array:
        root = root - root.mean(axis=0) if outputs > 1 and problem.baseline is None else root[scores]
        root[:, 0] -= np.einsum("kjr,j->kr", root, problem.centre)
        return root[:, places].reshape(len(scores) * len(places), -1)

    covariance = times_transposed(*map(by_term, covariance_root(solution, problem.penalty.ridge, meat)))
    if meat is not None:
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.abs(covariance.diagonal()))
    if solution.basis.aliased:
        aliased = np.tile(np.isin(places, solution.basis.aliased), len(scores))
        covariance[aliased] = covariance[:, aliased] = np.nan
    return covariance
