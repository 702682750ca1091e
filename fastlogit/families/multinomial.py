"""Three classes or more: a score for each, and y is the class's number."""

import numpy as np

from fastlogit.design.block import Block
from fastlogit.families.family import Family, Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import multinomial, panel_pass
from fastlogit.kernels.families.panel_pass import Panels, Room
from fastlogit.kernels.families.tile_pass import Totals
from fastlogit.kernels.matrix import panels
from fastlogit.kernels.matrix.panels import TILE_ROWS
from fastlogit.kernels.matrix.passes import SOFTMAX
from fastlogit.kernels.runtime.columns import describe

_IMPOSSIBLE = -1000.0  # a score this low gives a probability of exactly zero


class Multinomial(Family):
    """A Hessian has a Gram matrix for each pair of classes."""

    shift_invariant = True
    link = SOFTMAX
    kernels = multinomial

    def __init__(self, classes: int) -> None:
        self.n_classes = self.n_scores = classes
        self.n_grams = classes * (classes - 1) // 2

    def panel_sums(self, mode: int, given: Panels, kept: Array, block: Block) -> Sums:
        """One pass with the classes in the vector lanes. All that it adds up is in the gradient's place."""
        assert block.offset is None
        design, classes, dtype = block.design, self.n_classes, given.coef.dtype
        out: Array = panels.empty(design.size * (2 if mode == panel_pass.DIAGONAL else 1), classes, dtype)
        out[:] = 0
        by_row = panels.empty(2 * TILE_ROWS, classes, dtype)
        packed = panels.room_to_pack(len(design.numeric.centre), dtype)
        loss, worst_margin, max_change = panel_pass.accumulate(
            *design.kernel_arguments(TILE_ROWS)[:3],
            (design.first, design.end),
            describe(block.y),
            describe(block.weight),
            classes,
            mode,
            given,
            kept,
            Room(packed, by_row[:TILE_ROWS], by_row[TILE_ROWS:]),
            out,
        )
        return Sums(loss, worst_margin, max_change, Totals(out, np.zeros(0), np.zeros(0)))

    def hessian(self, grams: Array) -> Array:
        classes, size = self.n_classes, grams.shape[1]
        matrix, each = np.zeros((classes, size, classes, size)), np.arange(classes)
        a, b = np.triu_indices(classes, 1)
        matrix[a, :, b] = matrix[b, :, a] = np.negative(grams, out=grams)
        # p(1 - p) is the sum of p times each other class's probability, which does not cancel.
        matrix[each, :, each] = -matrix.sum(axis=2)
        return matrix.reshape(classes * size, classes * size)

    def outer_weights(self, residuals: Array) -> Array:
        """A row's residuals sum to zero, as the rows of its curvature do."""
        a, b = np.triu_indices(self.n_classes, 1)
        return -residuals[:, a] * residuals[:, b]

    def margins(self, scores: Array, y: Array) -> Array:
        return np.take_along_axis(scores, y.astype(np.intp)[:, None], axis=1) - scores

    contrasts = margins

    def without_rivals(self, block: Block, beaten: Array) -> Block:
        return block._replace(offset=_IMPOSSIBLE * beaten)
