"""A scikit-learn estimator over `fit`."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastlogit.errors import InputError
from fastlogit.fitting import fit
from fastlogit.functions import log_odds, log_sigmoid, sigmoid, softmax
from fastlogit.inputs.arrays import Array, as_numbers, comes_from, kind_of
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.options import as_number, choice
from fastlogit.model.fitted import Model
from fastlogit.model.scoring import probability_by_class
from fastlogit.sklearn.rows import Rows, read_rows


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """Takes the place of scikit-learn's estimator. The fitted `fastlogit.Model` is `model_`.

    `C`, if given, sets `alpha` to its inverse. `penalty` may be "l2", "l1", "elasticnet" or None.
    With `warm_start`, a fit begins from the one before.
    `solver`, `max_iter`, `tol`, `random_state`, `n_jobs`, `verbose`, `dual` and
    `intercept_scaling` are accepted and have no effect: every fit goes to the optimum.
    `weight_kind` is that of `fastlogit.fit`, and matters only to the standard errors in `model_`.
    """

    _fitted: "_Fitted | None" = None
    _coef: Array | None = None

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
        multi_class: str = "auto",
        weight_kind: str = "auto",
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
        self.multi_class = multi_class
        self.weight_kind = weight_kind

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        alpha, l1_ratio = self._penalty()
        start = self._fitted.model if self.warm_start and self._fitted else None
        self._fit(self._read(X, y, sample_weight), alpha, l1_ratio, start)
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        choice(self.multi_class, "multi_class", ("auto", "deprecated"))
        return read_rows(
            self._validated(X, reset=True),
            y,
            sample_weight,
            self.class_weight,
            self.fit_intercept,
            self.weight_kind,
        )

    def _fit(self, rows: Rows, alpha: float, l1_ratio: float, start: Model | None = None) -> None:
        # One class is fitted by the intercept alone, under any penalty; none could mean separation.
        alpha = (alpha or 1.0) if rows.one_class and self.fit_intercept else alpha
        self._adopt(
            fit(rows.X, rows.labels, alpha=alpha, l1_ratio=l1_ratio, start=start, **rows.options), rows
        )

    def _adopt(self, model: Model, rows: Rows) -> None:
        self._fitted = _as_fitted(model)
        self._coef = None if self._fitted.coef is None else self._fitted.coef.copy()
        self.intercept_ = self._fitted.intercept.copy()
        self.classes_ = model.classes.astype(model.classes.dtype if rows.dtype is None else rows.dtype)
        self.n_iter_ = np.array([model.n_passes], np.int32)

    def _penalty(self) -> tuple[float, float]:
        # scikit-learn's `get_params()` gives "deprecated" for an argument that is not set.
        kinds = ("auto", "l2", "l1", "elasticnet", "none", None, "deprecated")
        penalty, alpha = choice(self.penalty, "penalty", kinds), self.alpha
        if self.C not in (None, "deprecated"):
            if alpha != 1.0:
                raise InputError(f"C={self.C} and alpha={alpha} both set the penalty. Give just one of them.")
            alpha = 1 / as_number(self.C, "C", 1e-300, math.inf)
        l1_ratio = {"l2": 0.0, "l1": 1.0}.get(penalty, self.l1_ratio or 0.0)
        return 0.0 if penalty in ("none", None) else alpha, l1_ratio

    def _validated(self, X: Any, reset: bool) -> Any:
        """Frames stay as they are, and `fit` finds missing values in its first pass: neither costs a copy."""
        if (frame := as_frame(X)) is None or not hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, accept_sparse=True, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        # scikit-learn has refused other names where it keeps any; elsewhere columns go by position.
        names = frame.names if reset or self._fitted is None else self._fitted.model.features
        columns = [frame[name] for name in frame.names]
        if names == frame.names and not any(map(_is_category_of_numbers, columns)):
            return X
        return {
            name: np.asarray(column) if _is_category_of_numbers(column) else column
            for name, column in zip(names, columns, strict=True)
        }

    @property
    def coef_(self) -> Array:
        if self._coef is None:
            check_is_fitted(self)
            raise AttributeError(
                "There is no coef_ with one entry for each column, because a text column has a term for each "
                "level. Use model_.coefficients(), which names the terms, or encode the column first."
            )
        return self._coef

    @coef_.setter
    def coef_(self, values: Any) -> None:
        if self._fitted is not None and self._fitted.coef is None:
            raise InputError("coef_ cannot be set: a text column has several terms. Encode the column first.")
        self._coef = np.asarray(values, float)

    @property
    def model_(self) -> Model:
        if (fitted := self._unchanged_fit()) is None:
            check_is_fitted(self)
            raise AttributeError(
                "model_ describes a fit, and coef_ or intercept_ has been set by hand since."
            )
        return fitted.model

    def _unchanged_fit(self) -> "_Fitted | None":
        """The fit, unless the user has replaced its coefficients or written into them."""
        fitted = self._fit_with_same_slopes()
        return fitted if fitted and np.array_equal(self.intercept_, fitted.intercept) else None

    def _fit_with_same_slopes(self) -> "_Fitted | None":
        fitted = self._fitted
        return fitted if fitted and (fitted.coef is None or np.array_equal(self.coef_, fitted.coef)) else None

    def decision_function(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        intercepts = as_numbers(np.atleast_1d(self.intercept_), "intercept_")
        if (fitted := self._fit_with_same_slopes()) is None:
            X = X if self._fitted is None else _with_indicators(self._fitted.model, X)
            scores = log_odds(X, np.atleast_2d(self.coef_), intercepts)
            return scores[:, 0] if scores.shape[1] == 1 else scores
        scores = fitted.model.log_odds(X)  # on centred columns, which keeps more digits
        if fitted.model.baseline is not None:
            scores -= scores.mean(axis=1, keepdims=True)
        if (shift := intercepts - fitted.intercept).any():
            scores += shift
        return scores

    def predict(self, X: Any) -> Array:
        """As in scikit-learn, a row at exactly one half goes to the first class."""
        scores = self.decision_function(X)
        return self.classes_.take((scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        if fitted := self._unchanged_fit():
            return probability_by_class(fitted.model, self._validated(X, reset=False))
        scores = self.decision_function(X)
        return sigmoid(scores[:, None] * [-1, 1]) if scores.ndim == 1 else softmax(scores)

    def predict_log_proba(self, X: Any) -> Array:
        from scipy.special import log_softmax

        scores = self.decision_function(X)
        return log_sigmoid(scores[:, None] * [-1, 1]) if scores.ndim == 1 else log_softmax(scores, axis=1)


class _Fitted(NamedTuple):
    """A model with its coefficients in scikit-learn's form, in which those of the classes add up to zero."""

    model: Model
    coef: Array | None  # None unless each column has one term
    intercept: Array


