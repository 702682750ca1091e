"""The middle of a sandwich covariance: Σ gradient · gradientᵀ over rows, or over clusters."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, design_of
from fastlogit.design.groups import GroupSums
from fastlogit.design.source import Source
from fastlogit.families import Family
from fastlogit.inputs.arrays import Array

_ROWS_BY_CLUSTER = 4  # a block with fewer first finds out which clusters it has


def robust_meat(
    source: Source, family: Family, coef: Array, class_weights: Array | None, counts: bool
) -> Array:
    """A row of weight w is w units if weights are `counts`, else one."""
    cost = source.shape.row_cost(family.n_scores) + source.shape.gram_cost() * family.n_grams
    grams = partial(_robust_grams, family, coef, class_weights, counts)
    return family.hessian(source.total(grams, cost=cost, result_size=coef.size**2 // 2))


def residuals_of(family: Family, coef: Array, class_weights: Array | None, block: Block) -> Array:
    return family.residuals(
        coef, block if class_weights is None else family.with_class_weights(class_weights, block)
    )


def _robust_grams(
    family: Family, coef: Array, class_weights: Array | None, counts: bool, block: Block
) -> Array:
    return block.design.gram(robust_weights(family, coef, class_weights, counts, block))


def robust_weights(
    family: Family, coef: Array, class_weights: Array | None, counts: bool, block: Block
) -> Array:
    """Those of the meat's Gram matrices."""

    def outer_weights(units: Block) -> Array:
        return family.outer_weights(residuals_of(family, coef, class_weights, units))

    if not counts:
        return outer_weights(block)
    # A proportion stands for its events and its non-events.
    each = [
        part.weight_column() * outer_weights(part._replace(weight=None)) for part in family.by_outcome(block)
    ]
    return sum(each[1:], each[0])


def clustered_meat(
    source: Source, family: Family, coef: Array, class_weights: Array | None, clusters: int
) -> Array:
    """Times G / (G - 1), for G clusters."""
    gradients = partial(_design_and_residuals, family, coef, class_weights)
    sums = sums_by_cluster(source, gradients, clusters, 3 * source.shape.row_cost(family.n_scores))
    return outer_products(sums) * (clusters / (clusters - 1))


def outer_products(rows: Array) -> Array:
    """Their sum."""
    design = design_of(len(rows), np.zeros(rows.shape[1]), rows)
    return Source.of(Block(design, rows[:, 0])).gram()[1:, 1:]


def _design_and_residuals(
    family: Family, coef: Array, class_weights: Array | None, block: Block
) -> tuple[Design, Array]:
    return block.design, residuals_of(family, coef, class_weights, block)


def sums_by_cluster(
    source: Source, factors: Callable[[Block], tuple[Design, Array]], clusters: int, cost: float
) -> Array:
    """Xᵀv over each cluster's rows, side by side for each v. `factors` gives a block's X and vectors."""
    return source.total(partial(_cluster_sums, factors, clusters), cost=cost).for_all()


def _cluster_sums(factors: Callable[[Block], tuple[Design, Array]], clusters: int, block: Block) -> GroupSums:
    present, groups = None, np.zeros(0, int) if block.group is None else block.group
    if len(groups) < _ROWS_BY_CLUSTER * clusters:
        present, groups = np.unique(groups, return_inverse=True)
    design, vectors = factors(block)
    sums = design.sums_by_group(vectors, groups, clusters if present is None else len(present))
    return GroupSums(clusters, present, np.hstack(list(sums)))
