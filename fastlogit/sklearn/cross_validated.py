"""A scikit-learn estimator over the folds and paths of `select`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing

from fastlogit.errors import InputError
from fastlogit.fitting.fitter import Fitter, open_fitter
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.options import as_count, as_flag, choice
from fastlogit.model.fitted import Model
from fastlogit.selection.folds import make_folds
from fastlogit.selection.held_out import accuracies, aurocs, log_losses
from fastlogit.selection.path import follow_path
from fastlogit.sklearn.estimator import LogisticRegression, centred_terms
from fastlogit.sklearn.rows import Rows
from fastlogit.solver.objective import Passes
from fastlogit.training.training import Training

_UNSET = ("warn", "deprecated")  # what scikit-learn's `get_params()` gives for an argument that is not set
# These read the held-out rows in place. Any other scorer gets a copy of them.
_IN_PLACE: dict[str, Callable[[Training, list[Array]], Array]] = {
    "accuracy": accuracies,
    "neg_log_loss": lambda held_out, coefs: -log_losses(held_out, coefs),
    "roc_auc": aurocs,
    "roc_auc_ovr": aurocs,
}


class LogisticRegressionCV(LogisticRegression):
    """Takes the place of scikit-learn's estimator, with its grid, folds, scoring and fitted attributes.

    `alphas`, if given, are the inverses of `Cs`. `fit` takes `groups` for the splitter; with a number as
    `cv`, they stay whole. The solver's arguments have no effect, as in `LogisticRegression`.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        penalty: str = "auto",
        scoring: Any = None,
        class_weight: Any = None,
        refit: bool = True,
        use_legacy_attributes: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        multi_class: str = "auto",
        weight_kind: str = "auto",
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.penalty = penalty
        self.scoring = scoring
        self.class_weight = class_weight
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.multi_class = multi_class
        self.weight_kind = weight_kind

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "LogisticRegressionCV":
        Cs, l1_ratios, refit = self._grid(), self._l1_ratios(), as_flag(self.refit, "refit")
        rows = self._read(X, y, sample_weight)
        pairs = self._pairs(X, rows, groups)
        scores, paths, passes = self._cross_validate(rows, pairs, 1 / Cs, l1_ratios, X, y)
        # Of equal scores the first wins, as in scikit-learn. Without a refit, each fold has its own best.
        by_fold = scores.sum(axis=0, keepdims=True) if refit else scores
        ranked = np.nan_to_num(by_fold, nan=-np.inf).reshape(len(by_fold), -1)
        best_ratio, best_C = np.unravel_index(ranked.argmax(axis=1), scores.shape[1:])
        C, l1_ratio = float(Cs[best_C].mean()), float(l1_ratios[best_ratio].mean())
        self._fit(rows, 1 / C, l1_ratio)
        if not refit:
            mean = paths[np.arange(len(paths)), best_ratio, best_C].mean(axis=0)
            self.coef_ = mean[:, :-1] if self.fit_intercept else mean
            self.intercept_ = mean[:, -1] * self.fit_intercept
        self.Cs_, self.alphas_, self.alpha_, self.l1_ratios_ = Cs, 1 / Cs, 1 / C, l1_ratios
        self.C_: Any = C
        self.l1_ratio_: Any = l1_ratio
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = passes
        if self.use_legacy_attributes:
            self._by_class()
        return self

    def _grid(self) -> Array:
        given, name = (self.Cs, "Cs") if self.alphas is None else (self.alphas, "alphas")
        if self.alphas is not None and not (isinstance(self.Cs, Integral | str) and self.Cs in (10, *_UNSET)):
            raise InputError("Cs and alphas both set the penalties. Give just one of them.")
        if isinstance(given, Integral):
            return np.logspace(-4, 4, as_count(given, name))
        values = as_numbers(given, name).astype(float)
        if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values > 0)).all():
            raise InputError(f"{name} must be a count, or a list of finite numbers above 0.")
        return values if self.alphas is None else 1 / values

    def _has_l1_ratios(self) -> bool:
        return self.l1_ratios is not None and not (
            isinstance(self.l1_ratios, str) and self.l1_ratios in _UNSET
        )

    def _l1_ratios(self) -> Array:
        penalty = choice(self.penalty, "penalty", ("auto", "l2", "l1", "elasticnet", "deprecated"))
        if penalty in ("l1", "l2") or (penalty != "elasticnet" and not self._has_l1_ratios()):
            return np.array([float(penalty == "l1")])
        values = as_numbers(self.l1_ratios if self._has_l1_ratios() else [], "l1_ratios").astype(float)
        if values.ndim != 1 or not len(values):
            raise InputError("l1_ratios must be a list of numbers from 0 to 1.")
        return values

    def _pairs(self, X: Any, rows: Rows, groups: Any) -> list[tuple[Array, Array]]:
        codes = rows.labels.codes
        if groups is not None and (self.cv is None or isinstance(self.cv, Integral)):
            splitter = StratifiedGroupKFold(self.cv or 5)
        else:
            splitter = check_cv(self.cv, codes, classifier=True)
        return list(splitter.split(X if hasattr(X, "shape") else rows.X, codes, groups))

    def _cross_validate(
        self, rows: Rows, pairs: list[Any], alphas: Array, l1_ratios: Array, X: Any, y: Any
    ) -> tuple[Array, Array, Array]:
        """The scores, coefficients and passes, each by fold, l1_ratio and alpha."""
        scoring = "accuracy" if self.scoring in (None, *_UNSET) else self.scoring
        in_place = _IN_PLACE.get(scoring) if isinstance(scoring, str) else None
        shape = (len(pairs), len(l1_ratios), len(alphas))
        scores, passes, terms = np.empty(shape), np.empty(shape, np.int32), {}
        with open_fitter(rows.X, rows.labels, rows.options, penalised=True) as whole, ExitStack() as cleanup:
            folds = make_folds(whole.training, pairs, None, 0, rows.options, cleanup)
            for fold, ratio in np.ndindex(shape[:2]):
                kept, held_out = folds[fold]
                fitter = Fitter(kept, Passes(), l1_ratio=float(l1_ratios[ratio]), covariance=None)
                path = {index: fitter.model(alphas[index], end) for index, end in follow_path(fitter, alphas)}
                models = [path[index] for index in range(len(alphas))]
                if in_place:  # scikit-learn's scores leave out the class weights
                    unweighted = replace(held_out, class_weights=None)
                    scores[fold, ratio] = in_place(unweighted, [model.centred_coef for model in models])
                else:
                    score = self._scorer(scoring, X, y, rows, pairs[fold][1])
                    scores[fold, ratio] = [score(model) for model in models]
                passes[fold, ratio] = [model.n_passes for model in models]
                terms[fold, ratio] = [self._terms(model) for model in models]
        paths = np.array(list(terms.values()))
        return scores, paths.reshape(*shape, *paths.shape[2:]), passes

    def _terms(self, model: Model) -> Array:
        slopes, intercepts = centred_terms(model)
        return np.column_stack([slopes, intercepts]) if self.fit_intercept else slopes

    def _scorer(self, scoring: Any, X: Any, y: Any, rows: Rows, test: Array) -> Callable[[Model], float]:
        scorer, weights = get_scorer(scoring), rows.options["sample_weight"]
        if weights is not None:
            scorer = partial(scorer, sample_weight=weights[test])
        X_test = _safe_indexing(X if hasattr(X, "columns") else rows.X, test)
        y_test = _safe_indexing(y, test)

        def score(model: Model) -> float:
            self._adopt(model, rows)
            return float(scorer(self, X_test, y_test))

        return score

    def _by_class(self) -> None:
        """scikit-learn's older layout: an entry a class, with l1_ratio after C if there is a list."""

        def arranged(values: Array) -> Array:
            return values.swapaxes(1, 2) if self._has_l1_ratios() else values[:, 0]

        classes = self.classes_[-self.coefs_paths_.shape[3] :]
        self.C_, self.l1_ratio_ = np.full(len(classes), self.C_), np.full(len(classes), self.l1_ratio_)
        self.scores_ = dict.fromkeys(classes, arranged(self.scores_))
        self.coefs_paths_ = {
            label: arranged(self.coefs_paths_[:, :, :, k]) for k, label in enumerate(classes)
        }
        self.n_iter_ = arranged(self.n_iter_)[None]
