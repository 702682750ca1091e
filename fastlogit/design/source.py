"""Rows as the solver meets them: a function is applied to each block, and the results are added in order."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from fastlogit.design.block import Block
from fastlogit.design.cost import BLOCK_MULTIPLE, Shape, block_spans
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory, Parts

Result = TypeVar("Result")
Stage: TypeAlias = Callable[[Block], Block]


@dataclass(frozen=True)
class Source:
    """Each part is a block. It is cut into smaller ones, which each go through the stages in order."""

    parts: Parts
    shape: Shape
    stages: tuple[Stage, ...] = ()

    @classmethod
    def of(cls, block: Block) -> "Source":
        return cls(InMemory(block), block.design.shape)

    @property
    def in_memory(self) -> bool:
        return bool(self.parts.held)

    def then(self, stage: Stage, **shape: Any) -> "Source":
        """With one more stage, which treats each row by itself. `shape` says what it changes."""
        return Source(self.parts, self.shape._replace(**shape), (*self.stages, stage))

    def by_part(self, change: Stage, **shape: Any) -> "Source":
        """With a change to whole parts, made once if they are in memory. It must commute with the stages."""
        return Source(self.parts.map(change), self.shape._replace(**shape), self.stages)

    def only_block(self) -> Block | None:
        """All the rows, if they lie in memory as one block."""
        return _staged(self.stages, *self.parts.held) if len(self.parts.held) == 1 else None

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
        spans = partial(
            block_spans, cost=cost or self.shape.row_cost(), result_size=result_size, multiple=multiple
        )
        return self.parts.total(partial(_total_of_part, self.stages, function, add, spans), add)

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


def _total_of_part(
    stages: tuple[Stage, ...],
    function: Callable[[Block], Result],
    add: Callable[[Result, Result], Result],
    spans: Callable[[int], list[slice]],
    part: Block,
) -> Result:
    return threads.fold(lambda span: function(_staged(stages, part.cut(span))), spans(len(part.y)), add)


def _moments(block: Block) -> Array:
    return block.design.moments(block.weight_column())[0]


def _gram(block: Block) -> Array:
    return block.design.gram(block.weight_column())[0]


def _gram_times(vectors: Array, block: Block) -> Array:
    return block.design.transposed_times(block.design.times(vectors) * block.weight_column())
