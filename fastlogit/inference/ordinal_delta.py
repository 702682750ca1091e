"""The delta method for the probabilities of ordered classes.

Each cutpoint has a binary model, of being above it. A class has what its lower cutpoint has, less what its
upper one has.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, intercept_design
from fastlogit.families import Ordinal
from fastlogit.inference import delta
from fastlogit.inference.scenarios import Rows
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.passes import SIGMOID
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import times_transposed
from fastlogit.terms.ordered import OrderedSpec


def _sigmoid(scores: Array) -> Array:
    p = intercept_design(scores.size).times(np.zeros((1, 1)), scores.ravel(), SIGMOID)
    return p.reshape(scores.shape)


class _Cutpoints:
    """A block's probabilities of lying above and below each cutpoint, and their slope by the score."""

    def __init__(self, model: Record, block: Block) -> None:
        family, coef, self.design = model.family, model.centred_coef, block.design
        assert isinstance(family, Ordinal)
        self.scores = block.design.times(coef[:, : block.design.size], block.offset)
        from_cuts = self.scores - family.cuts(coef)[1:-1]
        self.above, self.below = _sigmoid(from_cuts), _sigmoid(-from_cuts)
        self.density = self.above * self.below
        self.classes = family.probabilities_at(coef, self.scores)

    def jacobian(self, slopes: Array) -> Array:
        """By class, of a sum over rows that has these slopes by each cutpoint's score."""
        return _by_class(_with_gaps(self.design.transposed_times(slopes)))


def _with_gaps(by_design: Array) -> Array:
    """The first axis is the cutpoint, which each gap below it moves against the intercept."""
    count = len(by_design)
    below = np.tri(count, count - 1, -1).reshape(count, *[1] * (by_design.ndim - 2), count - 1)
    return np.concatenate([by_design, -by_design[..., :1] * below], axis=-1)


def _by_class(by_cutpoint: Array) -> Array:
    return -np.diff(by_cutpoint, axis=0, prepend=0, append=0)


def mean_sums(model: Record, shape: tuple[int, int, int], block: Block) -> Array:
    """For each group and class: the mean probability, its complement, and the Jacobian."""
    at, out, weight = _Cutpoints(model, block), np.zeros(shape), block.weight_column()
    if not np.isfinite(at.scores).all():
        return out + np.nan
    group, ones = (
        np.zeros(len(weight), int) if block.group is None else block.group,
        intercept_design(len(weight)),
    )
    out[..., 0] = ones.sums_by_group(at.classes * weight, group, len(out))[..., 0].T
    out[..., 1] = ones.sums_by_group((1 - at.classes) * weight, group, len(out))[..., 0].T
    if shape[2] > 2:
        by_design = block.design.sums_by_group(at.density * weight, group, len(out))
        out[..., 2:] = _by_class(_with_gaps(by_design)).transpose(1, 0, 2)
    return out


def slope_sums(model: Record, block: Block, moving: Sequence[tuple[Design, range]]) -> Array:
    """For each class: the mean slope of its probability, then the Jacobian.

    `moving` has the slopes of some design columns, as a design of their own, and which columns they are.
    """
    at, coef = _Cutpoints(model, block), model.centred_coef
    density, direction = at.density * block.weight_column(), np.zeros((len(block.y), 1))
    direct = np.zeros((len(model.labels), coef.size))
    for design, columns in moving:
        direction += design.times(np.pad(coef[:, columns], [(0, 0), (1, 0)]))  # the intercept has no slope
        direct[:, columns] = _by_class(design.transposed_times(density))[:, 1:]
    jacobian = direct + at.jacobian(density * (at.below - at.above) * direction)
    return np.column_stack([_by_class((density * direction).sum(axis=0)), jacobian])


def linear_effects(model: Record, rows: Rows, columns: Array) -> tuple[Array, Array]:
    """Of numbers that are these design columns and no other, with their errors: by column and class."""
    coef, classes = model.centred_coef[0], len(model.labels)
    sums = rows.total(partial(_slopes_by_score, model), classes, classes * len(coef))
    slopes, shared = sums[:, :1], sums[:, 1:]
    jacobians = (coef[j] * shared + slopes * (np.arange(len(coef)) == j) for j in columns.tolist())
    return (slopes * coef[columns]).T, delta.errors(model, jacobians)


def _slopes_by_score(model: Record, block: Block) -> Array:
    at = _Cutpoints(model, block)
    density = at.density * block.weight_column()
    return np.column_stack([_by_class(density.sum(axis=0)), at.jacobian(density * (at.below - at.above))])


def centred_covariance(model: Record) -> Array:
    """Of the design's coefficients; NaN if the model has no errors."""
    spec = model.spec
    assert isinstance(spec, OrderedSpec)
    if model.covariance is None:
        return np.full((spec.size, spec.size), np.nan)
    inverse = spec.by_user_scale(np.eye(spec.size))
    return times_transposed(times_transposed(inverse, np.nan_to_num(model.covariance)), inverse)


def against_the_rest(model: Record, covariance: Array, entries: Array, block: Block) -> tuple[Array, Array]:
    """Each class's log-odds against all the others, and its variance. `entries` are the design's values."""
    at, size, count = _Cutpoints(model, block), block.design.size, len(model.labels) - 1
    cuts = np.tri(count, count - 1, -1)  # from the gaps
    among_cuts = times_transposed(times_transposed(cuts, covariance[size:, size:]), cuts)
    with_cuts = block.design.times(times_transposed(cuts, covariance[:size, size:]))
    of_score = np.einsum("ij,ij->i", block.design.times(covariance[:size, :size]), entries)[:, None]
    own = at.density**2 * (of_score - 2 * with_cuts + among_cuts.diagonal())
    shared = of_score - with_cuts[:, 1:] - with_cuts[:, :-1] + among_cuts.diagonal(1)
    shared *= at.density[:, 1:] * at.density[:, :-1]

    def padded(values: Array, before: int, after: int) -> Array:
        return np.pad(values, [(0, 0), (before, after)])

    variance = padded(own, 1, 0) + padded(own, 0, 1) - 2 * padded(shared, 1, 1)
    rest = padded(at.below, 1, 0) + padded(at.above, 0, 1)
    return (np.log(at.classes) - np.log(rest)).T, (variance / (at.classes * rest) ** 2).T
