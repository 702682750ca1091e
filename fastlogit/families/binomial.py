"""Two classes: one score, the log-odds, and y is the share of events."""

import numpy as np

from fastlogit.design.block import Block
from fastlogit.families.family import Family
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import binomial
from fastlogit.kernels.many import newton
from fastlogit.kernels.matrix.passes import SIGMOID


class Binomial(Family):
    n_classes, n_scores, n_grams = 2, 1, 1
    shift_invariant = False
    link = SIGMOID
    kernels = binomial
    newton_steps = staticmethod(newton.newton_steps)

    def class_shares(self, y: Array) -> Array:
        return np.column_stack([1.0 - y, y])

    def class_totals(self, block: Block) -> Array:
        weight, events = block.weight_column()[:, 0], block.y.astype(float)
        return np.array([np.sum(weight * (1.0 - events)), np.sum(weight * events)])

    def with_class_weights(self, class_weights: Array, block: Block) -> Block:
        if block.y.dtype.kind != "f":
            return super().with_class_weights(class_weights, block)
        shares = block.y.astype(float)
        events = class_weights[1] * shares
        factor = events + class_weights[0] * (1.0 - shares)
        return block._replace(y=np.divide(events, factor, out=shares, where=factor > 0)).reweighted(factor)

    def by_outcome(self, block: Block) -> list[Block]:
        if ((block.y == 0) | (block.y == 1)).all():
            return [block]
        shares = self.class_shares(block.y.astype(float)).T
        return [block._replace(y=np.full(len(block.y), k, np.uint8)).reweighted(shares[k]) for k in (0, 1)]

    def curvatures(self, scores: Array) -> Array:
        odds = np.exp(-np.abs(scores))
        return odds / (1 + odds) ** 2

    def by_scores(self, grams: Array) -> Array:
        return grams[None]

    def margins(self, scores: Array, y: Array) -> Array:
        return scores * ((y == 1).astype(float) - (y == 0))[:, None]

    def contrasts(self, scores: Array, y: Array) -> Array:
        return scores

    def without_rivals(self, block: Block, beaten: Array) -> Block:
        return block._replace(offset=None).reweighted(~beaten[:, 0])
