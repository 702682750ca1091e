"""Each class's mean probability in each group of rows, with its derivatives by the coefficients."""

import numpy as np

from fastlogit.design.block import Block
from fastlogit.families.family import softmax_of
from fastlogit.inference import delta, ordinal_delta
from fastlogit.inputs.arrays import Array
from fastlogit.model.record import Record


def sums_shape(model: Record, groups: int, coefficients: int) -> tuple[int, int, int]:
    return groups, model.n_probabilities, 1 + coefficients * (model.errors is not None)


def scores_of(coef: Array, block: Block) -> Array:
    """A row for each score. The gaps between cutpoints, at the end of `coef`, have no columns here."""
    return np.ascontiguousarray(block.design.times(coef[:, : block.design.size], block.offset).T)


def mean_sums(model: Record, groups: int, scores: Array, block: Block) -> Array:
    """By group and class: the weighted sum of the probabilities, then any flattened Jacobian."""

    def products(vectors: Array) -> Array:
        """Xᵀv for each row v, by group."""
        if block.group is None:
            return block.design.transposed_times(vectors.T)[:, None]
        return block.design.sums_by_group(vectors.T, block.group, groups)

    if model.ordinal:
        at = ordinal_delta.Cutpoints(model, block.design, scores.T)
        p = at.classes.T
    else:
        p = delta.sigmoid(scores) if len(scores) == 1 else softmax_of(scores, axis=0)
    out = np.empty(sums_shape(model, groups, len(scores) * block.design.size + len(model.spec.reserved)))
    for k, own in enumerate(weighted := p * block.weight):
        out[:, k, 0] = own.sum() if block.group is None else np.bincount(block.group, own, groups)
    if model.errors is None:
        return out
    if model.ordinal:
        out[..., 1:] = ordinal_delta.jacobian_by_class(products(at.density.T * block.weight)).swapaxes(0, 1)
    else:
        for k, (own, is_own) in enumerate(zip(weighted, np.eye(len(p))[..., None], strict=True)):
            out[:, k, 1:] = products(own * (is_own - p)).swapaxes(0, 1).reshape(groups, -1)
    return out
