"""What the quick engines need to know about a set of fits, and how their results become a stack."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastlogit.fitting.fitter import Fitter
from fastlogit.fitting.penalties import variances
from fastlogit.inference.covariance import ErrorKind
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.many.stack import Stack
from fastlogit.model.covariance import DenseCovariance
from fastlogit.model.fitted import Model
from fastlogit.terms.category import Category
from fastlogit.terms.number import Number
from fastlogit.terms.spec import INTERCEPT, ModelSpec

# A fit is accepted once a Newton step on its exact Hessian changes no row's log-odds by more than this.
# That proves the optimum finite, leaves the square of it to go, and moves no standard error by as much.
LAST_CHANGE = 1e-6

_MOST_COLUMNS = 300  # beyond them, the general solver's Python costs nothing beside its Hessians
_MOST_COVARIANCES = 1 << 27  # numbers, where categories may leave most of them unused
_ENOUGH_STEPS = 100
# The options that are known to leave a fit plain, or are looked at below. Any other takes the general route.
_KNOWN = {
    *("features", "exclude", "categorical", "sample_weight", "offset", "cluster", "pos_label", "baseline"),
    *("fit_intercept", "weight_kind", "missing", "na", "min_count"),
    *("l1_ratio", "standardize", "penalty_factor", "covariance", "tol", "max_iter"),
}


class Optima(NamedTuple):
    """What an engine finds: a row for each fit."""

    roles: Array
    centres: Array
    coef: Array
    inverse: Array  # of the Hessian
    moments: Array  # Xᵀw and (X²)ᵀw
    totals: Array  # the weight of the non-events and of the events
    loss: Array
    null_loss: Array
    n_rows: Array
    n_passes: Array


@dataclass(frozen=True)
class Plan:
    """Two classes, terms that learn only their levels, at most a ridge, and as a rule classical errors."""

    template: Model
    ridge: Array  # by design column, before any standardising

    @classmethod
    def of(
        cls, fitter: Fitter, alpha: float, options: dict[str, Any], fits: int, sandwich: bool = False
    ) -> "Plan | None":
        """None if these fits are not so plain. `options` are all that the user gave.

        With `sandwich`, the caller can supply the middle of robust and clustered errors.
        """
        training, spec, errors = fitter.training, fitter.training.spec, fitter.errors(alpha)
        penalties, penalised = fitter.penalties, fitter.penalties.penalises(alpha)
        if (
            any(
                name not in _KNOWN and value is not None and value is not False
                for name, value in options.items()
            )
            or options.get("missing", "error") not in ("error", "drop")
            or options.get("min_count", 1) > 1
            or options.get("max_iter", _ENOUGH_STEPS) < _ENOUGH_STEPS
            or training.positive is None
            or (training.clusters is not None and not sandwich)
            or training.survey.sparse_entries is not None
            or spec.size > _MOST_COLUMNS
            or any(type(term) not in (Number, Category) for term in spec.terms)
            or (spec.coded and errors.name and fits * spec.size**2 > _MOST_COVARIANCES)
            or (penalised and penalties.l1_ratio)
            or not (sandwich or errors.name in (None, "classical"))
        ):
            return None
        terms = len(spec.fitted)
        template = Model(
            spec=spec,
            centred_coef=np.zeros((1, spec.size)),
            labels=tuple(training.classes),
            pos_label=training.classes[training.positive],
            baseline=None,
            spread=np.zeros(terms),
            log_likelihood=0.0,
            null_log_likelihood=0.0,
            n_rows=1,
            n_observations=1.0,
            n_dropped=0,
            n_passes=0,
            weight_kind=training.weight_kind,
            class_weighted=False,
            has_offset=training.survey.has_offset,
            offset_column=training.offset_column,
            alpha=float(alpha) * penalised,
            l1_ratio=penalties.l1_ratio,
            standardize=fitter.standardize,
            n_clusters=None if training.clusters is None else len(training.clusters),
            target=training.target,
            **_error_fields(errors, terms),
        )
        return cls(template, alpha * penalised * penalties.factors)

    @property
    def spec(self) -> ModelSpec:
        return self.template.spec

    @property
    def has_errors(self) -> bool:
        return self.template.errors is not None

    def for_outcome(
        self, labels: list[Any], pos_label: Any, weight_kind: str | None, errors: ErrorKind
    ) -> "Plan":
        fields: Any = _error_fields(errors, len(self.spec.fitted)) | {"weight_kind": weight_kind}
        return replace(
            self, template=replace(self.template, labels=tuple(labels), pos_label=pos_label, **fields)
        )

    def events(self, y: Array | Coded) -> Array:
        """Each row's share of the positive class."""
        positive = self.template.pos_label
        if isinstance(y, Coded):
            return y.rows_with([level == positive for level in y.levels])
        return y if positive == 1 else np.subtract(1, y, dtype=np.float64)

    def ridges(self, moments: Array) -> Array:
        if self.template.standardize:
            return self.ridge * variances(moments[:, 0], moments[:, 1])
        return np.tile(self.ridge, (len(moments), 1))

    def null_start(self, totals: Array, mean_offset: Array | float) -> Array:
        coef = np.zeros((len(totals), self.spec.size))
        if self.spec.intercept:
            coef[:, INTERCEPT] = np.log(totals[:, 1] / totals[:, 0]) - mean_offset
        return coef

    def null_loss(self, totals: Array) -> Array:
        """Without an offset."""
        if not self.spec.intercept:
            return totals.sum(axis=1) * np.log(2)
        return (totals * np.log1p(totals[:, ::-1] / totals)).sum(axis=1)

    def stack(self, places: Array, optima: Optima, solved: Array) -> Stack:
        """Of the fits that are `solved`."""
        roles, centres, coef, covariance, moments, totals, loss, null_loss, n_rows, n_passes = (
            values if solved.all() else values[solved] for values in optima
        )
        sampled = self.template.weight_kind == "sampling"
        observations = n_rows.astype(float) if sampled else totals.sum(axis=1)
        means, squares = (moments / moments[:, :1, :1]).transpose(1, 0, 2)
        correction = np.where(observations > 1, observations / (observations - 1), 1.0)[:, None]
        spread = np.sqrt(np.maximum(squares - means * means, 0) * correction)
        if not self.has_errors:
            covariance = np.zeros((len(coef), 0, 0))
        elif self.spec.intercept:  # from the intercept at the centre to the one at zero
            first = self.spec.size - self.spec.n_numeric
            row = covariance[:, INTERCEPT] - np.einsum("fj,fjk->fk", centres, covariance[:, first:])
            row[:, INTERCEPT] -= np.einsum("fj,fj->f", centres, row[:, first:])
            covariance[:, INTERCEPT] = covariance[:, :, INTERCEPT] = row
        return Stack(
            self.template,
            places[solved],
            roles,
            centres,
            coef,
            means,
            spread,
            covariance,
            -loss,
            -null_loss,
            n_rows,
            observations,
            n_passes.astype(np.int64),
        )


def _error_fields(kind: ErrorKind, terms: int) -> dict[str, Any]:
    errors = None if kind.name is None else DenseCovariance(np.zeros((terms, terms)))
    return {"errors": errors, "covariance_kind": kind.name, "covariance_note": kind.why_none}
