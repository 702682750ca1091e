"""The Hessian of a model with a large category, which holds no square of its levels."""

from functools import cached_property

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import factor_cost
from fastlogit.design.levels import level_grams, total_level_grams
from fastlogit.design.source import Source
from fastlogit.families.family import Family, Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import GRADIENT
from fastlogit.solver.cholesky import ROUNDING_FLOOR, times_transposed
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.schur import Bordered, SchurFactor

_WIDEST_SQUARE = 1000  # columns


def square_is_cheap(rows: int, size: int) -> bool:
    """Whether a pass may as well add up whole Gram matrices, which it can do on a sample too."""
    return size <= _WIDEST_SQUARE and size * size <= 2 * rows


def elimination_cost(levels: range, size: int, scores: int) -> float:
    """Of a `SchurFactor`, in cycles."""
    rest = scores * (size - len(levels))
    return factor_cost(rest) + scores * len(levels) * rest * (rest / 4 + 4 * scores)


def sums_by_level(family: Family, levels: range, stacked: Array, with_moments: bool, block: Block) -> Sums:
    """`Family.sums`, with `level_grams` as the curvature."""
    sums = family.sums(stacked, GRADIENT, with_moments, 1, block)
    scores = block.design.times(stacked.T[: family.n_scores])
    if block.offset is not None:
        scores += block.offset[:, None] if block.offset.ndim == 1 else block.offset
    weights = family.curvatures(scores)
    if block.weight is not None:
        weights *= block.weight_column()
    sums.totals = sums.totals._replace(curvature=level_grams(block.design, levels, weights).ravel())
    return sums


def gram_of(source: Source, levels: range | None) -> Hessian:
    """Xᵀ·diag(w)·X."""
    if levels is None:
        return Hessian(source.gram())
    return LevelHessian.of(total_level_grams(source, levels, 1, Block.weight_column)[None], levels)


class LevelHessian(Hessian):
    def __init__(self, parts: Bordered, free: Array | None = None, ridge: Array | None = None) -> None:
        self.parts, self.ridge = parts, ridge
        self.free = np.arange(parts.size) if free is None else free

    @classmethod
    def of(cls, grams: Array, levels: range) -> "LevelHessian":
        """From a matrix like those of `level_grams` for each two scores."""
        scores, _, size, width = grams.shape
        entries = np.arange(scores * size).reshape(scores, size)
        own = slice(levels.start, levels.stop)
        cross = np.ascontiguousarray(grams[:, :, width:].transpose(0, 3, 1, 2))
        rest = grams[:, :, :width].transpose(0, 2, 1, 3).reshape(scores * width, scores * width)
        others = np.delete(entries, own, axis=1).ravel()
        return cls(Bordered(entries[:, own], others, cross.reshape(len(rest), scores, len(levels)), rest))

    @classmethod
    def of_squares(cls, grams: Array, levels: range, family: Family) -> "LevelHessian":
        """From the whole Gram matrices of a pass."""
        rest = np.r_[: levels.start, levels.stop : grams.shape[1]]
        return cls.of(family.by_scores(grams[:, np.r_[rest, levels][:, None], rest]), levels)

    @cached_property
    def matrix(self) -> Array:  # type: ignore[override]
        """A square of the levels, for steps under limits."""
        return self.loss_times(np.eye(self.parts.size))

    def on(self, free: Array, ridge: Array | None = None) -> "LevelHessian":
        return LevelHessian(self.parts, free, ridge)

    def factored(self, floor: float | Array = ROUNDING_FLOOR, drop: bool = False) -> SchurFactor:
        return SchurFactor(self.parts, self.free, self.ridge, floor, drop)

    @cached_property
    def factor(self) -> SchurFactor:
        return self.factored()

    @property
    def pivots(self) -> Array:
        """All that the levels leave of an intercept is the baseline, which is judged against a mean level."""
        parts = self.parts
        scale = np.ones(parts.size)
        scale[parts.rest_entries[parts.intercepts]] = parts.level_entries.shape[1]
        return np.minimum(self.factor.pivots * scale[self.free], 1)

    def diagonal(self) -> Array:
        parts, out = self.parts, np.empty(self.parts.size)
        out[parts.level_entries] = np.einsum("aal->al", parts.blocks)
        out[parts.rest_entries] = parts.rest.diagonal()
        return out if self.ridge is None else out + self.ridge

    def loss_times(self, rows: Array) -> Array:
        parts, out = self.parts, np.empty(rows.shape)
        on_levels, on_rest = rows[:, parts.level_entries], rows[:, parts.rest_entries]
        cross, flat = parts.cross.reshape(len(parts.rest), -1), (len(rows), parts.level_entries.size)
        own = np.einsum("abl,rbl->ral", parts.blocks, on_levels)
        out[:, parts.level_entries] = own + times_transposed(on_rest, cross.T).reshape(own.shape)
        from_levels = times_transposed(on_levels.reshape(flat), cross)
        out[:, parts.rest_entries] = from_levels + times_transposed(on_rest, parts.rest)
        return out

    def times(self, vector: Array) -> Array:
        product = self.loss_times(vector[None])[0]
        return product if self.ridge is None else product + self.ridge * vector

    def summed(self, scores: int) -> "LevelHessian":
        parts, width = self.parts, len(self.parts.rest) // scores
        cross = np.einsum("kjkl->jl", parts.cross.reshape(scores, width, scores, -1))[:, None]
        rest = np.einsum("kikj->ij", parts.rest.reshape(scores, width, scores, width))
        return LevelHessian(Bordered(parts.level_entries[:1], parts.rest_entries[:width], cross, rest))