def centred_terms(model: Model) -> tuple[Array, Array]:
    """The slopes and intercepts, a row for each score."""
    slopes, intercepts = np.atleast_2d(model.coef), np.atleast_1d(model.intercept)
    if model.baseline is not None:
        slopes, intercepts = slopes - slopes.mean(axis=0), intercepts - intercepts.mean()
    return slopes, intercepts


def _as_fitted(model: Model) -> _Fitted:
    slopes, intercepts = centred_terms(model)
    two_levels = all(len(levels) == 2 for levels in model.levels.values())
    paired = two_levels and slopes.shape[1] == len(model.features)
    return _Fitted(model, slopes if paired else None, intercepts)


def _with_indicators(model: Model, X: Any) -> Any:
    """The numbers that `coef_` multiplies: a text column of two levels is 1 at the second."""
    if not model.levels or (frame := as_frame(X)) is None:
        return X
    model.log_odds(X)  # refuses missing values and unseen levels
    columns = {name: frame[name] for name in model.features}
    return columns | {name: np.asarray(frame[name]) == levels[1] for name, levels in model.levels.items()}


def _is_category_of_numbers(column: Any) -> bool:
    """scikit-learn reads these as numbers."""
    if comes_from(column, "pandas"):
        return hasattr(column.dtype, "categories") and kind_of(column.dtype.categories) == "number"
    if not comes_from(column, "pyarrow"):
        return False
    from pyarrow import types

    values = column.type.value_type if types.is_dictionary(column.type) else None
    return values is not None and (types.is_integer(values) or types.is_floating(values))
