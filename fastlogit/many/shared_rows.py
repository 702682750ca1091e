"""One X, and the passes over it that several fits share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import summarise
from fastlogit.kernels.inputs import scans
from fastlogit.kernels.many import shared
from fastlogit.kernels.many.shared import NO_LOSS, UNWEIGHTED, WEIGHTED, Sums
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.many.plan import Plan
from fastlogit.many.rows import Rows
from fastlogit.many.small import survey

_SPAN_WORK = 1 << 22  # rows times squared columns, in a task
_LEAST_SPAN = 1 << 15
_TILE_ROWS, _GRAM_TILE_ROWS = 128, 256


class Outcome(NamedTuple):
    """One fit's own values for every row."""

    events: Array
    weight: Array | None
    totals: tuple[float, float]  # the weight of the non-events and of the events
    n_rows: int
    meat: Callable[[Array], Array] | None = None  # of its sandwich, at some coefficients

    @classmethod
    def of(cls, events: Array, weight: Array | None) -> "Outcome":
        if weight is None:
            total = summarise(events).total
            return cls(events, None, (len(events) - total, total), len(events))
        totals = scans.split_weight(describe(events), describe(weight), len(events))
        return cls(events, weight, totals, int(np.count_nonzero(weight)))


class SharedRows:
    def __init__(self, plan: Plan, rows: Rows) -> None:
        self.spec, self.offset, self.weight = plan.spec, rows.offset, rows.weight
        self.design = plan.spec.design(rows.features)
        edges, self.centre = np.array([0, self.design.rows]), self.design.numeric.centre[None]
        columns = survey(self.design, rows.weight, edges, self.centre)
        self.moments, self.largest = columns.moments.reshape(2, -1), columns.largest[0]
        size = max(_LEAST_SPAN, _SPAN_WORK // self.spec.size**2)
        size = -(-self.design.rows // -(-self.design.rows // size))  # equal spans
        self.spans = threads.spans(self.design.rows, size + -size % _GRAM_TILE_ROWS)

    def sums(
        self,
        outcomes: Sequence[Outcome],
        coef: Array,
        grams: int = 0,
        moments: int = 0,
        measured: Array | bool = True,
    ) -> Sums:
        """One pass. The leading fits also get Hessians and moments, and those `measured` their loss."""
        (count, size), by_column = coef.shape, np.array(coef.T, order="C")
        table = np.array([(*describe(o.events), *describe(o.weight)) for o in outcomes], np.int64)
        weighted = np.array([o.weight is not None and o.weight.dtype != bool for o in outcomes])
        losses = np.where(measured, np.where(weighted, WEIGHTED, UNWEIGHTED), NO_LOSS).astype(np.int64)
        tile_rows = _GRAM_TILE_ROWS if grams else _TILE_ROWS

        def over(span: slice) -> Sums:
            numeric, categories, _, rows = self.design.cut(span).kernel_arguments(tile_rows)
            shapes = count, count, (count, size), (grams, size * size), (moments, 2 * size)
            out = Sums(*(np.zeros(shape) for shape in shapes))
            work, offset = shared.workspace(tile_rows, size, count), describe(self.offset)
            shared.shared_pass(numeric, categories, rows, table, losses, offset, by_column, work, out)
            return out

        sums = threads.fold(over, self.spans, lambda a, b: Sums(*map(np.add, a, b)))
        hessians = sums.grams.reshape(grams, size, size)
        algebra.mirror(hessians)
        return sums._replace(grams=hessians, moments=self.design.with_squares_of_ones(sums.moments))
