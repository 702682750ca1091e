"""Residuals, leverage and Cook's distance for each row, as R defines them for `glm`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError, warn
from fastlogit.inference import delta
from fastlogit.inference.row_variances import RowVariances
from fastlogit.inference.scenarios import Rows, in_memory, read_rows
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_aligned, check_finite, check_lengths
from fastlogit.inputs.labels import class_codes
from fastlogit.inputs.levels import Coded, factorize
from fastlogit.model.covariance import Covariance, DenseCovariance
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.solver.problem import MAX_HESSIAN_SIZE
from fastlogit.table import Table
from fastlogit.training.batch import read_target

_COLUMNS = ("pearson", "deviance", "leverage", "cook")
_LARGEST_SCORE = 1400  # whose odds have a finite root


def diagnostics(model: Record, X: Any, y: Any, sample_weight: Any, offset: Any) -> Table:
    if model.ordinal:
        raise InputError("An ordinal model has no diagnostics by row. Check it with proportional_odds_test.")
    X, sample_weight, offset, y = in_memory(model, X, sample_weight, offset, target=y)
    if sample_weight is None and model.weight_kind is not None:
        raise InputError("This model was fitted with weights, so pass the same sample_weight=.")
    check_aligned(X=X, y=y)
    rows = replace(read_rows(model, X, sample_weight, offset), y=_outcome(model, y))
    check_lengths(X=rows, y=rows.y)
    variances = RowVariances(model, _inverse_information(model, rows), rows.features.sparse is not None)
    columns = rows.by_row(partial(_of_block, model, variances), (len(_COLUMNS),), variances.block_rows)
    return Table(dict(zip(_COLUMNS, columns, strict=True)))


def _outcome(model: Record, y: Any) -> Array:
    """As the family reads it."""
    binary = len(model.labels) == 2
    values, summary = read_target(y, labels_only=False)
    if summary is not None and not isinstance(values, Coded) and set(model.labels) == {0, 1}:
        check_finite(values, "y")
        return values if model.pos_label == 1 else 1.0 - values
    labels = sorted(model.labels, key=lambda label: label == model.pos_label) if binary else model.labels
    return class_codes(factorize(y, "y"), labels)


def _inverse_information(model: Record, rows: Rows) -> Covariance | None:
    """Leverage belongs to the fit, and so is the same whichever errors were asked for."""
    obstacles = {"a penalty": model.alpha, "bounds": model.bounded, "class weights": model.class_weighted}
    if model.covariance_kind == "classical" and not any(obstacles.values()):
        return model.errors
    obstacles[f"over {MAX_HESSIAN_SIZE:,} coefficients and no classical errors"] = (
        model.centred_coef.size > MAX_HESSIAN_SIZE
    )
    if found := [obstacle for obstacle, present in obstacles.items() if present]:
        warn(f"Leverage and Cook's distance are NaN, since the fit has {' and '.join(found)}.")
        return None
    spec, coef, scores = model.spec, model.centred_coef, model.estimated_scores
    sums = rows.total(partial(_loss_and_information, model), len(coef), coef.size**2)
    if not math.isclose(sums[0], -model.log_likelihood, rel_tol=1e-6):
        raise InputError(
            "Without classical errors, leverage needs all the rows that the model was fitted on. "
            "Pass the same X and y, and the same sample_weight= and offset=."
        )
    free = spec.fitted[~np.isin(model.terms, model.aliased)]
    entries = np.arange(coef.size).reshape(coef.shape)[scores][:, free].ravel()
    root = Cholesky(sums[1:].reshape(coef.size, -1), entries, drop=True).inverse_root(coef.size)
    root = spec.on_user_scale(root.T.reshape(-1, *coef.shape)[:, scores]).reshape(len(entries), -1).T
    return DenseCovariance(times_transposed(root, root))


def _loss_and_information(model: Record, block: Block) -> Array:
    family, coef = model.family, model.centred_coef
    loss, _ = family.loss_and_residuals(block.design.times(coef, block.offset), block)
    p = delta.probabilities(coef, block)
    if len(p) == 1:
        weights = p * (1 - p)
    else:
        first, second = np.triu_indices(len(p), 1)
        weights = p[first] * p[second]
    return np.append(loss, family.hessian(block.design.gram(weights.T * block.weight_column())))


def _of_block(model: Record, variances: RowVariances, block: Block) -> list[Array]:
    scores = block.design.times(model.centred_coef, block.offset).T
    covariance = variances.of(block.design)
    measure = _of_two_classes if len(scores) == 1 else _of_more_classes
    *columns, cook = measure(scores, covariance, block.y, block.weight_column()[:, 0].astype(float))
    return [*columns, cook / model.n_parameters]


def _of_two_classes(scores: Array, covariance: Array, y: Array, weight: Array) -> list[Array]:
    score, share = scores[0], y.astype(float)
    root_odds = np.exp(score.clip(-_LARGEST_SCORE, _LARGEST_SCORE) / 2)
    pearson = np.sqrt(weight) * (share / root_odds - (1 - share) * root_odds)
    lesser_odds = np.exp(-np.abs(score))
    loss = np.log1p(lesser_odds) + (np.maximum(score, 0) - share * score)
    if len(mixed := np.flatnonzero((share > 0) & (share < 1))):  # even a perfect fit leaves these a loss
        some = share[mixed]
        loss[mixed] = np.maximum(loss[mixed] + some * np.log(some) + (1 - some) * np.log1p(-some), 0)
    deviance = np.copysign(np.sqrt(2 * weight * loss), pearson)
    leverage = weight * lesser_odds / (1 + lesser_odds) ** 2 * covariance[0, 0]
    return [pearson, deviance, leverage, (pearson / (1 - leverage)) ** 2 * leverage]


def _of_more_classes(scores: Array, covariance: Array, y: Array, weight: Array) -> list[Array]:
    """Lesaffre and Albert's: the residuals have no sign, and leverage is the trace of the row's hat block."""
    own, identity = np.arange(len(scores)) == y[:, None], np.eye(len(scores))
    scores = scores.T - scores.max(axis=0)[:, None]
    log_p = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
    p, loss, covariance = np.exp(log_p), -log_p[own], covariance.transpose(2, 0, 1)
    hat = (weight[:, None] * p)[:, :, None] * (covariance - np.einsum("ik,ikm->im", p, covariance)[:, None])
    # One Newton step without the row. A row that alone fixes a coefficient has no such step.
    usable = np.abs(np.linalg.det(np.nan_to_num(identity - hat))) > 0
    step = np.full(p.shape, np.nan)
    residuals = weight[:, None] * (own - p)
    step[usable] = np.linalg.solve(identity - hat[usable], residuals[usable, :, None])[..., 0]
    cook = np.einsum("ik,ikm,im->i", step, covariance, step)
    return [np.sqrt(weight * np.expm1(loss)), np.sqrt(2 * weight * loss), np.einsum("ikk->i", hat), cook]
