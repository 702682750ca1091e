"""The loss on a working set of sparse columns, which are copied so that each can be read by itself."""

from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.families.family import softmax_of
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import GRADIENT
from fastlogit.kernels.matrix import by_column
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.sparse_objective import rows_of

_BYTES_BY_ENTRY, _BYTES_BY_SCORE = 12, 72
_LEAST_SHARE = 1e-10  # that the other classes count as having, so that it can be divided by


def bytes_needed(objective: Objective, entries: int) -> int:
    return entries * _BYTES_BY_ENTRY + objective.shape.rows * objective.family.n_scores * _BYTES_BY_SCORE


def entries_by_column(block: Block) -> Array:
    counts = np.zeros(block.design.size, np.int64)
    counts[0] = len(block.y)
    by_column.count_entries(rows_of(block), counts[1:])
    return counts


class Curvature(NamedTuple):
    """Of each row's loss in its scores. All have a row for each score."""

    own: Array  # in that score alone: the weight times the next two
    share: Array  # of the score's class
    rest: Array  # of the other classes


class ColumnObjective(Objective):
    """Of the `chosen` design columns, the intercept first. `counts` has the entries of all the columns."""

    def __init__(self, objective: Objective, block: Block, chosen: Array, counts: Array) -> None:
        super().__init__(objective.source, objective.family)
        rows, starts = len(block.y), np.append(0, np.cumsum(counts[chosen])).astype(np.uint32)
        self.shape = self.shape._replace(size=len(chosen), scattered=starts[-1] / rows - 1)
        numbers, values = np.empty(starts[-1] + 1, np.uint32), np.empty(starts[-1] + 1)
        numbers[:rows], values[:rows] = np.arange(rows), 1
        places = np.full(len(counts), starts[-1])
        places[chosen] = starts[:-1]
        by_column.copy_columns(rows_of(block), places[1:], numbers, values)
        self.columns = SparseRows(starts, numbers, values, rows, one_signed=False)
        self._block, self._weights = block, block.weight_column()[:, 0]
        self._used = slice(None) if block.weight is None else block.weight > 0
        self._last: tuple[Array, Array] | None = None

    def times(self, coef: Array) -> Array:
        """A row for each score."""
        scores = np.zeros((self.family.n_scores, len(self._weights)))
        for own, out in zip(self.by_score(coef), scores, strict=True):
            by_column.add_scores(self.columns, own, out)
        return scores

    def transposed_times(self, vectors: Array, chosen: list[Array] | None = None) -> Array:
        """For each score, its row of `vectors` times its `chosen` columns, or all of them."""
        out = np.zeros((len(vectors), self.shape.size))
        for k, vector in enumerate(np.ascontiguousarray(vectors)):
            columns = np.arange(self.shape.size) if chosen is None else chosen[k]
            by_column.transposed_times(self.columns, columns, vector, out[k])
        return out.ravel()

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        scores, change = self._scores(coef), 0.0
        loss, residuals = self.family.loss_and_residuals(scores.T, self._block)
        if direction is not None:
            changes = self.times(direction)[:, self._used]
            change = (np.abs(changes) if len(changes) == 1 else np.ptp(changes, axis=0)).max()
        worst_margin = -self.family.margins(scores.T, self._block.y)[self._used].min()
        self.counter.add()
        return Point(coef, loss, self.transposed_times(residuals.T), worst_margin, change)

    def start_at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        return self.at(coef)

    def stand_at(self, point: Point, entries: Array) -> None:
        """Give the point its diagonal. That, and products from now on, cover only these entries."""
        size, scores = self.shape.size, self._scores(point.coef)
        self.moving = [entries[entries // size == k] - k * size for k in range(len(scores))]
        if len(scores) == 1:  # which of two classes has the share makes no difference
            odds = np.exp(-np.abs(scores))
            share = odds / (1 + odds)
        else:
            share = softmax_of(scores, axis=0)
        rest = np.maximum(1 - share, _LEAST_SHARE)
        self.curvature = Curvature(self._weights * share * rest, share, rest)
        point.diagonal = np.zeros((len(scores), 2, size))
        for columns, weights, out in zip(self.moving, self.curvature.own, point.diagonal, strict=True):
            by_column.moments(self.columns, columns, weights, out)

    def hessian_times(self, coef: Array, vector: Array) -> Array:
        changes, (own, share, _) = self.times(vector), self.curvature
        if len(changes) == 1:
            changes *= own
        else:
            changes -= np.einsum("ki,ki->i", share, changes)
            changes *= share * self._weights
        return self.transposed_times(changes, self.moving)

    def _scores(self, coef: Array) -> Array:
        if self._last is None or self._last[0] is not coef:
            offset = self._block.offset
            self._last = coef, self.times(coef) if offset is None else self.times(coef) + offset.T
        return self._last[1]
