"""What one independent unit, a cluster or else a row, adds to the sums that measure a term's support."""

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array

_CORRELATION = 0.1  # assumed between the rows of a cluster, which makes large clusters count for more
LINEAR, SQUARED = slice(3), slice(3, None)  # the sums, by how they grow with a unit's share


def row_weights(block: Block) -> Array:
    return np.ones(len(block.y)) if block.weight is None else block.weight.astype(float)


def weight_and_square(block: Block) -> Array:
    weight = row_weights(block)
    return np.array([weight, weight * weight]).T


def row_leverage(root: Array, block: Block) -> Array:
    orthonormal = block.design.times(root)
    return row_weights(block) * np.einsum("ij,ij->i", orthonormal, orthonormal)


def addends(share: Array, variance: Array, leverage: Array) -> list[Array]:
    """From each unit's share of a term's information, its part of the term's variance, and its leverage.

    Its squared residual is expected to be `own`, plus `borrowed` times the term's whole variance.
    """
    leverage = np.minimum(leverage, 1)
    own, borrowed = variance * (1 - leverage) ** 2, share * leverage * (1 - leverage)
    return [variance, own, borrowed, own * own, own * borrowed, borrowed * borrowed]


def cluster_addends(
    share: Array, variance: Array, pull: Array, weight: Array, mean_leverage: Array
) -> list[Array]:
    """`pull` is the square of the summed influence of a cluster's rows on the term."""
    # What a cluster's mean row contributes has that row's leverage, and the rest just its own.
    between = np.minimum(pull / weight / np.maximum(share, 1e-300), 1)
    leverage = np.maximum(share, between * mean_leverage + (1 - between) * share)
    return addends(share, variance + _CORRELATION * pull, leverage)


def summed(values: list[Array]) -> Array:
    """Over the units, which are the first axis."""
    return np.array([value.sum(axis=0) for value in values])
