"""Average marginal effects, with errors by the delta method.

A Jacobian here holds, for each class's effect, its derivative by every coefficient of every score.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import intercept_design
from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.families import family_for
from fastlogit.inference import distributions
from fastlogit.inference.tables import remarks, row_names, wald_columns
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.missing import check_complete
from fastlogit.kernels.matrix.passes import SIGMOID
from fastlogit.model.record import Record
from fastlogit.model.scoring import read_rows
from fastlogit.solver.cholesky import times_transposed
from fastlogit.table import Table

_JACOBIAN_ROWS = 256  # multiplied by the covariance together


def marginal_effects(model: Record, X: Any, sample_weight: Any, offset: Any, level: float) -> Table:
    rows = _rows(model, X, sample_weight, offset)
    spec, coef, shown = model.spec, model.centred_coef, model.spec.slopes
    slopes = rows.total(partial(_slopes, coef))
    effects = np.einsum("kl,lj->kj", slopes, coef)
    for levels in spec.coded.values():
        means = rows.total(partial(_level_means, coef, levels))
        effects[:, levels] = (means - means[0]).T
    effect = effects[:, spec.fitted[shown]]
    se = np.full(effect.shape, np.nan)
    if model.covariance is not None and effect.size:
        se = _delta_errors(model, model.covariance, _jacobians(model, rows, slopes))
    unknown = np.isnan(distributions.errors(model)[:, shown]).all(axis=0)
    se[:, unknown] = np.nan
    df = np.tile(distributions.term_df(model)[shown], len(coef))
    notes = np.where(unknown | np.isnan(df[: effect.shape[1]]), distributions.notes(model)[0, shown], "")
    names = row_names(model, model.terms[shown], list(range(len(coef))))
    wald = wald_columns(effect.ravel(), se.ravel(), level, df)
    return Table(names | {"effect": effect.ravel()} | wald | remarks(df, np.tile(notes, len(coef))))


def _rows(model: Record, X: Any, sample_weight: Any, offset: Any) -> Source:
    """With weights that sum to 1."""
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
    block = Block(model.spec.design(features, refuse_unseen=True), np.zeros(rows, np.uint8), shares, offset)
    return Source.of(block)


def _probabilities(coef: Array, block: Block) -> Array:
    """A row for each score."""
    return np.ascontiguousarray(family_for(len(coef)).probabilities(coef, block).T)


def _slopes(coef: Array, block: Block) -> Array:
    """Of each class's mean probability, by each score."""
    p = _probabilities(coef, block)
    weighted = p * block.weight
    return np.diag(weighted.sum(axis=1)) - times_transposed(weighted, p)


def _level_means(coef: Array, levels: range, block: Block) -> Array:
    """The mean probabilities if every row had one level, whose coefficient then acts as an intercept."""
    others = coef.copy()
    others[:, levels] = 0
    scores, constant = block.design.times(others, block.offset), intercept_design(len(block.y))
    means, by_class = np.empty((len(levels), len(coef))), np.ascontiguousarray(scores.T)
    for row, number in enumerate(levels):
        if len(coef) == 1:
            p = constant.times(coef[:, number, None], by_class[0], SIGMOID).T
        else:  # the kernel takes only one offset for all classes
            moved = by_class + coef[:, number, None]
            p = np.exp(moved - moved.max(axis=0))
            p /= p.sum(axis=0)
        means[row] = np.einsum("ki,i->k", p, np.asarray(block.weight))
    return means


def _pair_sums(block: Block, left: Array, p: Array) -> tuple[Array, Array]:
    """Σ w · left_k · p_m · x, by k and m; and Σ w · left_k · x, placed where k = m."""
    right = np.vstack([p, np.ones(p.shape[1])])
    sums = np.array([block.design.transposed_times((row * right).T) for row in left * block.weight])
    return sums[:, :-1], np.eye(len(p))[:, :, None] * sums[:, -1:]


def _probability_jacobian(coef: Array, block: Block) -> Array:
    p = _probabilities(coef, block)
    pairs, own = _pair_sums(block, p, p)
    return own - pairs


def _slope_jacobian(coef: Array, direction: Array, block: Block) -> Array:
    """Of the mean probability's slope when the scores move in a fixed direction."""
    p = _probabilities(coef, block)
    pairs, own = _pair_sums(block, p * (direction[:, None] - np.einsum("k,ki->i", direction, p)), p)
    return own - pairs - pairs.transpose(1, 0, 2)


def _jacobians(model: Record, rows: Source, slopes: Array) -> Iterator[Array]:
    """One term's at a time."""
    spec, coef = model.spec, model.centred_coef

    def total(function: Callable[..., Array], *arguments: Array) -> Array:
        return rows.total(partial(function, *arguments), result_size=len(coef) * coef.size)

    def at_level(levels: range, number: int) -> Array:
        moved = coef.copy()
        moved[:, levels] = 0
        moved[:, 0] += coef[:, number]
        jacobian = total(_probability_jacobian, moved)
        jacobian[:, :, levels] = 0
        jacobian[:, :, number] = jacobian[:, :, 0]
        return jacobian

    # The Jacobian is linear in the direction, so many columns can share one for each score.
    shared = None
    if spec.n_numeric > len(coef):
        shared = np.array([total(_slope_jacobian, coef, unit) for unit in np.eye(len(coef))])
    for name, place in spec.fitted_of.items():
        if levels := spec.coded.get(name):
            baseline = at_level(levels, levels[0])
            yield from (at_level(levels, number) - baseline for number in place)
        else:
            direction = coef[:, place[0]]
            if shared is None:
                jacobian = total(_slope_jacobian, coef, direction)
            else:
                jacobian = np.einsum("l,lkmj->kmj", direction, shared)
            jacobian[:, :, place[0]] += slopes
            yield jacobian


def _delta_errors(model: Record, covariance: Array, jacobians: Iterator[Array]) -> Array:
    """By class, then term."""
    spec, classes, variances = model.spec, len(model.centred_coef), []
    covariance = np.nan_to_num(covariance)
    while some := list(islice(jacobians, max(1, _JACOBIAN_ROWS // classes))):
        jacobian = np.concatenate(some)[:, model.estimated_scores]
        jacobian = (jacobian + jacobian[..., :1] * spec.centres)[..., spec.fitted]
        jacobian = jacobian.reshape(-1, len(covariance))
        variances.append(np.einsum("ij,ij->i", times_transposed(jacobian, covariance), jacobian))
    return np.sqrt(np.abs(np.concatenate(variances))).reshape(-1, classes).T
