"""A scikit-learn estimator over `fit`."""

import math
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array, as_numbers
from fastlogit.data.checks import check_lengths
from fastlogit.data.features import as_frame
from fastlogit.data.levels import Coded, factorize, sort_levels
from fastlogit.data.options import as_number, choice
from fastlogit.errors import InputError, require
from fastlogit.fitting import fit
from fastlogit.functions import log_sigmoid
from fastlogit.model import Model
from fastlogit.model.scoring import probability_by_class

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """Takes the place of scikit-learn's estimator. The fitted `fastlogit.Model` is `model_`.

    `C`, if given, sets `alpha` to its inverse. `penalty` may be "l2", "l1", "elasticnet" or None.
    `solver`, `max_iter`, `tol`, `random_state`, `n_jobs`, `warm_start`, `verbose`, `dual` and
    `intercept_scaling` are accepted and have no effect: every fit goes to the optimum.
    """

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        alpha: float = 1.0,
        C: float | None = None,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1.0,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.verbose = verbose
        self.dual = dual
        self.intercept_scaling = intercept_scaling

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        alpha, l1_ratio = self._penalty()
        X, labels = self._validated(X, reset=True), _read_labels(y)
        if sample_weight is not None:
            sample_weight = (
                np.full(len(labels.codes), sample_weight) if np.isscalar(sample_weight) else sample_weight
            )
            sample_weight = as_numbers(np.asarray(sample_weight), "sample_weight")
            check_lengths(y=labels.codes, sample_weight=sample_weight)
            if sample_weight.ndim != 1:
                raise InputError(f"sample_weight must be a vector, not of shape {sample_weight.shape}.")
        totals = labels.totals(sample_weight)
        classes = sort_levels([label for label, total in zip(labels.levels, totals, strict=True) if total])
        class_weight = self.class_weight
        if isinstance(class_weight, dict) and all(label in class_weight for label in classes):
            class_weight = {label: class_weight[label] for label in classes}  # a fold may lack some classes
        model = fit(
            X,
            labels,
            sample_weight=sample_weight,
            pos_label=classes[1] if len(classes) == 2 else None,
            alpha=alpha,
            l1_ratio=l1_ratio,
            class_weight=class_weight,
            fit_intercept=self.fit_intercept,
        )
        self.model_: Model = model
        self.classes_ = model.classes.astype(
            y.dtype if isinstance(getattr(y, "dtype", None), np.dtype) else model.classes.dtype
        )
        self.n_iter_ = np.array([model.n_passes], np.int32)
        return self

    def _penalty(self) -> tuple[float, float]:
        penalty = choice(self.penalty, "penalty", ("auto", "l2", "l1", "elasticnet", "none", None))
        if self.C is not None and self.alpha != 1.0:
            raise InputError(
                f"C={self.C} and alpha={self.alpha} both set the penalty. Give just one of them."
            )
        alpha = self.alpha if self.C is None else 1 / as_number(self.C, "C", 1e-300, math.inf)
        l1_ratio = {"l2": 0.0, "l1": 1.0}.get(penalty, self.l1_ratio or 0.0)
        return 0.0 if penalty in ("none", None) else alpha, l1_ratio

    def _validated(self, X: Any, reset: bool) -> Any:
        """Frames stay as they are, and `fit` finds missing values in its first pass: neither costs a copy."""
        if (frame := as_frame(X)) is None or not hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, accept_sparse=True, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset or frame.names == self.model_.features:
            return X
        # scikit-learn has refused other names where it keeps any; elsewhere columns go by position.
        return {name: frame[given] for name, given in zip(self.model_.features, frame.names, strict=True)}

    @property
    def coef_(self) -> Array:
        slopes = np.atleast_2d(self.model_.coef)
        return slopes if self.model_.baseline is None else slopes - slopes.mean(axis=0)

    @property
    def intercept_(self) -> Array:
        intercepts = np.atleast_1d(self.model_.intercept)
        return intercepts if self.model_.baseline is None else intercepts - intercepts.mean()

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        scores = self.model_.log_odds(self._validated(X, reset=False))
        return scores if self.model_.baseline is None else scores - scores.mean(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """As in scikit-learn, a row at exactly one half goes to the first class."""
        scores = self.decision_function(X)
        return self.classes_.take((scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return probability_by_class(self.model_, self._validated(X, reset=False))

    def predict_log_proba(self, X: Any) -> Array:
        from scipy.special import log_softmax

        scores = self.decision_function(X)
        return log_sigmoid(scores[:, None] * [-1, 1]) if scores.ndim == 1 else log_softmax(scores, axis=1)


def _read_labels(y: Any) -> Coded:
    if y is None:
        raise InputError("LogisticRegression requires y to be passed, but the target y is None.")
    coded = factorize(y if getattr(y, "ndim", 0) == 1 else column_or_1d(y, warn=True), "y")
    if any(isinstance(level, float) and not level.is_integer() for level in coded.levels):
        raise InputError(
            "Unknown label type: y is continuous or infinite. For proportions, use fastlogit.fit."
        )
    return coded._replace(declared=False)
