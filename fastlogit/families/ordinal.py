"""Three ordered classes or more, with proportional odds: one score, and y is the class's number.

The intercept stands for the first cutpoint, and the family's own parameters are the gaps to the later ones.
A row whose score is l above its lower cutpoint and u below its upper one, in a class of width g, has the
probability σ(l) · σ(u) · (1 − e^−g). So its loss is that of two binary rows, and a barrier in g.
"""

import math

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import SAMPLE_RUN
from fastlogit.design.cutpoints import CUMULATIVE, class_probabilities, cuts_of
from fastlogit.families.family import Family, Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import ordinal
from fastlogit.kernels.families.ordinal import ByGap
from fastlogit.kernels.families.tile_pass import DIAGONAL, HESSIAN, Totals

_CERTAIN = np.array([1000.0, -1000.0])  # offsets that leave no curvature at the lower and the upper cutpoint


class Ordinal(Family):
    n_scores, n_grams = 1, 1
    shift_invariant = False
    link = CUMULATIVE

    def __init__(self, own: range) -> None:
        self.own, self.n_classes = own, len(own) + 2

    def with_own_at(self, own: range) -> "Ordinal":
        return Ordinal(own)

    def gaps(self, coef: Array) -> Array:
        return coef.ravel()[self.own.start : self.own.stop]

    def cuts(self, coef: Array, outer: float = math.inf) -> Array:
        return cuts_of(self.gaps(coef), outer)

    def allows(self, coef: Array) -> bool:
        return bool((self.gaps(coef) > 0).all())

    def sides(self, y: Array) -> Array:
        return np.column_stack([y > 0, y < self.n_classes - 1])

    def scores(self, coef: Array, block: Block, offset: Array | None = None) -> Array:
        """From the row's lower cutpoint and from its upper one; zero where there is none."""
        y, cuts = block.y.astype(np.intp), self.cuts(coef, 0.0)
        return (block.design.times(coef, offset) - np.column_stack([cuts[y], cuts[y + 1]])) * self.sides(y)

    def margins(self, scores: Array, y: Array) -> Array:
        return scores * [1.0, -1.0]

    contrasts = margins

    def without_rivals(self, block: Block, beaten: Array) -> Block:
        return block._replace(offset=beaten * _CERTAIN)

    def start(self, class_totals: Array, baseline: int | None) -> Array:
        return np.log([class_totals[1:].sum() / class_totals[0]])

    def own_start(self, class_totals: Array) -> Array:
        below, above = np.cumsum(class_totals)[:-2], np.cumsum(class_totals[::-1])[::-1][2:]
        return np.log1p(class_totals[1:-1] / below) + np.log1p(class_totals[1:-1] / above)

    def probabilities(self, coef: Array, block: Block) -> Array:
        """A column for each class."""
        return self.probabilities_at(coef, block.design.times(coef[:, : block.design.size], block.offset))

    def probabilities_at(self, coef: Array, scores: Array) -> Array:
        return class_probabilities(self.gaps(coef), scores)

    def slopes_at_cutpoints(self, coef: Array, block: Block) -> tuple[Array, Array, Array]:
        """Of each row's unweighted loss, by its two `scores`: the slopes, the binary rows' curvature, and the
        barrier's curvature along their difference."""
        from scipy.special import expit

        margins, sides = self.margins(self.scores(coef, block, block.offset), block.y), self.sides(block.y)
        push, bend = (np.pad(part, 1)[block.y.astype(np.intp)] for part in _barrier(self.gaps(coef))[1:])
        wrong = expit(-margins) * sides
        return (wrong + push[:, None]) * [-1.0, 1.0], wrong * expit(margins), bend

    def sums(self, stacked: Array, mode: int, with_moments: bool, stride: int, block: Block) -> Sums:
        assert mode != DIAGONAL, "fits of ordered classes hold their Hessian"
        design, size, count = block.design, block.design.size, len(self.own)
        both = np.zeros((size, 2))
        both[:, : stacked.shape[1]] = stacked
        tile_rows = SAMPLE_RUN if stride > 1 else design.tile_rows(2, for_gram=mode == HESSIAN)
        totals = Totals(
            np.zeros(size), np.zeros(self.curvature_length(mode, size)), np.zeros(2 * size * with_moments)
        )
        by_gap = ByGap(np.zeros(count), np.zeros(count), np.zeros(count * size * (mode == HESSIAN)))
        # Only `without_rivals` gives each cutpoint an offset of its own. It asks about the margins alone.
        margins_only = block.offset is not None and block.offset.ndim == 2
        found = ordinal.accumulate(
            *design.kernel_arguments(tile_rows, stride),
            block.targets() if margins_only else block.targets()._replace(offset_step=0),
            both,
            np.column_stack([self.cuts(both[:, 0]), self.cuts(both[:, 1], 0.0)]),
            mode,
            ordinal.workspace(tile_rows, len(design.numeric.centre)),
            totals,
            by_gap,
        )
        if with_moments:
            design.with_squares_of_ones(totals.moments)
        own, sums = slice(self.own.start, self.own.stop), Sums(*found, totals)
        totals.gradient[own] = -by_gap.residuals
        if mode == HESSIAN:
            matrix, cross = totals.curvature.reshape(size, size), by_gap.curvature.reshape(count, size)
            matrix[own], matrix[:, own] = -cross, -cross.T
            matrix[own, own] = cross[np.maximum.outer(range(count), range(count)), 0]
        if not margins_only:
            self._add_barrier(sums, by_gap.weight, *both[own].T)
        return sums

    def _add_barrier(self, sums: Sums, weight: Array, gaps: Array, changes: Array) -> None:
        if not (gaps > 0).all():
            sums.loss = sums.worst_margin = math.inf
            return
        (gradient, curvature, _), (loss, push, bend) = sums.totals, _barrier(gaps)
        sums.loss += float(np.sum(weight * loss))
        gradient[self.own] -= weight * push
        if len(curvature):
            curvature.reshape(len(gradient), -1)[self.own, self.own] += weight * bend
        # The stopping bound needs the most by which the log of any curvature has moved. The barrier's is
        # monotone, so the two ends of the step tell.
        before = np.maximum(gaps - changes, np.finfo(float).tiny)
        moved = np.abs(changes + 2 * np.log(np.expm1(-gaps) / np.expm1(-before)))
        sums.max_change = max(sums.max_change, float(moved.max()))


def _barrier(gaps: Array) -> tuple[Array, Array, Array]:
    """−log(1 − e^−g), minus its slope, and its curvature."""
    share = -np.expm1(-gaps)
    push = np.exp(-gaps) / share
    return np.log1p(push), push, push / share
