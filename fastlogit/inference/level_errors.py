"""The covariance of a fit whose large category was eliminated, as a sparse part and one of low rank.

The inverse Hessian is O·Oᵀ + R·Rᵀ, where O has a small block for each level and R a column for each of
the rest. A sandwich multiplies out to the same form.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design
from fastlogit.design.levels import split, sums_by_cell, total_level_grams
from fastlogit.design.source import Source
from fastlogit.inference.sandwich import residuals_of, robust_weights, sums_by_cluster
from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.elimination import LevelHessian
from fastlogit.solver.schur import Bordered
from fastlogit.training.training import Training


class Factors(NamedTuple):
    """As in `FactoredCovariance`, with a row for each of the solver's entries."""

    own: Any
    root: Array
    partner: Array


def classical_factors(hessian: LevelHessian) -> Factors:
    root = hessian.factor.shared_root()
    return Factors(hessian.factor.own_root(), root, root)


def robust_factors(bread: Factors, training: Training, source: Source, levels: range, coef: Array) -> Factors:
    family, (own, root, _) = training.family, bread
    weights = partial(robust_weights, family, coef, training.class_weights, training.counts)
    grams = total_level_grams(source, levels, family.n_grams, weights)
    meat = LevelHessian.of(family.by_scores(grams), levels)
    values, vectors = np.linalg.eigh(meat.parts.blocks.transpose(2, 0, 1))
    meat_root = meat.parts.sparse_blocks((vectors * np.sqrt(np.abs(values))[:, None]).transpose(1, 2, 0))
    product = meat.loss_times(root.T)
    partner = 2 * (own @ (own.T @ product.T)) + times_transposed(root, times_transposed(product, root.T))
    return Factors(own @ (own.T @ meat_root), root, partner)


def clustered_factors(
    bread: Factors, training: Training, source: Source, levels: range, coef: Array, parts: Bordered
) -> Factors:
    """Times G / (G - 1), for G clusters."""
    (own, root, _), clusters = bread, len(training.clusters or ())
    residuals = partial(residuals_of, training.family, coef, training.class_weights)
    cost, correction = 3 * source.shape.row_cost(len(coef)), math.sqrt(clusters / (clusters - 1))
    # Each cluster's gradient, and how far it moves the estimates: through the rest, and each level alone.
    on_rest = sums_by_cluster(source, partial(_rest_and, levels, residuals), clusters, cost)
    on_levels, entries = sums_by_cell(source, levels, clusters, residuals), parts.level_entries.ravel()
    shared = times_transposed(on_rest, root[parts.rest_entries].T) + on_levels.T @ root[entries]
    shared *= correction
    alone = own @ (own[entries].T @ on_levels * correction)
    return Factors(
        alone, root, 2 * (alone @ shared) + times_transposed(root, times_transposed(shared.T, shared.T))
    )


def _rest_and(levels: range, values_of: Any, block: Block) -> tuple[Design, Array]:
    return split(block.design, levels)[1], values_of(block)
