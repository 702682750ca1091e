"""The loss of two classes on sparse rows in memory, with each row's score and curvature kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import block_spans
from fastlogit.families import Binomial, Multinomial
from fastlogit.families.family import Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import sparse_pass
from fastlogit.kernels.families.tile_pass import GRADIENT, Targets, Totals
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime import threads
from fastlogit.solver import tuning
from fastlogit.solver.objective import Objective, Point

_NOTHING = np.zeros(0)
_BYTES_BY_ROW = 48  # a score and a curvature, at three points


def sparse_block(objective: Objective) -> Block | None:
    """All the rows, if they are one sparse matrix in memory and their classes have no order."""
    source = objective.source
    if not isinstance(objective.family, Binomial | Multinomial) or source.is_computed or source.shape.numeric:
        return None
    if len(source.parts.held) != 1 or source.parts.held[0].design.sparse is None:
        return None
    return source.only_block()


def rows_of(block: Block) -> SparseRows:
    design = block.design
    assert design.sparse is not None
    return design.sparse._replace(starts=design.sparse.starts[design.first : design.end + 1])


def can_keep_rows(objective: Objective) -> bool:
    rows, _, _, scattered = objective.shape
    allowed = tuning.KEPT_BYTES + tuning.KEPT_BYTES_BY_ENTRY * rows * scattered
    return objective.family.n_scores == 1 and rows * _BYTES_BY_ROW <= allowed


class Scored(NamedTuple):
    coef: Array
    scores: Array  # with the offset


@dataclass(slots=True, kw_only=True)
class KeptPoint(Point):
    scores: Array
    curvature: Array
    drift: float = math.inf  # the most that any row has changed since `diagonal` was taken
    path: tuple[Scored, ...] = ()  # where earlier fits ended, the latest first


class _Part(NamedTuple):
    span: slice
    rows: SparseRows
    targets: Targets
    size: int


class SparseObjective(Objective):
    """Changes are measured, and products taken, from the point last given to `stand_at`."""

    def __init__(self, objective: Objective, block: Block) -> None:
        super().__init__(objective.source, objective.family, objective.counter)
        self._whole, self.block = objective, block
        self.origin: KeptPoint | None = None
        rows, size = len(block.y), self.shape.size
        shared = rows * self.shape.scattered > tuning.LEAST_SHARED_ENTRIES
        spans = block_spans(rows, self.row_cost, size) if shared else [slice(0, rows)]
        self._parts = [_Part(span, rows_of(part := block.cut(span)), part.targets(), size) for span in spans]

    def moments(self) -> Array:
        return self._whole.moments()

    def stand_at(self, point: KeptPoint) -> bool:
        """Returns whether the point's diagonal was stale, and so has been taken anew."""
        self.origin = point
        if point.drift <= tuning.STALE_DIAGONAL:
            return False
        if self.block.offset is None and not point.coef[1:].any():  # all the rows have one score
            moments = self.moments() * (point.curvature.sum() / self.moments()[0, 0])
        else:
            moments = self.block.design.with_squares_of_ones(self._pass(_moments, point.curvature))
        point.diagonal, point.drift = moments.reshape(1, 2, -1), 0.0
        return True

    def start_at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        self.moments()  # which checks that X is finite
        return self.at(coef)

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> KeptPoint:
        scores, curvature = np.empty(len(self.block.y)), np.empty(len(self.block.y))
        origin = None if direction is None else self.origin
        earlier = scores if origin is None else origin.scores
        sums = self._pass(_gradient, coef if coef[1:].any() else coef[:1], earlier, scores, curvature)
        gradient = sums.totals.gradient
        point = KeptPoint(
            coef, sums.loss, gradient, sums.worst_margin, 0.0, scores=scores, curvature=curvature
        )
        if origin is not None:
            point.max_change, point.drift = sums.max_change, origin.drift + sums.max_change
            point.diagonal, point.path = origin.diagonal, origin.path
        return point

    def hessian_times(self, coef: Array, vector: Array) -> Array:
        assert self.origin is not None and self.origin.coef is coef
        return self._pass(_product, self.origin.curvature, vector)

    def _pass(self, function: Callable[..., Any], *arguments: Array) -> Any:
        self.counter.add()
        return threads.fold(partial(function, *arguments), self._parts)


def _gradient(coef: Array, earlier: Array, scores: Array, curvature: Array, part: _Part) -> Sums:
    span, rows, targets, size = part
    out, work = np.zeros(size), np.empty(sparse_pass.WORK)
    found = sparse_pass.add_gradient(
        rows, targets, coef, earlier[span], scores[span], curvature[span], work, out
    )
    return Sums(*found, Totals(out, _NOTHING, _NOTHING))


def _product(curvature: Array, vector: Array, part: _Part) -> Array:
    out, work = np.zeros(part.size), np.empty(sparse_pass.TILE_ROWS)
    sparse_pass.add_hessian_product(part.rows, curvature[part.span], vector, work, out)
    return out


def _moments(weights: Array, part: _Part) -> Array:
    out = np.zeros((2, part.size))
    sparse_pass.add_moments(part.rows, part.rows.values, weights[part.span], out)
    return out
