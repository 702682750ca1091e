"""The loss and its derivatives, as sums over the blocks of a source."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import COMPUTING_COST, SAMPLE_RUN, factor_cost
from fastlogit.design.indicators import indicator_shape
from fastlogit.design.levels import ROW_COST
from fastlogit.design.source import Source
from fastlogit.families.family import Family, Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import DIAGONAL, GRADIENT, HESSIAN, PRODUCT
from fastlogit.kernels.matrix import algebra
from fastlogit.solver.elimination import LevelHessian, elimination_cost, square_is_cheap, sums_by_level
from fastlogit.solver.hessian import Hessian


class NotFinite(Exception):
    """A column's sum of squares is NaN or infinite. Whoever holds the rows finds out why."""


@dataclass(slots=True)
class Point:
    """The unpenalised loss at `coef`, which lists the coefficients of one score after another."""

    coef: Array
    loss: float
    gradient: Array
    worst_margin: float  # the most by which a wrong class outscores the right one in any row
    max_change: float  # of any row's log-odds, in the step that led here; infinite at a start
    hessian: Hessian | None = None
    diagonal: Array | None = None  # for each score, Xᵀh and (X²)ᵀh, where h is each row's curvature


class Passes:
    """Counts the passes over all the rows, and reports each."""

    def __init__(self, report: Callable[[int], object] = lambda count: None) -> None:
        self.count = 0
        self._report = report

    def add(self, passes: int = 1) -> None:
        self.count += passes
        self._report(passes)


