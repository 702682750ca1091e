"""The delta method for mean probabilities.

A Jacobian here holds, for each class's quantity, its derivative by every coefficient of every score.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design
from fastlogit.families import family_for
from fastlogit.inputs.arrays import Array
from fastlogit.kernels import elementwise
from fastlogit.kernels.runtime.columns import describe
from fastlogit.model.record import Record
from fastlogit.terms.ordered import OrderedSpec

_JACOBIAN_ROWS = 256  # multiplied by the covariance together


def sigmoid(log_odds: Array) -> Array:
    values, p = log_odds.ravel(), np.empty(log_odds.size)
    elementwise.sigmoid(describe(values), p)
    return p.reshape(log_odds.shape)


def probabilities(coef: Array, block: Block) -> Array:
    """A row for each score."""
    return np.ascontiguousarray(family_for(len(coef)).probabilities(coef, block).T)


def _pair_sums(design: Design, left: Array, p: Array) -> tuple[Array, Array]:
    """Σ left_k · p_m · x, by k and m; and Σ left_k · x, placed where k = m."""
    right = np.vstack([p, np.ones(p.shape[1])])
    sums = np.array([design.transposed_times((row * right).T) for row in left])
    return sums[:, :-1], np.eye(len(p))[:, :, None] * sums[:, -1:]


def probability_jacobian(design: Design, p: Array, weight: Array | None) -> Array:
    """Of Σ weight · p."""
    if len(p) == 1:
        return design.transposed_times((p * (1 - p) * weight).T)[None]
    pairs, own = _pair_sums(design, p * weight, p)
    return own - pairs


def slope_jacobian(design: Design, p: Array, weight: Array | None, direction: Array) -> Array:
    """Of the slope of Σ weight · p, when the scores move in a fixed direction, which may vary by row."""
    if len(p) == 1:
        return design.transposed_times((p * (1 - p) * (1 - 2 * p) * direction * weight).T)[None]
    pairs, own = _pair_sums(design, p * (direction - (direction * p).sum(axis=0)) * weight, p)
    return own - pairs - pairs.transpose(1, 0, 2)


def on_scale(scale: str, sums: Array) -> tuple[Array, Array]:
    """From `mean_sums`: the mean probability, or for ratios its logarithm or log-odds, and the Jacobian."""
    mean, jacobian = sums[..., 0], sums[..., 1:]
    if scale == "ratio":
        return np.log(mean), jacobian / mean[..., None]
    if scale == "odds_ratio":
        return np.log(mean / (1 - mean)), jacobian / (mean * (1 - mean))[..., None]
    return mean, jacobian


def on_user_scale(model: Record, jacobians: Array) -> Array:
    """Rows of derivatives by the covariance's entries, from those by the centred design's coefficients."""
    if isinstance(spec := model.spec, OrderedSpec):
        return spec.by_user_scale(jacobians.reshape(-1, spec.size))
    jacobians = jacobians.reshape(-1, *model.centred_coef.shape)[:, model.estimated_scores]
    jacobians = (jacobians + jacobians[..., :1] * spec.centres)[..., spec.fitted]
    return jacobians.reshape(len(jacobians), -1)


def errors(model: Record, jacobians: Iterable[Array]) -> Array:
    """The standard error of each class's quantity, for each Jacobian."""
    if model.errors is None:
        return np.full((sum(1 for _ in jacobians), model.n_probabilities), np.nan)
    variances = [model.errors.quadratic(on_user_scale(model, some)) for some in _batches(jacobians)]
    return np.sqrt(np.abs(np.concatenate([[], *variances]))).reshape(-1, model.n_probabilities)


def _batches(jacobians: Iterable[Array]) -> Iterator[Array]:
    batch: list[Array] = []
    for jacobian in jacobians:
        batch.append(jacobian)
        if len(batch) * len(jacobian) >= _JACOBIAN_ROWS:
            yield np.array(batch)
            batch = []
    if batch:
        yield np.array(batch)
