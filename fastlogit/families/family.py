"""What the solver and the inference ask of a likelihood."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastlogit.design import pairs
from fastlogit.design.block import Block
from fastlogit.design.cost import SAMPLE_RUN
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import tile_pass
from fastlogit.kernels.families.tile_pass import DIAGONAL, HESSIAN, HESSIAN_BUT_PAIRS, Totals

_RESIDUAL_TILE = 128  # rows


def softmax_of(scores: Array, axis: int) -> Array:
    """For scores that are already in hand, with the classes along either axis."""
    odds = np.exp(scores - scores.max(axis, keepdims=True))
    return odds / odds.sum(axis, keepdims=True)


@dataclass(slots=True)
class Sums:
    """What a pass finds in some rows."""

    loss: float
    worst_margin: float  # the most by which a wrong class outscores the right one in any row
    max_change: float  # the most that the direction changes the log-odds of any row
    totals: Totals

    def __iadd__(self, other: "Sums") -> "Sums":
        self.loss += other.loss
        self.worst_margin = max(self.worst_margin, other.worst_margin)
        self.max_change = max(self.max_change, other.max_change)
        for mine, theirs in zip(self.totals, other.totals, strict=True):
            mine += theirs
        return self


class Family(ABC):
    """Coefficients have a row for each score. Classes are numbered as in a block's y.

    The methods that have a body suit one score and one class in each row.
    """

    n_classes: int
    n_scores: int
    n_grams: int  # Gram matrices in a Hessian
    shift_invariant: ClassVar[bool]  # adding one number to all of a row's scores changes no probability
    link: ClassVar[int]  # from scores to probabilities, for `Design.times`
    kernels: Any  # the module with `accumulate` and `residuals`
    newton_steps: ClassVar[Any] = None  # the kernel that fits a few rows in one call, if there is one
    panel_sums: Any = None  # the pass with the scores in the vector lanes, if the family has one
    own = range(0)  # empty design columns, whose coefficients are the family's own parameters

    def with_own_at(self, own: range) -> "Family":
        return self

    def own_start(self, class_totals: Array) -> Array:
        """The `own` parameters of the model with no term."""
        return np.zeros(0)

    def allows(self, coef: Array) -> bool:
        """Whether the likelihood is defined there."""
        return True

    def scores(self, coef: Array, block: Block, offset: Array | None = None) -> Array:
        """As `margins` and `contrasts` take them."""
        return block.design.times(coef, offset)

    def sides(self, y: Array) -> Array:
        """Each row's share in the outcomes that a level must all have, or else it separates the rows."""
        return self.class_shares(y)

    @property
    def rank(self) -> int:
        """The number of scores that the data can determine."""
        return self.n_scores - self.shift_invariant

    def class_shares(self, y: Array) -> Array:
        """Each row's share in each class."""
        return y[:, None] == np.arange(self.n_classes)

    def class_totals(self, block: Block) -> Array:
        """The weight of each class."""
        return np.bincount(block.y.astype(np.intp), block.weight_column()[:, 0], self.n_classes)

    def with_class_weights(self, class_weights: Array, block: Block) -> Block:
        """The rows with each class's share of them weighted."""
        return block.reweighted(class_weights[block.y.astype(np.intp)])

    def by_outcome(self, block: Block) -> list[Block]:
        """Blocks of the same design whose losses add up to this one's, with one class in each row."""
        return [block]

    def hessian(self, grams: Array) -> Array:
        """The whole matrix, from the `n_grams` of a pass."""
        return grams[0]

    def outer_weights(self, residuals: Array) -> Array:
        """The weights of the Gram matrices from which `hessian` makes the rows' Σ gradient · gradientᵀ."""
        return residuals**2

    @abstractmethod
    def margins(self, scores: Array, y: Array) -> Array:
        """By how much each row's outcome outscores each rival. Zero where both occur in the row."""

    @abstractmethod
    def contrasts(self, scores: Array, y: Array) -> Array:
        """Like `margins` but for the sign, and also where both occur."""

    @abstractmethod
    def without_rivals(self, block: Block, beaten: Array) -> Block:
        """The weighted rows at scores of zero, with no curvature along the margins that are `beaten`."""

    def curvatures(self, scores: Array) -> Array:
        """The weights of the Hessian's Gram matrices, for rows of weight one: one for each two classes."""
        shares, (a, b) = softmax_of(scores, axis=1), np.triu_indices(self.n_classes, 1)
        return shares[:, a] * shares[:, b]

    def by_scores(self, grams: Array) -> Array:
        """Like `hessian`, for any part of each Gram matrix: that part of the block for each two scores."""
        blocks, each = np.zeros((self.n_scores, self.n_scores, *grams.shape[1:])), np.arange(self.n_scores)
        a, b = np.triu_indices(self.n_classes, 1)
        blocks[a, b] = blocks[b, a] = -grams
        blocks[each, each] = -blocks.sum(axis=1)
        return blocks

    def start(self, class_totals: Array, baseline: int | None) -> Array:
        """The intercepts of the model with no other term."""
        return np.log(class_totals / class_totals[baseline or 0])[-self.n_scores :]

    def null_log_likelihood(self, class_totals: Array, intercept: bool) -> float:
        """Of the model with no offset and no term but, if it has one, the intercept."""
        totals = class_totals.tolist()
        if not intercept:
            return -sum(totals) * math.log(len(totals))
        others = [sum(totals[:k] + totals[k + 1 :]) for k in range(len(totals))]
        return -sum(total * math.log1p(rest / total) for total, rest in zip(totals, others, strict=True))

    def probabilities(self, coef: Array, block: Block) -> Array:
        """A column for each score."""
        return block.design.times(coef, block.offset, self.link)

    def loss_and_residuals(self, scores: Array, block: Block) -> tuple[float, Array]:
        """The weighted loss at these scores, which include any offset, and its derivative by each."""
        out, work = np.empty(scores.shape), tile_pass.workspace(_RESIDUAL_TILE, 0, self.n_scores)
        targets = block._replace(offset=scores).targets()
        return self.kernels.residuals(targets, _RESIDUAL_TILE, work, out), out

    def residuals(self, coef: Array, block: Block) -> Array:
        return self.loss_and_residuals(block.design.times(coef, block.offset), block)[1]

    def curvature_length(self, mode: int, size: int) -> int:
        return (
            self.n_grams * size * size if mode == HESSIAN else 2 * self.n_scores * size * (mode == DIAGONAL)
        )

    def sums(self, stacked: Array, mode: int, with_moments: bool, stride: int, block: Block) -> Sums:
        """One pass over each `stride`-th run of rows. `stacked` is as the kernel takes it."""
        design, size = block.design, block.design.size
        tile_rows = SAMPLE_RUN if stride > 1 else design.tile_rows(self.n_scores, for_gram=mode == HESSIAN)
        _, categories, _, span = arguments = design.kernel_arguments(tile_rows, stride)
        apart = mode == HESSIAN and pairs.pays_apart(categories, span, self.n_grams)
        length = self.curvature_length(mode, size)
        totals = Totals(
            np.zeros(self.n_scores * size),
            np.zeros(length + self.n_grams * pairs.rows_visited(span) if apart else length),
            np.zeros(2 * size * with_moments),
        )
        work = tile_pass.workspace(tile_rows, len(design.numeric.centre), self.n_scores)
        loss, worst_margin, max_change = self.kernels.accumulate(
            *arguments, block.targets(), stacked, HESSIAN_BUT_PAIRS if apart else mode, work, totals
        )
        if apart:
            grams, weights = np.split(totals.curvature, [length])
            pairs.add_pairs(
                categories, span, weights.reshape(self.n_grams, -1), grams.reshape(-1, size, size)
            )
            totals = totals._replace(curvature=grams)
        if with_moments:
            design.with_squares_of_ones(totals.moments)
        if mode == DIAGONAL:
            design.with_squares_of_ones(totals.curvature)
        return Sums(loss, worst_margin, max_change, totals)
