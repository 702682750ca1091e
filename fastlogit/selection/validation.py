"""Choosing alpha on held-out rows. A fold is a set of zero weights, so X is never copied."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array, as_vector
from fastlogit.data.options import as_count, as_number, choice
from fastlogit.data.source import Block, Source
from fastlogit.data.training import Training, prepare
from fastlogit.errors import InputError, listing
from fastlogit.fitting.fitter import Fitter, open_fitter, split_options
from fastlogit.model import Model
from fastlogit.progress import progress_bar
from fastlogit.selection.held_out import aurocs, log_losses
from fastlogit.selection.path import choose_alphas, follow_path
from fastlogit.selection.splitting import Split, as_seed, deal
from fastlogit.solver.objective import NotFinite, Objective, Passes
from fastlogit.table import Table

_SCORED_TOGETHER = 1 << 20  # coefficients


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
    cv: int = 5,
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
    """
    score = {"log_loss": log_losses, "auroc": aurocs}[choice(metric, "metric", ("log_loss", "auroc"))]
    data, options = split_options(options)
    seed = as_seed(seed)
    fold_options: dict[str, Any] = options | {"covariance": None}
    with open_fitter(X, y, data, l1_ratio=l1_ratio, **options) as fitter, ExitStack() as cleanup:
        training = fitter.training
        if validation is None:
            folds = _cross_validation(training, as_count(cv, "cv", 2), seed)
        else:
            folds = [_holdout(training, validation, seed, data, cleanup)]
        if not all(kept.class_totals.all() for kept, _ in folds):
            raise InputError(
                "A class has so few rows that a split leaves none to fit. Merge it with another."
            )
        if isinstance(data.get("class_weight"), str):
            folds = [_balanced(*fold) for fold in folds]
        if validation is not None:
            fitter = Fitter(folds[0][0], Passes(), l1_ratio=l1_ratio, **options)
        alphas = choose_alphas(fitter, alphas, n_alphas)
        scores = np.empty((len(folds), len(alphas)))
        with progress_bar(progress, "Selecting", "fits", scores.size) as advance:
            for fold, (kept, held_out) in enumerate(folds):
                part = Fitter(kept, Passes(), l1_ratio=l1_ratio, **fold_options)
                path, together = (
                    follow_path(part, alphas),
                    max(1, _SCORED_TOGETHER // (kept.encoding.size * len(kept.classes))),
                )
                while fitted := {index: solution.coef for index, solution in islice(path, min(together, 10))}:
                    scores[fold, list(fitted)] = score(held_out, list(fitted.values()))
                    advance(len(fitted))
        mean = scores.mean(axis=0)
        se = (
            scores.std(axis=0, ddof=1) / np.sqrt(len(folds))
            if len(folds) > 1
            else np.full(len(alphas), np.nan)
        )
        # Of equally good penalties, the strongest gives the simplest model.
        alpha = float(alphas[mean == (mean.max() if metric == "auroc" else mean.min())].max())
        model = fitter.model(alpha, fitter.solve(alpha))
    return Selection(model, alpha, Table({"alpha": alphas, metric: mean, "se": se}))


def _cross_validation(training: Training, count: int, seed: int) -> list[tuple[Training, Training]]:
    clusters = training.clusters
    if count > (training.survey.used_rows if clusters is None else len(clusters)):
        raise InputError(
            f"cv={count} is more folds than there are {'clusters' if clusters else 'rows'}. Lower it."
        )
    shares = [1 / count] * count
    if clusters is None:
        dealt = training.before_class_weights.viewed(partial(_deal_rows, shares, seed))
    else:
        folds = deal(np.zeros(len(clusters), np.uint8), shares, seed)
        dealt = training.before_class_weights.viewed(partial(_deal_clusters, folds))
    return [
        (_subset(training, dealt, fold, False), _subset(training, dealt, fold, True)) for fold in range(count)
    ]


def _holdout(
    training: Training, validation: Any, seed: int, data: Any, cleanup: ExitStack
) -> tuple[Training, Training]:
    source = training.before_class_weights
    if isinstance(validation, tuple) and not isinstance(validation, Split):
        return training, _other_data(training, validation, data, cleanup)
    if training.clusters is not None:
        raise InputError("With cluster=, use cross-validation, or pass other clusters as validation=(X, y).")
    if isinstance(validation, Real):
        share = as_number(validation, "validation", 0, 1)
        dealt = source.viewed(partial(_deal_rows, [1 - share, share], seed))
    elif not source.in_memory or training.survey.dropped:
        raise InputError(
            "validation= as row numbers needs X in memory and no dropped rows. Pass (X, y) instead."
        )
    else:
        is_split = isinstance(validation, Split)
        parts = np.full(source.shape.rows, 2 * is_split, np.uint8)
        chosen: dict[int, Any] = dict(enumerate(validation)) if is_split else {1: validation}
        try:
            for number, rows in chosen.items():
                parts[as_vector(rows, "validation") if len(rows) else []] = number
        except (IndexError, TypeError) as error:
            raise InputError(
                f"validation must be a share, row numbers, a split or (X, y): {error}."
            ) from error
        dealt = source.viewed(partial(Block._replace, group=parts))
    return _subset(training, dealt, 0, True), _subset(training, dealt, 1, True)


def _other_data(training: Training, validation: tuple[Any, ...], data: Any, cleanup: ExitStack) -> Training:
    if len(validation) not in (2, 3):
        raise InputError("A tuple as validation= must be (X, y) or (X, y, sample_weight).")
    if training.survey.has_offset and training.offset_column is None:
        raise InputError("The validation data needs an offset too: name a column that both frames have.")
    weight = data.get("sample_weight") if isinstance(data.get("sample_weight"), str) else None
    options = data | {"features": training.encoding.names, "sample_weight": (*validation, weight)[2]}
    options["cluster"] = None
    other = prepare(validation[0], validation[1], options, cleanup, like=training.encoding)
    if set(other.classes) != set(training.classes) or other.survey.width != training.survey.width:
        raise InputError(
            f"The validation data must have the same columns and the classes {listing(training.classes)}."
        )
    try:
        Objective(other.source).moments()
    except NotFinite:
        raise other.not_finite_error() from None
    if other.positive is None and other.classes != training.classes:
        numbers = np.array([training.classes.index(label) for label in other.classes])
        source = other.before_class_weights.edited(partial(_renumber_classes, numbers))
        other = other.with_rows(source, other.sample_totals[numbers.argsort()], other.survey.used_rows)
    return replace(other, class_weights=training.class_weights)


def _renumber_classes(numbers: Array, block: Block) -> Block:
    return block._replace(y=numbers[block.y.astype(np.intp)])


def _balanced(kept: Training, held_out: Training) -> tuple[Training, Training]:
    """Class weights from the kept rows alone."""
    weights = kept.sample_totals.mean() / kept.sample_totals
    return replace(kept, class_weights=weights), replace(held_out, class_weights=weights)


def _deal_rows(shares: list[float], seed: int, block: Block) -> Block:
    classes = np.rint(block.y).astype(np.uint16) + 1
    # Rows without weight are dealt apart, so that they do not unbalance the folds.
    return block._replace(
        group=deal(classes if block.weight is None else classes * (block.weight > 0), shares, seed)
    )


def _deal_clusters(folds: Array, block: Block) -> Block:
    return block._replace(group=folds[block.group] if len(block.y) else folds[:0])


def _subset(training: Training, dealt: Source, part: int, inside: bool) -> Training:
    """The rows that are inside or outside one part."""
    source = dealt.edited(partial(_keep_part, part, inside))
    *totals, rows = source.total(partial(_class_totals, len(training.classes)))
    if not rows:
        raise InputError("A part of the split has no rows. Use more rows or fewer folds.")
    return training.with_rows(source, np.array(totals), int(rows))


def _keep_part(part: int, inside: bool, block: Block) -> Block:
    assert block.group is not None
    return block.reweighted(block.group == part if inside else block.group != part)


def _class_totals(classes: int, block: Block) -> Array:
    assert block.weight is not None
    weight = block.weight.astype(float)
    if classes == 2:
        totals = [np.sum(weight * (1.0 - block.y)), np.sum(weight * block.y)]
    else:
        totals = list(np.bincount(block.y.astype(np.intp), weight, classes))
    return np.array([*totals, np.count_nonzero(weight)])
