"""Rows as the solver meets them: a function is applied to each block, and the results are added in order."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

from fastlogit.design.block import Block
from fastlogit.design.computed import Computed
from fastlogit.design.cost import BLOCK_MULTIPLE, Shape, block_spans
from fastlogit.design.design import Design
from fastlogit.design.indicators import indicator_shape, indicators_fit, with_indicators
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory, Parts

Result = TypeVar("Result")
Stage: TypeAlias = Callable[[Block], Block]
_LEAST_COMPUTED_BLOCKS, _LEAST_COMPUTED_ROWS = 4, 2048


@dataclass(frozen=True)
class Source:
    """Each part is a block. It is cut into smaller ones, which each go through the stages in order."""

    parts: Parts
    shape: Shape
    stages: tuple[Stage, ...] = ()
    is_computed: bool = False  # the parts' designs are `Computed`, and each block's is made before its stages
    stride: int = 1  # of such parts, only each so many-th run of rows is made

    @classmethod
    def of(cls, block: Block) -> "Source":
        return cls(InMemory(block), block.design.shape, is_computed=isinstance(block.design, Computed))

    @property
    def in_memory(self) -> bool:
        return bool(self.parts.held)

    def then(self, stage: Stage, **shape: Any) -> "Source":
        """With one more stage, which treats each row by itself. `shape` says what it changes."""
        return replace(self, shape=self.shape._replace(**shape), stages=(*self.stages, stage))

    def by_part(self, change: Stage, **shape: Any) -> "Source":
        """With a change to whole parts, made once if they are in memory. It must commute with the stages."""
        return replace(self, parts=self.parts.map(change), shape=self.shape._replace(**shape))

    def sampled(self, stride: int) -> "Source":
        """Each `stride`-th run of computed rows. Other rows are sampled by the kernel, where they lie."""
        shape = self.shape._replace(rows=self.shape.rows // stride)
        return replace(self, shape=shape, stride=self.stride * stride)

    def can_hold_indicators(self) -> bool:
        """Whether there are categories in memory, and room for a column for each level."""
        held = self.parts.held
        return bool(held) and held[0].design.categories is not None and indicators_fit(self.shape)

    @cached_property
    def with_indicators(self) -> "Source":
        return replace(self, parts=self.parts.map(with_indicators), shape=indicator_shape(self.shape))

    def only_block(self) -> Block | None:
        """All the rows, if they lie in memory as one block."""
        if len(self.parts.held) != 1:
            return None
        (whole,) = self.parts.held
        if isinstance(whole.design, Computed) and whole.design.rows > whole.design.most_rows():
            return None
        return _staged(self.stages, whole.computed(self.stride))

    def total(
        self,
        function: Callable[[Block], Result],
        add: Callable[[Result, Result], Result] = operator.iadd,
        cost: float | None = None,
        result_size: int = 0,
        multiple: int = BLOCK_MULTIPLE,
    ) -> Result:
        """`cost` is the function's for one row, and `result_size` counts the numbers it returns.

        Blocks start at a `multiple` of rows.
        """
        spans = partial(_spans, cost or self.shape.row_cost(), result_size, multiple, self.stride)
        return self.parts.total(partial(_total_of_part, self.stages, self.stride, function, add, spans), add)

    def moments(self) -> Array:
        """Xᵀw and (X²)ᵀw, as two rows."""
        return self.total(_moments, result_size=2 * self.shape.size)

    def gram(self) -> Array:
        """Xᵀ·diag(w)·X."""
        cost = self.shape.row_cost() + self.shape.gram_cost()
        return self.total(_gram, cost=cost, result_size=self.shape.size**2)

    def gram_times(self, vectors: Array) -> Array:
        """`gram()` times each row, in one pass."""
        cost = self.shape.row_cost(len(vectors))
        return self.total(partial(_gram_times, vectors), cost=cost, result_size=vectors.size)


def _staged(stages: tuple[Stage, ...], block: Block) -> Block:
    for stage in stages:
        block = stage(block)
    return block


def _spans(cost: float, result_size: int, multiple: int, stride: int, design: Design) -> list[slice]:
    if not isinstance(design, Computed):
        return block_spans(design.rows, cost, result_size, multiple)
    # Computing a block takes many calls, so it is as long as its scratch and sharing among threads allow.
    share = max(design.rows // (_LEAST_COMPUTED_BLOCKS * stride), _LEAST_COMPUTED_ROWS)
    rows = min(design.most_rows(result_size), share)
    return threads.spans(design.rows, (rows + -rows % multiple) * stride)


def _total_of_part(
    stages: tuple[Stage, ...],
    stride: int,
    function: Callable[[Block], Result],
    add: Callable[[Result, Result], Result],
    spans: Callable[[Design], list[slice]],
    part: Block,
) -> Result:
    def of_span(span: slice) -> Result:
        return function(_staged(stages, part.cut(span).computed(stride)))

    return threads.fold(of_span, spans(part.design), add)


def _moments(block: Block) -> Array:
    return block.design.moments(block.weight_column())[0]


def _gram(block: Block) -> Array:
    return block.design.gram(block.weight_column())[0]


def _gram_times(vectors: Array, block: Block) -> Array:
    return block.design.transposed_times(block.design.times(vectors) * block.weight_column())
