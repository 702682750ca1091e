"""The loss and its derivatives, as sums over the blocks of a source."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Block, Source
from fastlogit.kernels import algebra, passes
from fastlogit.kernels.passes import DIAGONAL, GRADIENT, HESSIAN, PRODUCT

SAMPLE_RUN = 128  # a sample takes runs of rows, which memory delivers as fast as a whole pass


class NotFinite(Exception):
    """A column's sum of squares is NaN or infinite. Whoever holds the rows finds out why."""


@dataclass(slots=True)
class Point:
    """The unpenalised loss at `coef`, which lists the coefficients of one score after another."""

    coef: Array
    loss: float
    gradient: Array
    worst: float  # the most by which a wrong class outscores the right one in any row
    reach: float  # the most that the direction changes the log-odds of any row
    curvature: Array  # what the mode asked for
    moments: Array

    def __iadd__(self, other: "Point") -> "Point":
        self.loss += other.loss
        self.gradient += other.gradient
        self.worst, self.reach = max(self.worst, other.worst), max(self.reach, other.reach)
        self.curvature += other.curvature
        self.moments += other.moments
        return self


class Passes:
    """Counts the passes over all the rows, and reports each."""

    def __init__(self, report: Callable[[int], object] = lambda count: None) -> None:
        self.count = 0
        self._report = report

    def add(self, passes: int) -> None:
        self.count += passes
        self._report(passes)


