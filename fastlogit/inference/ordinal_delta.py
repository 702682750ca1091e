"""The delta method for the probabilities of ordered classes.

Each cutpoint has a binary model, of being above it. A class has what its lower cutpoint has, less what its
upper one has.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design
from fastlogit.families import Ordinal
from fastlogit.inference import delta
from fastlogit.inference.row_variances import RowVariances, centred
from fastlogit.inference.scenarios import Rows
from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import DenseCovariance
from fastlogit.model.record import Record
from fastlogit.terms.ordered import OrderedSpec


class Cutpoints:
    """Some rows' probabilities of lying above and below each cutpoint, and their slope by the score."""

    def __init__(self, model: Record, design: Design, scores: Array) -> None:
        family, coef, self.design = model.family, model.centred_coef, design
        assert isinstance(family, Ordinal)
        from_cuts = scores - family.cuts(coef)[1:-1]
        self.above, self.below = delta.sigmoid(from_cuts), delta.sigmoid(-from_cuts)
        self.density = self.above * self.below
        self.classes = family.probabilities_at(coef, scores)

    @classmethod
    def of(cls, model: Record, block: Block) -> "Cutpoints":
        design = block.design
        return cls(model, design, design.times(model.centred_coef[:, : design.size], block.offset))

    def jacobian(self, slopes: Array) -> Array:
        """By class, of a sum over rows that has these slopes by each cutpoint's score."""
        return jacobian_by_class(self.design.transposed_times(slopes))


def jacobian_by_class(by_design: Array) -> Array:
    """From one by cutpoint, which each gap below it moves against the intercept."""
    count = len(by_design)
    below = np.tri(count, count - 1, -1).reshape(count, *[1] * (by_design.ndim - 2), count - 1)
    return _by_class(np.concatenate([by_design, -by_design[..., :1] * below], axis=-1))


def _by_class(by_cutpoint: Array) -> Array:
    return -np.diff(by_cutpoint, axis=0, prepend=0, append=0)


def slope_sums(model: Record, block: Block, moving: Sequence[tuple[Design, range]]) -> Array:
    """For each class: the mean slope of its probability, then the Jacobian.

    `moving` has the slopes of some design columns, as a design of their own, and which columns they are.
    """
    at, coef = Cutpoints.of(model, block), model.centred_coef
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
    at = Cutpoints.of(model, block)
    density = at.density * block.weight_column()
    return np.column_stack([_by_class(density.sum(axis=0)), at.jacobian(density * (at.below - at.above))])


class ClassVariances:
    """The variance of each class's log-odds against all the others."""

    def __init__(self, model: Record, is_sparse: bool) -> None:
        spec, count = model.spec, len(model.labels) - 1
        assert isinstance(spec, OrderedSpec)
        # The binary model of being above the first cutpoint has minus that as its intercept.
        first = replace(model, spec=spec.plain, centred_coef=model.centred_coef[:, : spec.plain.size])
        matrix = (
            np.zeros((len(spec.fitted),) * 2) if model.covariance is None else np.nan_to_num(model.covariance)
        )
        own = np.r_[0, count : len(matrix)]
        signs = np.where(own, 1, -1)
        errors = (
            None
            if model.errors is None
            else DenseCovariance(matrix[np.ix_(own, own)] * signs * signs[:, None])
        )
        self._model, self.of_score = model, RowVariances(first, errors, is_sparse)
        from_first = matrix[:count] - matrix[0]  # of each cutpoint's distance from the first
        self._among_cuts = from_first[:, :count] - from_first[:, :1]
        self._with_cuts = centred(first, from_first[:, own] * signs)

    def against_the_rest(self, block: Block) -> tuple[Array, Array]:
        """The log-odds and their variances, by class and row."""
        at, with_cuts = Cutpoints.of(self._model, block), block.design.times(self._with_cuts)
        of_score = self.of_score.of(block.design)[0].T
        own = at.density**2 * (of_score - 2 * with_cuts + self._among_cuts.diagonal())
        shared = of_score - with_cuts[:, 1:] - with_cuts[:, :-1] + self._among_cuts.diagonal(1)
        shared *= at.density[:, 1:] * at.density[:, :-1]
        variance = _padded(own, 1, 0) + _padded(own, 0, 1) - 2 * _padded(shared, 1, 1)
        rest = _padded(at.below, 1, 0) + _padded(at.above, 0, 1)
        return (np.log(at.classes) - np.log(rest)).T, (variance / (at.classes * rest) ** 2).T


def _padded(values: Array, before: int, after: int) -> Array:
    return np.pad(values, [(0, 0), (before, after)])
