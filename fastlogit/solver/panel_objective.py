"""The loss of many classes, with coefficients as panels: a row for each column, and the classes along it."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import block_spans
from fastlogit.families.family import Sums
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.panel_pass import DIAGONAL, GRADIENT, PRODUCT, Panels
from fastlogit.kernels.matrix import panels
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory
from fastlogit.solver import tuning
from fastlogit.solver.objective import Objective, Point


class PanelObjective(Objective):
    """Its points hold flat panels. Products come in `dtype`, and gradients too while it is `rough`."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective.source, objective.family, objective.counter)
        self.dtype: Any = np.float64
        self.rough, self.scores = False, objective.family.n_scores
        self.pitch = panels.empty(0, self.scores, float).shape[1]
        self.row_cost = tuning.panel_row_cost(self.shape, self.pitch)
        self._kept: Array | None = None  # the rows' probabilities, in float32
        self._kept_at: Array | None = None

    def panel(self, values: Array, dtype: Any = np.float64) -> Array:
        """Of a flat panel; a copy only if the precision differs."""
        if values.dtype == dtype:
            return values.reshape(-1, self.pitch)
        out = self.empty(dtype)
        out[:] = values.reshape(-1, self.pitch)
        return out

    def empty(self, dtype: Any) -> Array:
        return panels.empty(self.shape.size, self.scores, dtype)

    def from_scores(self, values: Array) -> Array:
        """From one score after another, to a flat panel."""
        out = self.empty(np.float64)
        out[:, : self.scores], out[:, self.scores :] = self.by_score(values).T, 0
        return out.ravel()

    def to_scores(self, values: Array) -> Array:
        return self.panel(values)[:, : self.scores].T.ravel()

    def at(self, coef: Array, direction: Array | None = None, mode: int = GRADIENT) -> Point:
        sums = self._pass(GRADIENT, self.dtype if self.rough else np.float64, coef, direction)
        gradient = self.panel(sums.totals.gradient).ravel()
        return Point(coef, sums.loss, gradient, sums.worst_margin, sums.max_change)

    def hessian_times(self, coef: Array, vector: Array) -> Array:
        return self._pass(PRODUCT, self.dtype, coef, vector).totals.gradient

    def diagonal(self, coef: Array) -> Array:
        """Xᵀh and (X²)ᵀh, where h is each row's curvature in each class."""
        return self._pass(DIAGONAL, self.dtype, coef, None).totals.gradient.reshape(2, -1, self.pitch)

    def _pass(self, mode: int, dtype: Any, coef: Array, direction: Array | None) -> Sums:
        none = np.empty((0, self.pitch), dtype)
        if mode == GRADIENT:
            self._kept_at, self._kept = coef, self._room_to_keep()
        kept = self._kept if self._kept_at is coef else None
        given = Panels(
            self.panel(coef, dtype) if mode == GRADIENT or kept is None else none,
            none if direction is None else self.panel(direction, dtype),
        )
        self.counter.add()
        function = partial(self.family.panel_sums, mode, given)
        # Dense rows leave enough blocks to share out even if each is long.
        result_size = (self.shape.size // 2 + 2 * self.shape.numeric) * self.pitch
        if kept is None:
            return self.source.total(
                partial(function, np.empty((0, self.pitch), np.float32)),
                cost=self.row_cost,
                result_size=result_size,
            )
        spans = block_spans(len(kept), self.row_cost, result_size)
        return threads.fold(partial(self._with_kept, function, kept), spans, operator.iadd)

    def _with_kept(self, function: Callable[[Array, Any], Sums], kept: Array, span: slice) -> Sums:
        part: Block = self.source.parts.held[0]
        return function(kept[span], replace(self.source, parts=InMemory(part.cut(span))).only_block())

    def _room_to_keep(self) -> Array | None:
        """None if the rows are not in memory, or their probabilities would take too much of it."""
        held, (rows, _, numeric, scattered) = self.source.parts.held, self.shape
        allowed = tuning.KEPT_BYTES + tuning.KEPT_BYTES_BY_ENTRY * rows * (numeric + scattered)
        if len(held) != 1 or rows * self.pitch * 4 > allowed:
            return None
        if self._kept is not None:
            return self._kept
        return panels.empty(len(held[0].y), self.scores, np.float32)
