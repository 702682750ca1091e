"""The middle of an ordinal model's sandwich, in which a row's gradient also has entries for the gaps."""

from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, intercept_design
from fastlogit.design.source import Source
from fastlogit.families import Ordinal
from fastlogit.inference.sandwich import outer_products, sums_by_cluster
from fastlogit.inputs.arrays import Array
from fastlogit.solver.cholesky import times_transposed
from fastlogit.training.training import Training


def ordinal_meat(training: Training, family: Ordinal, source: Source, coef: Array) -> Array:
    """`source` is before any class weights."""
    cost = 3 * source.shape.row_cost(family.n_classes)
    if training.clusters is None:
        of_block = partial(_block_meat, family, coef, training.class_weights, training.counts)
        return source.total(of_block, cost=cost + source.shape.gram_cost(), result_size=coef.size**2)
    source, count = training.with_class_weights(source), len(training.clusters)
    sums = sums_by_cluster(source, partial(_by_score, family, coef), count, cost)
    sums[:, family.own] = sums_by_cluster(source, partial(_by_gaps, family, coef), count, cost)
    return outer_products(sums) * (count / (count - 1))


def _gradients(family: Ordinal, coef: Array, block: Block) -> tuple[Array, Array]:
    """Of each row's unweighted loss: by its score, and by each gap."""
    low, high = np.hsplit(family.slopes_at_cutpoints(coef, block)[0], 2)
    y, inner = block.y[:, None], np.arange(1, family.n_classes - 1)
    return low + high, -low * (y > inner) - high * (y >= inner)


def _by_score(family: Ordinal, coef: Array, block: Block) -> tuple[Design, Array]:
    return block.design, _gradients(family, coef, block)[0] * block.weight_column()


def _by_gaps(family: Ordinal, coef: Array, block: Block) -> tuple[Design, Array]:
    return intercept_design(len(block.y)), _gradients(family, coef, block)[1] * block.weight_column()


def _block_meat(
    family: Ordinal, coef: Array, class_weights: Array | None, counts: bool, block: Block
) -> Array:
    """A row of weight w is w units if weights are `counts`, else one."""
    weight = block.weight_column().astype(float) ** (1 if counts else 2)
    if class_weights is not None:
        weight = weight * class_weights[block.y.astype(np.intp), None] ** 2
    (by_score, by_gaps), own = _gradients(family, coef, block), slice(family.own.start, family.own.stop)
    meat = block.design.gram(weight * by_score**2)[0]
    cross = block.design.transposed_times(weight * by_score * by_gaps)
    meat[own], meat[:, own] = cross, cross.T
    meat[own, own] = times_transposed((weight * by_gaps).T, by_gaps.T)
    return meat
