"""Rows in strata. A block holds whole strata, and its columns are dense and centred within each."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.computed import Computed, Plan
from fastlogit.design.cost import BLOCK_MULTIPLE, Shape
from fastlogit.design.design import Design, design_of
from fastlogit.design.source import Result, Source
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.kernels.families import conditional
from fastlogit.kernels.families.conditional import FIRST
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory

_BLOCK_NUMBERS, _LEAST_BLOCKS, _LEAST_BLOCK_ROWS = 1 << 18, 8, 1024
_MOST_KEPT = 1 << 27  # numbers; beyond this, each pass centres the columns again


class StrataSource(Source):
    """Its parts are cut at the edges of strata, and no further."""

    def total(
        self,
        function: Callable[[Block], Result],
        add: Callable[[Result, Result], Result] = operator.iadd,
        cost: float | None = None,
        result_size: int = 0,
        multiple: int = BLOCK_MULTIPLE,
    ) -> Result:
        def of_part(part: Block) -> Result:
            block = part.computed()
            for stage in self.stages:
                block = stage(block)
            return function(block)

        return self.parts.total(of_part, add)

    def sampled(self, stride: int) -> "StrataSource":
        """Each `stride`-th stratum."""
        if stride == 1:
            return self
        parts = self.parts.held
        runs = [parts[start : start + stride] for start in range(0, len(parts), stride)]
        blocks = threads.run(partial(_sample, stride), runs)
        shape = self.shape._replace(rows=sum(len(block.y) for block in blocks))
        return replace(self, parts=InMemory(*blocks), shape=shape)


def edges_of(y: Array) -> Array:
    """Where each stratum starts, then where the last ends."""
    return np.append(np.flatnonzero(y >= FIRST), len(y))


def matrix_of(design: Design) -> Array:
    """The columns after the intercept, of a block of a `StrataSource`."""
    if len(design.numeric.separate):  # the solver has added or picked columns
        return np.ascontiguousarray(_dense(design)[:, 1:])
    return design.owners[0][design.first : design.end] if design.size > 1 else np.zeros((design.rows, 0))


def within_strata(whole: Block) -> tuple[StrataSource, Array]:
    """Also the root mean square of what centring took from each column, which sets its rounding error."""
    edges, rows, size = edges_of(whole.y), len(whole.y), whole.design.size
    block_rows = max(min(_BLOCK_NUMBERS // size, rows // _LEAST_BLOCKS), _LEAST_BLOCK_ROWS, 2 * size)
    cuts = np.unique(edges[edges.searchsorted(np.append(np.arange(0, rows, block_rows), rows))]).tolist()

    def part_at(span: slice) -> tuple[Block, Array]:
        block = whole.cut(span)
        design, squares = _centred(block)
        if rows * size > _MOST_KEPT:
            design = _centred_on_demand(block, design.shape)
        return block.with_design(design), squares

    parts, squares = zip(*threads.run(part_at, [slice(*ends) for ends in pairwise(cuts)]), strict=True)
    source = StrataSource(InMemory(*parts), Shape(rows, size, size - 1, 0), is_computed=True)
    return source, np.sqrt(np.append(0, sum(squares)) / rows)


def _dense(design: Design) -> Array:
    return design.sums_by_group(np.ones((design.rows, 1)), np.arange(design.rows), design.rows)[0]


def _centred(block: Block) -> tuple[Design, Array]:
    rows, width = len(block.y), block.design.size - 1
    matrix, squares = np.empty((rows, width)), np.zeros(conditional.padded(width))
    design = block.computed().design
    given = design.owners[0]
    is_plain = isinstance(given, np.ndarray) and design.size == 1 + given.shape[1] and given.dtype == float
    dense = given[design.first : design.end] if is_plain and given.flags.c_contiguous else _dense(design)
    conditional.centre(block.y, read_only(dense), matrix, squares)
    return design_of(rows, np.zeros(width), matrix), squares[:width]


def _centred_on_demand(block: Block, shape: Shape) -> Computed:
    def compute(span: slice, places: Array | None) -> Design:
        assert places is None  # `StrataSource` takes its own samples
        return _centred(block.cut(span))[0]

    return Computed.of(Plan(compute, lambda span: np.zeros(0, np.intp), shape))


def _sample(stride: int, parts: tuple[Block, ...]) -> Block:
    pieces, skipped = [], 0
    for part in parts:
        edges = edges_of(part.y)
        starts, ends = edges[skipped:-1:stride], edges[skipped + 1 :: stride]
        sizes, skipped = ends - starts, (skipped - len(edges) + 1) % stride
        rows = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        by_row = matrix_of(part.computed().design), part.y, part.weight, part.offset, part.group
        pieces.append([None if values is None else values.take(rows, axis=0) for values in by_row])
    matrix, *others = (None if own[0] is None else np.concatenate(own) for own in zip(*pieces, strict=True))
    assert matrix is not None
    return Block(design_of(len(matrix), np.zeros(matrix.shape[1]), matrix), *others)  # type: ignore[arg-type]
