"""Rows as the solver meets them: a function is applied to each block, and the results are added in order."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

from fastlogit.data.arrays import Array
from fastlogit.data.design import Design, block_spans, gram_cost, part_of, row_cost
from fastlogit.data.partitions import InMemory, Partitions
from fastlogit.kernels import threads
from fastlogit.kernels.columns import describe
from fastlogit.kernels.passes import Targets

Result = TypeVar("Result")


class Block(NamedTuple):
    design: Design
    y: Array  # the share of events, or for three classes or more the class number
    weight: Array | None = None
    offset: Array | None = None  # a column for each score, or a vector
    group: Array | None = None  # cluster or fold numbers

    def cut(self, span: slice) -> "Block":
        if span.stop - span.start == len(self.y):
            return self
        weight, offset, group = (part_of(values, span) for values in self[2:])
        return Block(self.design.cut(span), self.y[span], weight, offset, group)

    def targets(self) -> Targets:
        """As the kernels read them."""
        offset_step = 0 if self.offset is None else self.offset.strides[-1]
        return describe(self.y), describe(self.weight), describe(self.offset), offset_step

    def reweighted(self, factor: Array) -> "Block":
        return self._replace(weight=factor if self.weight is None else self.weight * factor)


class Shape(NamedTuple):
    rows: int
    size: int  # coefficients for each score, with the intercept and the baseline levels
    numeric: int
    scattered: float  # mean category and sparse entries in a row
    outputs: int  # scores for a row: 1, or the number of classes from three on

    def row_cost(self) -> float:
        return row_cost(self.numeric, self.scattered, self.outputs)

    def gram_cost(self) -> float:
        return gram_cost(self.numeric, self.scattered, self.outputs)


@dataclass(frozen=True)
class Source:
    """`views` turn a stored part into one block, without copying. `edits` then change each piece of it."""

    parts: Partitions
    shape: Shape
    views: tuple[Callable[[Any], Block], ...] = ()
    edits: tuple[Callable[[Block], Block], ...] = ()

    @classmethod
    def of(cls, block: Block, outputs: int) -> "Source":
        design = block.design
        return cls(
            InMemory(block),
            Shape(design.rows, design.size, len(design.centre), design.scattered_per_row(), outputs),
        )

    @property
    def in_memory(self) -> bool:
        return bool(self.parts.held)

    def only_block(self) -> Block | None:
        """All the rows, if they lie in memory as one block."""
        if len(self.parts.held) != 1:
            return None
        return reduce(lambda block, edit: edit(block), self.edits, self.parts.held[0])

    def total(
        self,
        function: Callable[[Block], Result],
        add: Callable[[Result, Result], Result] = operator.iadd,
        cost: float | None = None,
        result_size: int = 0,
        multiple: int = 256,
    ) -> Result:
        """`cost` is the function's for one row, and `result_size` counts the numbers it returns.

        Blocks start at a `multiple` of rows.
        """
        sizing = (cost or self.shape.row_cost(), result_size, multiple)
        return self.parts.total(partial(_total_of_part, self.views, self.edits, function, add, sizing), add)

    def viewed(self, view: Callable[[Any], Block], **shape: Any) -> "Source":
        changed = self.shape._replace(**shape)
        if self.in_memory:
            return Source(InMemory(*self.parts.gather(view)), changed, (), self.edits)
        return Source(self.parts, changed, (*self.views, view), self.edits)

    def edited(self, edit: Callable[[Block], Block], **shape: Any) -> "Source":
        return replace(self, shape=self.shape._replace(**shape), edits=(*self.edits, edit))


def _total_of_part(
    views: tuple[Callable[[Any], Block], ...],
    edits: tuple[Callable[[Block], Block], ...],
    function: Callable[[Block], Result],
    add: Callable[[Result, Result], Result],
    sizing: tuple[float, int, int],
    part: Any,
) -> Result:
    for view in views:
        part = view(part)

    spans = block_spans(len(part.y), *sizing)
    if len(spans) == 1 and not edits:
        return function(part)

    def apply(span: slice) -> Result:
        block = part.cut(span)
        for edit in edits:
            block = edit(block)
        return function(block)

    return threads.fold(apply, spans, add)