class Objective:
    """The loss of a source's rows, times `scale`."""

    def __init__(
        self, source: Source, counter: Passes | None = None, scale: float = 1.0, with_moments: bool = True
    ) -> None:
        self.source, self.shape = source, source.shape
        self.counter, self.scale, self._step = counter, scale, 1
        self._costs = (row_cost := self.shape.row_cost(), row_cost + self.shape.gram_cost())
        self._moments: Array | None = None if with_moments else np.zeros(0)

    def moments(self) -> Array:
        """Xᵀw and (X²)ᵀw as two rows. They come with the first pass, to save one of their own."""
        if self._moments is None:
            self.at(np.zeros(self.shape.outputs * self.shape.size))
        assert self._moments is not None
        return self._moments

    def sampled(self, step: int) -> "Objective":
        """An estimate of this loss from each `step`-th run of rows."""
        if step == 1:
            return self
        sample = Objective(self.source, None, self.scale * step, with_moments=False)
        sample._step, sample.shape = self._step * step, self.shape._replace(rows=self.shape.rows // step)
        return sample

    def leading(self, step: int) -> "Objective":
        """Like `sampled`, from the first rows of each part. Of parts on disk, the rest is then not read."""
        source = self.source.viewed(partial(_first_rows, step), rows=self.shape.rows // step)
        return Objective(source, None, self.scale * step, with_moments=False)

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        _, size, _, _, outputs = self.shape
        stacked = np.empty((size, outputs if direction is None else 2 * outputs))
        stacked.T[:outputs] = coef.reshape(outputs, size)
        if direction is not None:
            stacked.T[outputs:] = direction.reshape(outputs, size)
        cost = self._costs[mode == HESSIAN]
        length = _curvature_length(mode, outputs, size)
        sums = partial(_block_sums, stacked, outputs, mode, self._moments is None, self._step)
        point = self.source.total(
            sums, cost=cost / self._step, result_size=length + len(coef), multiple=2 * SAMPLE_RUN * self._step
        )
        point.coef = coef
        return self.complete(point, mode)

    def complete(self, point: Point, mode: int, passes: int = 1) -> Point:
        """Take in the kernel's sums over all the blocks."""
        _, size, _, _, outputs = self.shape
        if self._moments is None:
            if not point.moments.max() < math.inf:
                raise NotFinite
            self._moments = point.moments.reshape(2, size)
        if mode == HESSIAN:
            point.curvature = assemble_hessian(point.curvature.reshape(-1, size, size), outputs)
        if self.scale != 1:
            point.loss *= self.scale
            point.gradient *= self.scale
            point.curvature *= self.scale
        if self.counter is not None:
            self.counter.add(passes)
        return point

    def hessian_times(self, coef: Array, vector: Array) -> Array:
        return self.at(coef, vector, PRODUCT).gradient


def _first_rows(step: int, block: Block) -> Block:
    return block.cut(slice(0, len(block.y) // step))


def _curvature_length(mode: int, outputs: int, size: int) -> int:
    if mode == HESSIAN:
        return max(1, outputs * (outputs - 1) // 2) * size * size
    return 2 * outputs * size if mode == DIAGONAL else 0


def _block_sums(
    stacked: Array, outputs: int, mode: int, with_moments: bool, step: int, block: Block
) -> Point:
    design = block.design
    tile_rows = SAMPLE_RUN if step > 1 else design.tile_rows(outputs, for_gram=mode == HESSIAN)
    gradient = np.zeros(outputs * design.size)
    curvature = np.zeros(_curvature_length(mode, outputs, design.size))
    moments = np.zeros(2 * design.size * with_moments)
    arguments: tuple[Any, ...] = (
        *design.arguments(tile_rows, step),
        block.targets(),
        outputs if outputs > 1 else None,
        None if outputs > 1 or design.sparse else mode in (GRADIENT, PRODUCT) and not with_moments,
        stacked,
        mode,
        passes.workspace(tile_rows, len(design.centre), outputs),
        gradient,
        curvature,
        moments,
    )
    loss, worst, reach = passes.accumulate(*arguments)
    return Point(gradient[:0], loss, gradient, worst, reach, curvature, moments)


def assemble_hessian(grams: Array, outputs: int) -> Array:
    """The whole matrix, from a Gram matrix for each pair of classes."""
    algebra.mirror(grams)
    if outputs == 1:
        return grams[0]
    size = grams.shape[1]
    hessian = np.zeros((outputs, size, outputs, size))
    a, b = np.triu_indices(outputs, 1)
    hessian[a, :, b] = hessian[b, :, a] = np.negative(grams, out=grams)
    # p(1 - p) is the sum of p times each other class's probability, which does not cancel.
    hessian[np.arange(outputs), :, np.arange(outputs)] = -hessian.sum(axis=2)
    return hessian.reshape(outputs * size, outputs * size)


def weighted_gram(source: Source, counter: Passes | None = None) -> Array:
    """Xᵀ·diag(w)·X, with no regard to the outcome or the offset."""
    return _least_squares(source, counter).at(np.zeros(source.shape.size), mode=HESSIAN).curvature


def gram_times(objective: Objective, vectors: Array) -> Array:
    """`weighted_gram` times each row, in one pass. Of several rows, their mean is taken out first."""
    plain = _least_squares(objective.source, objective.counter, len(vectors))
    return plain.hessian_times(np.zeros(vectors.size), vectors.ravel()).reshape(vectors.shape)


def _least_squares(source: Source, counter: Passes | None, outputs: int = 1) -> Objective:
    """At scores of zero, the curvature is a quarter of the weight, or an equal share for each class."""
    scale = 4.0 if outputs == 1 else outputs
    return Objective(source.edited(_without_offset, outputs=outputs), counter, scale, with_moments=False)


def _without_offset(block: Block) -> Block:
    return block._replace(offset=None)


def _sums_at_zero(block: Block, mode: int, outputs: int = 1) -> Point:
    return _block_sums(np.zeros((block.design.size, outputs)), outputs, mode, False, 1, block)


def block_gram(block: Block, weights: Array) -> Array:
    """The first row and lower triangle of Xᵀ·diag(weights)·X."""
    # At scores of zero, the curvature is a quarter of the weight.
    plain = Block(block.design, block.y, 4 * weights)
    return _sums_at_zero(plain, HESSIAN).curvature.reshape(block.design.size, -1)


def block_transposed(block: Block, vector: Array) -> Array:
    """Xᵀ·vector."""
    # At scores of zero, a non-event's residual is half its weight.
    plain = Block(block.design, np.zeros(len(vector), np.uint8), 2 * vector)
    return _sums_at_zero(plain, GRADIENT).gradient


def block_loss(block: Block, scores: Array) -> float:
    """The loss of the block's rows at these scores, which have a column for each output."""
    plain = Block(block.design.only_intercept(), block.y, block.weight, scores)
    return _sums_at_zero(plain, GRADIENT, scores.shape[1]).loss
