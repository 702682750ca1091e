"""Average marginal effects, with errors by the delta method.

A Jacobian here holds, for each class's probability, its derivative by every coefficient of every score.
"""

from functools import partial
from itertools import combinations_with_replacement, permutations
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array, as_vector
from fastlogit.data.checks import check_aligned, check_lengths, check_weights
from fastlogit.data.features import as_frame
from fastlogit.data.missing import check_complete
from fastlogit.data.source import Block, Source
from fastlogit.errors import InputError
from fastlogit.model.inference import row_names, wald_columns
from fastlogit.model.record import Record
from fastlogit.model.scoring import read_rows
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.objective import Objective, block_transposed
from fastlogit.table import Table


def marginal_effects(model: Record, X: Any, sample_weight: Any, offset: Any, level: float) -> Table:
    objective = _mean_over(model, X, sample_weight, offset)
    encoding, coef = model.encoding, model.centred_coef
    places = encoding.term_places[int(encoding.intercept) :]
    slopes = _jacobian(objective, coef)[:, :, 0]
    effects = np.einsum("kl,lj->kj", slopes, coef)
    for levels in encoding.categories.values():
        means = np.array([_mean_probability(objective, _at_level(coef, levels, number)) for number in levels])
        effects[:, levels] = (means - means[0]).T
    effect = effects[:, places].ravel()
    se = np.full(len(effect), np.nan)
    if model.covariance is not None and len(effect):
        se = _delta_errors(model, model.covariance, _effect_jacobians(model, objective, slopes)[:, places])
    names = row_names(model, model.terms[encoding.intercept :], list(range(len(coef))))
    return Table(names | {"effect": effect} | wald_columns(effect, se, level))


def _mean_over(model: Record, X: Any, sample_weight: Any, offset: Any) -> Objective:
    """The mean loss if all rows were of the first class: its gradient holds the mean probabilities."""
    features, offset = read_rows(model, X, offset)
    check_complete(features, offset=offset)
    if isinstance(sample_weight, str) and (frame := as_frame(X)) is not None:
        sample_weight = frame[sample_weight]
    check_aligned(X=X, sample_weight=sample_weight)
    weight = None if sample_weight is None else as_vector(sample_weight, "sample_weight")
    rows = check_lengths(X=range(features.rows), sample_weight=weight)
    if not (total := rows if weight is None else check_weights(weight).total):
        raise InputError("Marginal effects are a mean over rows, and X has none with weight.")
    shares = np.full(rows, 1 / rows) if weight is None else np.divide(weight, total, dtype=float)
    block = Block(
        model.encoding.design(features, refuse_unseen=True), np.zeros(rows, np.uint8), shares, offset
    )
    return Objective(Source.of(block, len(model.centred_coef)), with_moments=False)


def _mean_probability(objective: Objective, coef: Array) -> Array:
    """Up to a constant."""
    return objective.at(coef.ravel()).gradient.reshape(coef.shape)[:, 0]


def _jacobian(objective: Objective, coef: Array) -> Array:
    """Of the mean probability."""
    intercepts = np.eye(len(coef))[:, :, None] * np.eye(1, coef.shape[1])
    products = [objective.hessian_times(coef.ravel(), unit.ravel()) for unit in intercepts]
    return np.reshape(products, intercepts.shape)


def _at_level(coef: Array, levels: range, number: int) -> Array:
    """The coefficients that give every row one level: its coefficient acts as an intercept."""
    moved = coef.copy()
    moved[:, levels] = 0
    moved[:, 0] += coef[:, number]
    return moved


def _effect_jacobians(model: Record, objective: Objective, slopes: Array) -> Array:
    """By class and coefficient number of the effect, then by those of the coefficient."""
    coef = model.centred_coef
    bends = objective.source.total(partial(_third_derivatives, coef))
    jacobians = np.einsum("klmj,li->kimj", bends, coef)
    numbers = np.arange(coef.shape[1])
    jacobians[:, numbers, :, numbers] += slopes
    for levels in model.encoding.categories.values():
        for number in levels:
            jacobian = _jacobian(objective, _at_level(coef, levels, number))
            jacobian[:, :, levels] = 0
            jacobian[:, :, number] = jacobian[:, :, 0]
            jacobians[:, number] = jacobian
        jacobians[:, levels] -= jacobians[:, levels[:1]]
    return jacobians


def _third_derivatives(coef: Array, block: Block) -> Array:
    """Σ w · x · ∂²p_k / ∂z_l ∂z_m, which is symmetric in the three classes."""
    p = block.design.scores(coef, block.offset, probability=True).T
    out = np.empty((len(coef),) * 3 + coef.shape[1:])
    for a, b, c in combinations_with_replacement(range(len(coef)), 3):
        bend = p[a] * (((a == c) - p[c]) * ((a == b) - p[b]) - p[b] * ((b == c) - p[c]))
        total = block_transposed(block, bend * block.weight)
        for index in permutations((a, b, c)):
            out[index] = total
    return out


def _delta_errors(model: Record, covariance: Array, jacobian: Array) -> Array:
    jacobian = jacobian[:, :, model.estimated_scores]
    jacobian = (jacobian + jacobian[..., :1] * model.encoding.full_centre)[..., model.encoding.term_places]
    jacobian = jacobian.reshape(-1, len(covariance))
    variance = np.einsum("ij,ij->i", times_transposed(jacobian, np.nan_to_num(covariance)), jacobian)
    aliased = np.isin(model.terms[model.encoding.intercept :], model.aliased)
    return np.where(np.tile(aliased, len(model.centred_coef)), np.nan, np.sqrt(np.abs(variance)))