class Objective:
    """The loss of each `stride`-th run of a source's rows, times `scale`.

    `levels` is the design columns of a large category, which its Hessians eliminate.
    """

    def __init__(
        self,
        source: Source,
        family: Family,
        counter: Passes | None = None,
        scale: float = 1.0,
        stride: int = 1,
        levels: range | None = None,
    ) -> None:
        self.source, self.family, self.counter = source, family, counter or Passes()
        self.scale, self.stride, self.levels = scale, stride, levels
        self.shape = shape = (
            source.shape if stride == 1 else source.shape._replace(rows=source.shape.rows // stride)
        )
        self._by_indicators = False
        if not levels and source.can_hold_indicators():
            dense, counts = indicator_shape(shape), (family.n_scores, family.n_grams)
            if dense.newton_cost(*counts) < shape.newton_cost(*counts):
                shape, self._by_indicators = dense, True
        self.row_cost, self.hessian_cost = shape.row_cost(family.n_scores), shape.gram_cost() * family.n_grams
        # Whether a Hessian's pass adds up each level's sums apart, which it cannot do for a sample.
        self.by_level = bool(levels) and stride == 1 and not square_is_cheap(shape.rows, shape.size)
        self.hessian_cost += self.by_level * ROW_COST * family.n_grams
        self.row_cost += source.is_computed * COMPUTING_COST * shape.numeric
        self._moments: Array | None = None

    @property
    def quickest_source(self) -> Source:
        """The same rows, in the form that a pass reads."""
        return self.source.with_indicators if self._by_indicators else self.source

    def factor_cost(self) -> float:
        size, scores = self.shape.size, self.family.n_scores
        return elimination_cost(self.levels, size, scores) if self.levels else factor_cost(scores * size)

    def by_score(self, values: Array) -> Array:
        """A row for each score."""
        return values.reshape(self.family.n_scores, -1)

    def moments(self) -> Array:
        """Xᵀw and (X²)ᵀw, as two rows. They cost no pass after `start_at`."""
        if self._moments is None:
            self.counter.add()
            return self._keep_moments(self.source.moments())
        return self._moments

    def _keep_moments(self, moments: Array) -> Array:
        if not moments.max() < math.inf:
            raise NotFinite
        self._moments = moments.reshape(2, -1)
        return self._moments

    def sampled(self, stride: int) -> "Objective":
        """An estimate of this loss from each `stride`-th run of rows."""
        if stride == 1:
            return self
        scale = self.scale * stride
        if self.source.is_computed:
            return Objective(self.source.sampled(stride), self.family, None, scale, levels=self.levels)
        return Objective(self.source, self.family, None, scale, self.stride * stride, self.levels)

    def leading(self, stride: int) -> "Objective":
        """Like `sampled`, from the first rows of each part. Of parts on disk, the rest is then not read."""
        source = self.source.by_part(partial(_first_rows, stride), rows=self.shape.rows // stride)
        return Objective(source, self.family, None, self.scale * stride, levels=self.levels)

    def only_columns(self, chosen: Array) -> "Objective":
        """The loss with the others' coefficients at zero; see `Design.only_columns`."""
        numeric = min(self.shape.numeric, len(chosen) - 1)
        source = self.source.by_part(partial(_only_columns, chosen), size=len(chosen), numeric=numeric)
        return Objective(source, self.family)

    @cached_property
    def on_used_columns(self) -> tuple[Array, "Objective"] | None:
        """The columns that have entries, weighted or not, and the loss on just those; None if most have."""
        if 2 * np.count_nonzero(self.moments()[1]) >= self.shape.size:
            return None
        self.counter.add()
        used = np.flatnonzero(self.source.total(_used_columns, operator.ior, result_size=self.shape.size))
        if 2 * len(used) >= self.shape.size:
            return None
        reduced = self.only_columns(used)
        reduced.counter = self.counter
        return used, reduced

    @cached_property
    def variance_of_row_sums(self) -> float:
        """It takes a pass, which the fits along a path share."""
        sums = self.moments()[0]
        centred_sum = np.append(-(sums[1:] / sums[0]).sum(), np.ones(len(sums) - 1))
        self.counter.add()
        return self.source.total(partial(_sum_of_squares, centred_sum)) / sums[0]

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        return self.point(coef, self._sums(coef, direction, mode, with_moments=False), mode)

    def start_at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        """`at` for a fit's first pass, which also adds up the moments and so checks that X is finite."""
        return self.point(coef, self._sums(coef, direction, mode, with_moments=self._moments is None), mode)

    def hessian_at(self, coef: Array) -> Hessian:
        hessian = self.at(coef, mode=HESSIAN).hessian
        assert hessian is not None
        return hessian

    def hessian_times(self, coef: Array, vector: Array) -> Array:
        return self.at(coef, vector, PRODUCT).gradient

    def _sums(self, coef: Array, direction: Array | None, mode: int, with_moments: bool) -> Sums:
        size, scores = self.shape.size, self.family.n_scores
        stacked = np.empty((size, scores if direction is None else 2 * scores))
        stacked.T[:scores] = coef.reshape(scores, size)
        if direction is not None:
            stacked.T[scores:] = direction.reshape(scores, size)
        sums = partial(self.family.sums, stacked, mode, with_moments, self.stride)
        length = self.family.curvature_length(mode, size)
        if mode == HESSIAN and self.levels and self.by_level:
            sums = partial(sums_by_level, self.family, self.levels, stacked, with_moments)
            length = self.family.n_grams * size * (size - len(self.levels))
        return self.quickest_source.total(
            sums,
            cost=(self.row_cost + self.hessian_cost * (mode == HESSIAN)) / self.stride,
            result_size=length + len(coef),
            multiple=2 * SAMPLE_RUN * self.stride,
        )

    def point(self, coef: Array, sums: Sums, mode: int, passes: int = 1) -> Point:
        """From a kernel's sums over all the blocks."""
        size, (gradient, curvature, moments) = self.shape.size, sums.totals
        if len(moments):
            self._keep_moments(moments)
        if self.scale != 1:
            gradient *= self.scale
            curvature *= self.scale
        point = Point(coef, sums.loss * self.scale, gradient, sums.worst_margin, sums.max_change)
        if mode == HESSIAN:
            point.hessian = self._hessian(curvature.reshape(self.family.n_grams, size, -1))
        elif mode == DIAGONAL:
            point.diagonal = curvature.reshape(-1, 2, size)
        self.counter.add(passes)
        return point

    def _hessian(self, grams: Array) -> Hessian:
        if self.levels and grams.shape[2] < self.shape.size:
            return LevelHessian.of(self.family.by_scores(grams), self.levels)
        algebra.mirror(grams)
        if self.levels:
            return LevelHessian.of_squares(grams, self.levels, self.family)
        return Hessian(self.family.hessian(grams))


def _first_rows(stride: int, block: Block) -> Block:
    return block.cut(slice(0, len(block.y) // stride))


def _only_columns(chosen: Array, block: Block) -> Block:
    return block._replace(design=block.design.only_columns(chosen))


def _used_columns(block: Block) -> Array:
    return block.design.used_columns()


def _sum_of_squares(coef: Array, block: Block) -> float:
    return float(np.sum(block.design.times(coef[None]) ** 2 * block.weight_column()))
