"""The fit of a scan's covariates alone, from which every column's fit starts."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import listing, warn
from fastlogit.fitting.fitter import Fitter
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.many.scan import EVENTS, SCORES, WEIGHTS
from fastlogit.kernels.matrix.dense import ROW_GROUP
from fastlogit.training.training import Training


@dataclass(frozen=True)
class NullFit:
    """Its arrays have a column for each row of the data, then padding. Dropped rows have no weight."""

    training: Training
    kept: Array | slice  # the rows that `training` has
    terms: Array  # the design columns that were fitted
    rows: int
    by_row: Array  # the log-odds, the share of events and the weight
    basis: Array  # of the covariates, in which their Hessian is the identity
    shared: Array  # the residuals, the basis times the curvature, and the curvature
    loss: float
    firth: bool

    @classmethod
    def of(cls, fitter: Fitter, kept: Array | None) -> "NullFit":
        training, solution = fitter.training, fitter.solve(0.0)
        if aliased := [training.spec.labels[place] for place in sorted(solution.basis.aliased)]:
            warn(
                f"Left out the covariates that those before explain exactly (collinear): {listing(aliased)}."
            )
        terms = np.setdiff1d(training.spec.fitted, solution.basis.aliased).astype(np.int64)
        rows = training.survey.rows + training.survey.dropped
        places, padded = slice(0, rows) if kept is None else kept, rows + -rows % ROW_GROUP
        by_row, basis = np.zeros((3, padded)), np.zeros((len(terms), padded))
        by_row[:, places] = _joined(training, partial(_row_values, solution.coef))
        basis[:, places] = design_columns(training, terms)
        scores, events, weights = by_row
        p, q = np.exp(-np.logaddexp(0, -scores)), np.exp(-np.logaddexp(0, scores))
        curvature = weights * p * q
        _make_orthonormal(basis, curvature)
        shared = np.vstack([weights * (q * events - p * (1 - events)), basis * curvature, curvature])
        losses = events * np.logaddexp(0, -scores) + (1 - events) * np.logaddexp(0, scores)
        loss = float((weights * losses).sum())
        return cls(training, places, terms, rows, by_row, basis, shared, loss, fitter.firth)

    @property
    def intercept(self) -> bool:
        return self.training.spec.intercept

    @cached_property
    def used_rows(self) -> int:
        return int(np.count_nonzero(self.by_row[WEIGHTS]))

    @cached_property
    def reach(self) -> float:
        """The most that a step of length 1 in the basis changes a row's log-odds."""
        lengths = np.einsum("ji,ji->i", self.basis, self.basis)
        return float(np.sqrt(lengths[self.by_row[WEIGHTS] > 0].max()))

    @cached_property
    def gradient(self) -> Array:
        """Of the log-likelihood, in the basis: what the solver's tolerance left."""
        return np.einsum("ji,i->j", self.basis, self.shared[0])


def design_columns(training: Training, terms: Array) -> Array:
    """As rows."""
    picks = np.zeros((len(terms), training.spec.size))
    picks[np.arange(len(terms)), terms] = 1
    if not len(terms):
        return np.zeros((0, training.survey.rows))
    return _joined(training, lambda block: block.design.times(picks).T)


def _joined(training: Training, function: Any) -> Array:
    return np.concatenate(training.blocks.total(lambda block: [function(block)]), axis=1)


def _row_values(coef: Array, block: Block) -> Array:
    values = np.empty((3, len(block.y)))
    values[SCORES] = block.design.times(coef, block.offset)[:, 0]
    values[EVENTS], values[WEIGHTS] = block.y, block.weight_column()[:, 0]
    return values


def _make_orthonormal(basis: Array, weights: Array) -> None:
    """Gram and Schmidt's method, done twice so that nearly collinear columns come out right."""
    for j, column in enumerate(basis):
        for _ in range(2):
            column -= np.einsum("j,ji->i", np.einsum("ji,i->j", basis[:j], column * weights), basis[:j])
        column /= np.sqrt(np.einsum("i,i,i->", column, column, weights))
