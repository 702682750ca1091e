"""The Hessian of a model with absorbed effects, which come before the design's columns in every vector.

No row is in two groups of one category, so the largest category's block is diagonal, and is eliminated. What
that leaves of the others is solved by conjugate gradients. This gives each design column's regression on the
effects, and so the Schur complement, which is small and dense.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastlogit.design.groups import Links, widened
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads
from fastlogit.solver.cholesky import ROUNDING_FLOOR, Cholesky, times, times_transposed
from fastlogit.solver.hessian import Hessian

TIGHT = 1e-8  # what conjugate gradients may leave, as a share of what the effects leave of a column
# Added to the diagonal, as a share of it: a shift from one category to another has no curvature at all.
_SHIFT_DAMPING = 1e-12
_LEAST_LEFT, _LEAST_SHARE = 1e-10, 1e-30  # of a column's curvature
_MOST_PRODUCTS = 20_000
_LEAST_RUN, _RUN_NUMBERS = 512, 1 << 15  # of the groups that are transposed at once, within the cache
_WIDE, _LONG_RUN = 128, 4096  # a product of so many columns and groups is blocked for the cache by itself


class Curvature(NamedTuple):
    """What a pass adds up. With h for each row's curvature:"""

    gram: Array  # Xᵀ·diag(h)·X
    cross: Array  # Xᵀh over each group's rows. The intercept's column is the effects' diagonal
    group_gradient: Array
    ranges: list[range]  # each category's groups, the largest category first
    links: Links | None  # if there are several categories
    by_row: Array  # h, in their order


class Regression(NamedTuple):
    """Of the design's columns on the effects. The intercept's place is taken by the gradient."""

    coef: Array  # by group and column, `widened`
    complement: Array  # the Gram matrix of what it leaves of the columns
    solved: bool


def regress(curvature: Curvature, tolerance: float, damping: Array, start: Array | None) -> Regression:
    gram, cross, gradient, ranges, _, _ = curvature
    size, diagonal, right = len(gram), cross[:, 0] + damping, widened(cross)
    right[:, 0] = gradient
    inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 1e-290)[:, None]
    if len(ranges) == 1:
        coef, solved, unsolved = right * inverse, True, np.zeros(gram.shape)
    else:
        system, first = _Others(curvature, inverse, damping + _SHIFT_DAMPING * diagonal), ranges[0].stop
        coef, residual, solved = system.solve(right, tolerance, start)
        # With this term, the complement errs only by the square of what was left unsolved.
        residual += system.damping * coef[first:] * (damping[first:, None] == 0)
        unsolved = times_transposed(coef[first:, :size].T, residual[:, :size].T)
    complement = gram - unsolved
    run = _LONG_RUN if size >= _WIDE else max(_LEAST_RUN, _RUN_NUMBERS // size)
    for some in threads.spans(len(cross), run):
        complement -= times_transposed(cross[some].T, coef[some, :size].T)
    complement[0] = complement[:, 0] = 0
    return Regression(coef, (complement + complement.T) / 2, solved)


class _Others:
    """The equations of the other categories' effects, once the largest category's are eliminated."""

    def __init__(self, curvature: Curvature, inverse: Array, damping: Array) -> None:
        self.curvature, self.first = curvature, curvature.ranges[0].stop
        self.inverse, self.damping = inverse, damping[self.first :, None]

    def _completed_product(self, table: Array, right: Array | None = None) -> Array:
        """Set the largest category's rows of `table` to solve their equations; give the others' product."""
        links, weights = self.curvature.links, self.curvature.by_row
        assert links is not None
        return (
            links.eliminated(weights, self.inverse[:, 0], right, table) + self.damping * table[self.first :]
        )

    def solve(self, right: Array, tolerance: float, start: Array | None) -> tuple[Array, Array, bool]:
        """For all columns at once: the solution, its residual, and whether that meets the tolerance."""
        first, inverse, gram = self.first, self.inverse[self.first :], self.curvature.gram
        coef, direction = np.zeros(right.shape), np.zeros(right.shape)
        if start is not None:
            coef[first:, 1:] = start[first:, 1:]
        residual = right[first:] - self._completed_product(coef, right)
        whole = widened(gram.diagonal()[None])[0]
        left = whole - _dots(right, coef) - _dots(coef[first:], residual)
        of_gradient = float(np.einsum("l,l,l->", right[:, 0], right[:, 0], self.inverse[:, 0]))
        last = np.full(len(whole), np.inf)
        for _ in range(_MOST_PRODUCTS):
            scaled = residual * inverse
            energy, scale = _dots(residual, scaled), np.maximum(left, _LEAST_LEFT * whole)
            scale[0] = of_gradient
            if not (active := energy > tolerance**2 * scale).any():
                return coef, residual, True
            direction[first:] = (scaled + direction[first:] * (energy / last)) * active
            product = self._completed_product(direction)
            along = _dots(direction[first:], product)
            length = np.divide(energy, along, out=np.zeros(len(along)), where=along > 0)
            if not length.any():
                break
            coef += direction * length
            residual -= product * length
            left, last = left - length * energy, np.where(active, energy, np.inf)
        return coef, residual, False


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("lj,lj->j", a, b)


@dataclass
class AbsorbedHessian(Hessian):
    """It is solved for one vector, the gradient of its own pass. `free` has only design columns."""

    curvature: Curvature
    regression: Regression
    free: Array
    ridge: Array | None = None

    def on(self, free: Array, ridge: Array | None = None) -> "AbsorbedHessian":
        return AbsorbedHessian(self.curvature, self.regression, free, ridge)

    def diagonal(self) -> Array:
        return np.concatenate([self.curvature.cross[:, 0], self.curvature.gram.diagonal()])

    def factored(self, floor: float | Array = ROUNDING_FLOOR, drop: bool = False) -> "AbsorbedFactor":  # type: ignore[override]
        return AbsorbedFactor(self, floor, drop)

    @cached_property
    def factor(self) -> "AbsorbedFactor":  # type: ignore[override]
        return self.factored()


class AbsorbedFactor:
    """Like `Cholesky` on the free columns, with the effects before them all."""

    def __init__(self, hessian: AbsorbedHessian, floor: float | Array, drop: bool) -> None:
        gram, (coef, complement, _) = hessian.curvature.gram, hessian.regression
        self._effects, self._size, self._coef = len(coef), len(gram), coef
        order = hessian.free - self._effects
        ridge = np.zeros(len(gram)) if hessian.ridge is None else hessian.ridge[self._effects :]
        complement, whole = complement + np.diag(ridge), gram.diagonal() + ridge
        np.fill_diagonal(complement, np.maximum(complement.diagonal(), _LEAST_SHARE * whole))
        left = np.divide(complement.diagonal(), whole, out=np.ones(len(whole)), where=whole > 0)[order]
        self.columns = Cholesky(complement, order, floor=floor / left, drop=drop)
        self.pivots = self.columns.pivots * left

    def newton_direction(self, slope: Array) -> Array:
        """`slope` is the pass's gradient, with the ridge's."""
        of_effects, of_columns = np.split(slope, [self._effects])
        explained = np.einsum("lj,l->j", self._coef, of_effects)[: self._size]
        return self._completed(self.columns.solve(of_columns - explained), 0)

    def regression(self, place: int) -> Array:
        """The coefficients by which the effects and the earlier columns explain one."""
        return self._completed(self.columns.regression(place), self.columns.order[place])

    def _completed(self, on_columns: Array, column: int) -> Array:
        effects = self._coef[:, column] - times(self._coef, widened(on_columns[None])[0])
        return np.concatenate([effects, on_columns])
