"""Choosing alpha on held-out rows."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fastlogit.errors import ConvergenceError, InputError
from fastlogit.fitting.fitter import Fitter, open_fitter, split_options
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.options import choice
from fastlogit.model.fitted import Model
from fastlogit.progress import progress_bar
from fastlogit.selection.folds import Fold, make_folds
from fastlogit.selection.held_out import aurocs, log_losses
from fastlogit.selection.path import choose_alphas, follow_path
from fastlogit.selection.splitting import as_seed
from fastlogit.solver.objective import Passes
from fastlogit.table import Table
from fastlogit.training.training import Training

_SCORED_TOGETHER, _FITS_SCORED_TOGETHER = 1 << 20, 10  # coefficients, and fits, at most
_GROWTH = 2.0 ** np.arange(1, 6)  # the alphas that are added beyond an end, as multiples of it
_MOST_GROWTHS = 6
_LEAST_GAIN = 1e-7  # in the metric, for which the grid still grows


@dataclass(frozen=True, eq=False)
class Selection:
    model: Model
    alpha: float
    table: Table  # alpha, the held-out metric, and its standard error over the folds

    def __repr__(self) -> str:
        return f"Best alpha: {self.alpha:.6g}\n\n{self.table}"


def select(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    l1_ratio: float = 0.0,
    standardize: bool | None = None,
    cv: Any = 5,
    groups: Any = None,
    validation: Any = None,
    metric: str = "log_loss",
    n_alphas: int = 20,
    seed: int | None = 0,
    progress: bool = False,
    **options: Any,
) -> Selection:
    """Choose alpha by "log_loss" or "auroc" on rows that the fit has not seen. `options` are those of `fit`.

    By default this is stratified cross-validation in `cv` folds, and the model is then fitted on all
    the rows; with `cluster`, each cluster stays in one fold. `validation` holds out one set instead, which
    the model is not fitted on: a share of the rows, their numbers, the result of `split`, or other data as
    `(X, y)` or `(X, y, sample_weight)`.

    `cv` may also be a scikit-learn splitter, or (train, test) pairs of row numbers. `groups` go to the
    splitter, or stay whole in a number of folds; if it names a column, that is no feature.

    Without `alphas`, `standardize` is true by default, and the grid grows while its best value is at an end.
    """
    score = {"log_loss": log_losses, "auroc": aurocs}[choice(metric, "metric", ("log_loss", "auroc"))]
    data, options = split_options(options, takes_ordinal=True)
    options |= {"l1_ratio": l1_ratio, "standardize": alphas is None if standardize is None else standardize}
    sign, seed = -1 if metric == "auroc" else 1, as_seed(seed)
    if isinstance(groups, str):
        groups, data = _named_groups(X, groups, data)
    with open_fitter(X, y, data, penalised=True, **options) as fitter, ExitStack() as cleanup:
        folds = make_folds(fitter.training, cv, validation, seed, data, cleanup, X, groups)
        if validation is not None:
            fitter = Fitter(folds[0][0], Passes(), **options)
        score_at = partial(_fold_scores, folds, score, options | {"covariance": None}, progress)
        growths, alphas = _MOST_GROWTHS * (alphas is None), choose_alphas(fitter, alphas, n_alphas)
        scores = score_at(alphas)
        for _ in range(growths):
            if not len(more := _beyond_the_best_end(alphas, sign * scores.mean(axis=0))):
                break
            try:
                scores, alphas = np.hstack([scores, score_at(more)]), np.append(alphas, more)
            except ConvergenceError:  # on separated rows, a penalty can be too weak to settle the fit
                break
            order = np.argsort(-alphas)
            scores, alphas = scores[:, order], alphas[order]
        mean, se = scores.mean(axis=0), np.full(len(alphas), np.nan)
        if len(folds) > 1:
            se = scores.std(axis=0, ddof=1) / np.sqrt(len(folds))
        # Of equally good penalties, the strongest gives the simplest model.
        alpha = float(alphas[sign * mean == (sign * mean).min()].max())
        model = fitter.model(alpha, fitter.solve(alpha))
    return Selection(model, alpha, Table({"alpha": alphas, metric: mean, "se": se}))


def _named_groups(X: Any, name: str, data: Any) -> tuple[Any, Any]:
    """The column, and the options that leave it out of the model."""
    if (frame := as_frame(X)) is None or name not in frame.names:
        raise InputError(f"groups={name!r} must name a column of a frame in memory. For files, use cluster=.")
    if data.get("features") is not None:
        return frame[name], data
    excluded = [] if data.get("exclude") is None else data["exclude"]
    return frame[name], data | {"exclude": [name, *([excluded] if isinstance(excluded, str) else excluded)]}


def _fold_scores(
    folds: list[Fold],
    score: Callable[[Training, list[Array]], Array],
    options: dict[str, Any],
    progress: bool,
    alphas: Array,
) -> Array:
    """A row for each fold, and a column for each alpha."""
    scores = np.empty((len(folds), len(alphas)))
    with progress_bar(progress, "Selecting", "fits", scores.size) as advance:
        for fold, (kept, held_out) in enumerate(folds):
            fitter = Fitter(kept, Passes(), **options)
            fitter.only_scored = True
            path = follow_path(fitter, alphas)
            coefficients = kept.spec.size * len(kept.classes)
            together = min(_FITS_SCORED_TOGETHER, max(1, _SCORED_TOGETHER // coefficients))
            while fitted := {index: solution.coef for index, solution in islice(path, together)}:
                scores[fold, list(fitted)] = score(held_out, list(fitted.values()))
                advance(len(fitted))
    return scores


def _beyond_the_best_end(alphas: Array, losses: Array) -> Array:
    """More alphas, if the loss still falls at an end of these falling ones."""
    if len(alphas) > 1 and losses[0] < losses[1:].min() - _LEAST_GAIN:
        return alphas[0] * _GROWTH
    if len(alphas) > 1 and losses[-1] < losses[:-1].min() - _LEAST_GAIN:
        return alphas[-1] / _GROWTH
    return alphas[:0]
