"""Average marginal effects, with errors by the delta method.

An effect is held with its Jacobian: for each class's probability, the derivative by every coefficient.
"""

from functools import partial
from itertools import combinations_with_replacement, permutations
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array, as_vector, check_aligned, check_lengths, check_weights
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

Effect = tuple[Array, Array]


def marginal_effects(model: Record, X: Any, sample_weight: Any, offset: Any, level: float) -> Table:
    objective, encoding, coef = (
        _mean_over(model, X, sample_weight, offset),
        model.encoding,
        model.centred_coef,
    )
    slopes = _mean_probability(objective, coef)[1][:, :, 0]
    bends = objective.source.total(partial(_third_derivatives, coef)) * objective.scale
    effects: list[Effect] = []
    for name, place in encoding.places.items():
        if name in encoding.levels:
            levels = encoding.categories[name]
            baseline, base_jacobian = _at_level(objective, coef, levels, levels[0])
            at_levels = (_at_level(objective, coef, levels, number) for number in place)
            effects += [(mean - baseline, jacobian - base_jacobian) for mean, jacobian in at_levels]
        else:
            jacobian = np.einsum("klmj,l->kmj", bends, coef[:, place[0]])
            jacobian[:, :, place[0]] += slopes
            effects.append((np.einsum("kl,l->k", slopes, coef[:, place[0]]), jacobian))
    effect = np.array([mean for mean, _ in effects]).T.ravel()
    se = _delta_errors(model, effects) if effects else effect
    names = row_names(model, model.terms[encoding.intercept :], list(range(len(coef))))
    return Table(names | {"effect": effect} | wald_columns(effect, se, level))


def _mean_over(model: Record, X: Any, sample_weight: Any, offset: Any) -> Objective:
    """The mean loss of the rows if all were of the first class: its derivatives are those of the probabilities."""
    features, design, offset = read_rows(model, X, offset, "error")
    check_complete(features, offset=offset)
    if isinstance(sample_weight, str) and (frame := as_frame(X)) is not None:
        sample_weight = frame[sample_weight]
    check_aligned(X=X, sample_weight=sample_weight)
    weight = None if sample_weight is None else as_vector(sample_weight, "sample_weight")
    rows = check_lengths(X=range(features.rows), sample_weight=weight)
    if not (total := rows if weight is None else check_weights(weight).total):
        raise InputError("Marginal effects are a mean over rows, and X has none with weight.")
    block = Block(design, np.zeros(rows, np.uint8), weight, offset)
    return Objective(Source.of(block, len(model.centred_coef)), scale=1 / total, with_moments=False)


def _mean_probability(objective: Objective, coef: Array) -> Effect:
    """Up to a constant."""
    intercepts = np.eye(len(coef))[:, :, None] * np.eye(1, coef.shape[1])
    jacobian = [
        objective.hessian_times(coef.ravel(), unit.ravel()).reshape(coef.shape) for unit in intercepts
    ]
    return objective.at(coef.ravel()).gradient.reshape(coef.shape)[:, 0], np.array(jacobian)


def _at_level(objective: Objective, coef: Array, levels: range, number: int) -> Effect:
    """The mean probability if every row had one level: its coefficient then acts as an intercept."""
    moved = coef.copy()
    moved[:, levels] = 0
    moved[:, 0] += coef[:, number]
    mean, jacobian = _mean_probability(objective, moved)
    jacobian[:, :, levels] = 0
    jacobian[:, :, number] = jacobian[:, :, 0]
    return mean, jacobian


def _third_derivatives(coef: Array, block: Block) -> Array:
    """Σ w · x · ∂²p_k / ∂z_l ∂z_m, which is symmetric in the three classes."""
    p = block.design.scores(coef, block.offset, probability=True).T
    out = np.empty((len(coef),) * 3 + coef.shape[1:])
    for a, b, c in combinations_with_replacement(range(len(coef)), 3):
        bend = p[a] * (((a == c) - p[c]) * ((a == b) - p[b]) - p[b] * ((b == c) - p[c]))
        total = block_transposed(block, bend if block.weight is None else bend * block.weight)
        for index in permutations((a, b, c)):
            out[index] = total
    return out


def _delta_errors(model: Record, effects: list[Effect]) -> Array:
    if model.covariance is None:
        return np.full(len(effects) * len(model.centred_coef), np.nan)
    jacobian = np.array([jacobian for _, jacobian in effects]).swapaxes(0, 1)[:, :, model.estimated_scores]
    jacobian = (jacobian + jacobian[..., :1] * model.encoding.full_centre)[..., model.encoding.term_places]
    jacobian = jacobian.reshape(-1, len(model.covariance))
    se = np.sqrt(np.einsum("ij,ij->i", times_transposed(jacobian, np.nan_to_num(model.covariance)), jacobian))
    aliased = np.isin(model.terms[model.encoding.intercept :], model.aliased)
    return np.where(np.tile(aliased, len(model.centred_coef)), np.nan, se)
