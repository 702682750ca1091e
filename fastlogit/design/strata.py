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
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import strata
from fastlogit.kernels.matrix.products import workspace
from fastlogit.kernels.matrix.strata import FIRST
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
        return _fill(design, np.empty((design.rows, design.size - 1)))
    return design.owners[0][design.first : design.end] if design.size > 1 else np.zeros((design.rows, 0))


def within_strata(whole: Block) -> tuple[StrataSource, Array]:
    """Also the root mean square of what centring took from each column, which sets its rounding error."""
    edges, rows, size = edges_of(whole.y), len(whole.y), whole.design.size
    block_rows = max(min(_BLOCK_NUMBERS // size, rows // _LEAST_BLOCKS), _LEAST_BLOCK_ROWS, 2 * size)
    cuts = np.unique(edges[edges.searchsorted(np.append(np.arange(0, rows, block_rows), rows))]).tolist()
    # One large array gets large pages, which fill far faster than many small ones.
    kept = np.empty((rows, size - 1)) if rows * size <= _MOST_KEPT else None

    def part_at(span: slice) -> tuple[Block, Array]:
        block = whole.cut(span)
        design, squares = _centred(block, None if kept is None else kept[span])
        if kept is None:
            design = _centred_on_demand(block, design.shape)
        return block.with_design(design), squares

    parts, squares = zip(*threads.run(part_at, [slice(*ends) for ends in pairwise(cuts)]), strict=True)
    source = StrataSource(InMemory(*parts), Shape(rows, size, size - 1, 0), is_computed=True)
    return source, np.sqrt(np.append(0, sum(squares)) / rows)


def _fill(design: Design, matrix: Array) -> Array:
    """With the columns after the intercept."""
    rows, width = matrix.shape
    if design.categories is None and design.sparse is None:
        numeric, _, _, span = design.kernel_arguments(design.tile_rows(0))
        strata.copy_rows(numeric, span, workspace(span.tile_rows, width), matrix)
    else:
        matrix[:] = design.sums_by_group(np.ones((rows, 1)), np.arange(rows), rows)[0, :, 1:]
    return matrix


def _centred(block: Block, room: Array | None = None) -> tuple[Design, Array]:
    rows, width = len(block.y), block.design.size - 1
    matrix = _fill(block.computed().design, np.empty((rows, width)) if room is None else room)
    squares = np.zeros(strata.padded(width))
    strata.centre(block.y, matrix, squares)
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
