"""The loss of two classes with absorbed effects, which come before the design's columns in every vector."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.groups import GroupSums, Links, keys_of, scores_with_effects
from fastlogit.design.levels import ROW_COST
from fastlogit.design.source import Source
from fastlogit.families import Family
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.kernels.families import absorbed, tile_pass
from fastlogit.kernels.families.tile_pass import HESSIAN
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.matrix.products import spare_groups
from fastlogit.solver.absorbed_hessian import Curvature
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.objective import Objective, Passes, Point

_TILE_ROWS = 256


@dataclass(slots=True, kw_only=True)
class AbsorbedPoint(Point):
    curvature: Curvature


@dataclass
class _Sums:
    loss: float
    worst_margin: float
    max_change: float
    gradient: Array
    gram: Array
    group_gradient: GroupSums
    cross: GroupSums
    by_row: list[Array]

    def __iadd__(self, other: "_Sums") -> "_Sums":
        self.loss += other.loss
        self.worst_margin = max(self.worst_margin, other.worst_margin)
        self.max_change = max(self.max_change, other.max_change)
        self.gradient += other.gradient
        self.gram += other.gram
        self.group_gradient += other.group_gradient
        self.cross += other.cross
        self.by_row += other.by_row
        return self


class AbsorbedObjective(Objective):
    """`ranges` has each category's groups, the largest first. Every pass adds up the Hessian.

    With several categories, each row's groups and curvature are held here, so that conjugate gradients need
    no pass over the design.
    """

    def __init__(
        self, source: Source, family: Family, counter: Passes, ranges: list[range], links: Links | None = None
    ) -> None:
        super().__init__(source, family, counter)
        self.ranges, self.effects = ranges, ranges[-1].stop
        if links is None and len(ranges) > 1:
            links = Links.of(
                np.concatenate(list(source.parts.gather(partial(_codes, len(ranges))))), len(ranges[0])
            )
        self.links = links

    def in_basis(self, basis: Basis) -> "AbsorbedObjective":
        source = self.over(self.source, basis)
        return AbsorbedObjective(source, self.family, self.counter, self.ranges, self.links)

    def over(self, source: Source, basis: Basis) -> Source:
        """`Basis.source`, for combinations that include effects."""
        if not (added := len(basis.replaced)):
            return source
        stage = partial(_append_combinations, len(self.ranges), self.effects, basis.combinations)
        return source.then(stage, size=source.shape.size + added, numeric=source.shape.numeric + added)

    def at(self, coef: Array, direction: Array | None = None, mode: int = HESSIAN) -> AbsorbedPoint:
        size, count = self.shape.size, len(self.ranges)
        stacked = np.column_stack([coef, np.zeros(len(coef)) if direction is None else direction])
        sums = self.source.total(
            partial(_block_sums, count, self.effects, stacked),
            cost=self.row_cost + self.hessian_cost + ROW_COST * count,
            result_size=2 * (self.effects + size) * size,  # the groups' sums are dear, being out of the cache
        )
        self.counter.add()
        algebra.mirror(gram := sums.gram.reshape(1, size, size))
        group_gradient = sums.group_gradient.for_all()
        by_row = self.links.ordered(np.concatenate(sums.by_row)) if self.links else np.zeros(0)
        return AbsorbedPoint(
            coef,
            sums.loss,
            np.concatenate([group_gradient, sums.gradient]),
            sums.worst_margin,
            sums.max_change,
            curvature=Curvature(
                gram[0], sums.cross.for_all(), group_gradient, self.ranges, self.links, by_row
            ),
        )

    def worst_change(self, direction: Array) -> float:
        """The most by which the direction moves any row away from its outcome."""
        return self.source.total(partial(_worst_change, len(self.ranges), self.effects, direction), max)


def _codes(count: int, block: Block) -> Array:
    return keys_of(block).shared_codes()[:, :count]


def _block_sums(count: int, groups: int, stacked: Array, block: Block) -> _Sums:
    design, keys, size = block.design, keys_of(block), block.design.size
    effects, tile_rows = keys.own(stacked, count), _TILE_ROWS
    by_group = np.zeros(len(effects)), np.zeros((len(effects) + spare_groups(size), size))
    out = absorbed.Outputs(np.zeros(size), np.zeros(size * size), *by_group, np.empty(design.rows))
    loss, worst_margin, max_change = absorbed.accumulate(
        *design.kernel_arguments(tile_rows),
        block.targets(),
        read_only(keys.codes),
        count,
        stacked[groups:].copy(),
        read_only(effects),
        np.empty(2 * tile_rows, np.int64),
        tile_pass.workspace(tile_rows, len(design.numeric.centre), 1),
        out,
    )
    gradient = GroupSums.of(keys, groups, out.group_gradient)
    cross = GroupSums.of(keys, groups, out.cross[: len(effects)])
    by_row = [out.curvature] * (count > 1)
    return _Sums(loss, worst_margin, max_change, out.gradient, out.gram, gradient, cross, by_row)


def _append_combinations(count: int, groups: int, combinations: Array, block: Block) -> Block:
    columns = [scores_with_effects(block, count, each[groups:], each) for each in combinations]
    return block._replace(design=block.design.with_columns(np.column_stack(columns)))


def _worst_change(count: int, groups: int, direction: Array, block: Block) -> float:
    change = scores_with_effects(block, count, direction[groups:], direction)
    away = np.maximum(change * (block.y < 1), -change * (block.y > 0))
    return float(away[block.weight_column()[:, 0] > 0].max(initial=0.0))
