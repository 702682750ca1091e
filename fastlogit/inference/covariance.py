"""Which standard errors a fit gets, and their covariance on the user's scale."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.source import Source
from fastlogit.errors import ConvergenceError, InputError
from fastlogit.families import Ordinal
from fastlogit.families.conditional import Conditional
from fastlogit.inference.level_errors import classical_factors, clustered_factors, robust_factors
from fastlogit.inference.ordinal_sandwich import ordinal_meat
from fastlogit.inference.sandwich import clustered_meat, robust_meat
from fastlogit.inference.support import matching_df, support_of
from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import Covariance, DenseCovariance, FactoredCovariance
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.elimination import LevelHessian
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution
from fastlogit.training.training import Training

MAX_CLUSTER_SUMS = 1 << 29
_LEAST_SEEN = 0.25  # a sandwich that is expected to show less of a term's variance does not measure it
LEAST_PIVOT = 1e-12  # below this, rounding reaches the fourth digit of a standard error
ROUNDING = 1e-12  # of the classical variance


class ErrorKind(NamedTuple):
    name: str | None
    why_none: str = ""
    is_tested: bool = True  # else it is only a part of another covariance, and needs no degrees of freedom


def choose_errors(
    training: Training, asked: str | None, penalised: bool, has_lasso: bool, levels: range | None
) -> ErrorKind:
    """The `levels` of an eliminated category do not count against the limits."""
    size = max(1, len(training.spec.fitted) - len(levels or ())) * training.family.rank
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
        and (hessian.pivots[hessian.diagonal()[hessian.free] > 0] < LEAST_PIVOT).any()
    ):
        if problem.penalty.limits is not None:
            return {"covariance_note": "some bounded columns are collinear, or nearly so"}
        raise ConvergenceError(
            "The standard errors are beyond the precision of float64, as when an outlier falls in one of two "
            "nearly collinear columns. Look for extreme values in X, or pass covariance=None."
        )
    terms, is_sandwich = _Terms(training, problem, solution), kind.name != "classical"
    if isinstance(hessian, LevelHessian):
        errors, classical = _factored(terms, hessian, is_sandwich, terms.unknown(at_bound))
    else:
        errors, classical = _dense(terms, hessian, is_sandwich, terms.unknown(at_bound))
    fields: dict[str, Any] = {"errors": errors, "covariance_kind": kind.name}
    if not (is_sandwich and kind.is_tested):
        return fields
    is_rounding = errors.diagonal() < ROUNDING * problem.goal.unit * classical
    vanishes = is_rounding.reshape(len(terms.scores), -1).any(axis=0)
    weighted = training.weight_kind == "sampling" or training.class_weights is not None
    clusters = len(training.clusters or ())
    # A count stands for many rows, of which none has much leverage.
    uneven = clusters or (weighted and training.weight_kind != "counts")
    if uneven and (support := support_of(training, solution.basis, problem.objective.levels)) is not None:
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


class _Terms(NamedTuple):
    """From the solver's entries to the user's: by class, then term, without a baseline class."""

    training: Training
    problem: Problem
    solution: Solution

    @property
    def scores(self) -> list[int]:
        return [k for k in range(self.training.family.n_scores) if k != self.problem.baseline]

    @property
    def symmetric(self) -> bool:
        return self.training.family.shift_invariant and self.problem.baseline is None

    def unknown(self, at_bound: Array) -> Array:
        """The mask of what is aliased or at a bound."""
        unknown = at_bound.copy()
        unknown[:, self.solution.basis.aliased] = True
        return unknown[self.scores][:, self.training.spec.fitted].ravel()

    def of(self, root: Array) -> Array:
        rank, n_scores, spec = root.shape[1], self.training.family.n_scores, self.training.spec
        root = self.solution.basis.to_original(root.T.reshape(rank, n_scores, len(root) // n_scores))
        if self.symmetric:
            root = root - root.mean(axis=1, keepdims=True) * self.problem.penalty.unbounded()
        else:
            root = root[:, self.scores]
        return spec.on_user_scale(root).reshape(rank, len(self.scores) * len(spec.fitted)).T

    def of_levels(self, own: Any) -> Any:
        """`of` for a sparse matrix with entries only for levels, which no basis or centre changes."""
        from scipy.sparse import eye_array, kron

        fitted, n_scores = self.training.spec.fitted, self.training.family.n_scores
        own = own[(np.array(self.scores)[:, None] * (own.shape[0] // n_scores) + fitted).ravel()]
        if not self.symmetric:
            return own
        return kron(np.eye(n_scores) - 1 / n_scores, eye_array(len(fitted)), format="csr") @ own

    def working_rows(self) -> tuple[Source, Array]:
        """The rows, before any class weights, and the coefficients; both in the solver's basis."""
        basis = self.solution.basis
        return basis.source(self.training.blocks), basis.to_working(self.solution.coef)


def _dense(terms: _Terms, hessian: Hessian, is_sandwich: bool, unknown: Array) -> tuple[Covariance, Array]:
    """Also the classical variances."""
    root, partner = hessian.covariance_roots(_meat(terms) if is_sandwich else None)
    left = terms.of(root)
    covariance = times_transposed(left, terms.of(partner) if is_sandwich else left)
    classical = np.einsum("ij,ij->i", left, left) if is_sandwich else covariance.diagonal()
    if is_sandwich:
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.abs(covariance.diagonal()))
    if unknown.any():
        covariance[unknown] = covariance[:, unknown] = np.nan
    return DenseCovariance(covariance), classical


def _meat(terms: _Terms) -> Array:
    training, (source, coef) = terms.training, terms.working_rows()
    if training.clusters is None and isinstance(training.family, Conditional):
        return source.total(partial(training.family.stratum_products, coef, training.counts))
    if isinstance(training.family, Ordinal):
        return ordinal_meat(training, training.family, source, coef)
    if training.clusters is None:
        return robust_meat(source, training.family, coef, training.class_weights, training.counts)
    return clustered_meat(source, training.family, coef, training.class_weights, len(training.clusters))


def _factored(
    terms: _Terms, hessian: LevelHessian, is_sandwich: bool, unknown: Array
) -> tuple[Covariance, Array]:
    """Also the classical variances."""
    training, levels, bread = terms.training, terms.problem.objective.levels, classical_factors(hessian)
    assert levels is not None
    root, tied = np.ascontiguousarray(terms.of(bread.root)), training.family.n_scores * terms.symmetric
    classical = FactoredCovariance(terms.of_levels(bread.own), root, root, unknown, tied)
    if not is_sandwich:
        return classical, classical.diagonal()
    source, coef = terms.working_rows()
    if training.clusters is None:
        own, _, partner = robust_factors(bread, training, source, levels, coef)
    else:
        own, _, partner = clustered_factors(bread, training, source, levels, coef, hessian.parts)
    partner = np.ascontiguousarray(terms.of(partner))
    return FactoredCovariance(terms.of_levels(own), root, partner, unknown, tied), classical.diagonal()
