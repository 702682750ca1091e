"""Rows in strata. A block holds whole strata, and its columns are centred within each.

Centring fills in every column that any row of a stratum has. Where that is still few of them, as with a
category of many levels, the block is sparse, and all the rows of a stratum have entries in the same columns.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.computed import Computed, Plan
from fastlogit.design.cost import BLOCK_MULTIPLE, Shape, block_spans
from fastlogit.design.design import Design, design_of
from fastlogit.design.entries import as_sparse, copy_numbers
from fastlogit.design.source import Result, Source
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.inputs.features import Features, take
from fastlogit.inputs.sparse_rows import sparse_rows
from fastlogit.kernels.matrix import strata
from fastlogit.kernels.matrix.indices import narrowed
from fastlogit.kernels.matrix.strata import FIRST
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory

_BLOCK_NUMBERS, _LEAST_BLOCKS, _LEAST_BLOCK_ROWS = 1 << 18, 8, 1024
_LEAST_SPARSE_SIZE, _SPARSE_SHARE = 48, 1 / 3  # of the columns, that a stratum may have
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


def columns_of(block: Block) -> Features:
    """Those after the intercept, of a block of a `StrataSource`."""
    design, rows = block.design, len(block.y)
    if design.sparse is not None:
        has_added = len(design.numeric.centre)  # the solver may add columns, or pick dense ones
        return Features(rows, sparse=(_centred_sparse(block)[0] if has_added else design).sparse)
    if len(design.numeric.separate):
        return Features(rows, _fill(design, np.empty((rows, design.size - 1))))
    matrix = design.owners[0][design.first : design.end] if design.size > 1 else np.zeros((rows, 0))
    return Features(rows, matrix)


def within_strata(whole: Block) -> tuple[StrataSource, Array]:
    """Also the root mean square of what centring took from each column, which sets its rounding error."""
    edges, rows, size = edges_of(whole.y), len(whole.y), whole.design.size
    shape = _centred_shape(whole.design.shape, np.diff(edges))
    if shape.scattered:
        centred = _centred_sparse
        block_rows = block_spans(rows, shape.row_cost() + shape.gram_cost(), size**2)[0].stop
    else:
        centred = _centred
        block_rows = max(min(_BLOCK_NUMBERS // size, rows // _LEAST_BLOCKS), _LEAST_BLOCK_ROWS, 2 * size)
    cuts = np.unique(edges[edges.searchsorted(np.append(np.arange(0, rows, block_rows), rows))]).tolist()
    keeps = rows * (shape.scattered or size) <= _MOST_KEPT
    # One large array gets large pages, which fill far faster than many small ones.
    room = np.empty((rows, shape.numeric)) if keeps and not shape.scattered else None

    def part_at(span: slice) -> tuple[Block, Array]:
        block = whole.cut(span)
        design, squares = centred(block) if room is None else _centred(block, room[span])
        return block.with_design(design if keeps else _on_demand(centred, block, design.shape)), squares

    parts, squares = zip(*threads.run(part_at, [slice(*ends) for ends in pairwise(cuts)]), strict=True)
    source = StrataSource(InMemory(*parts), shape, is_computed=True)
    return source, np.sqrt(np.append(0, sum(squares)) / rows)


def _centred_shape(given: Shape, sizes: Array) -> Shape:
    """Sparse if a stratum has few of the columns even when no two of its rows share one."""
    rows, size, numeric, scattered = given
    if scattered and size >= _LEAST_SPARSE_SIZE:
        entries = numeric + float(np.average(np.minimum(sizes * scattered, size), weights=sizes))
        if entries <= _SPARSE_SHARE * size:
            return Shape(rows, size, 0, entries)
    return Shape(rows, size, size - 1, 0)


def _fill(design: Design, matrix: Array) -> Array:
    """With the columns after the intercept."""
    if design.categories is None and design.sparse is None:
        return copy_numbers(design, matrix)
    rows = len(matrix)
    matrix[:] = design.sums_by_group(np.ones((rows, 1)), np.arange(rows), rows)[0, :, 1:]
    return matrix


def _centred(block: Block, room: Array | None = None) -> tuple[Design, Array]:
    rows, width = len(block.y), block.design.size - 1
    matrix = _fill(block.computed().design, np.empty((rows, width)) if room is None else room)
    squares = np.zeros(strata.padded(width))
    strata.centre(block.y, matrix, squares)
    return design_of(rows, np.zeros(width), matrix), squares[:width]


def _centred_sparse(block: Block) -> tuple[Design, Array]:
    given, width = as_sparse(block.computed().design)[:, 1:], block.design.size - 1
    given.eliminate_zeros()
    by_stratum = by_strata(block.y, np.ones(len(block.y), bool)) @ given.astype(bool)
    by_stratum.sort_indices()
    pattern = sparse_rows(by_stratum[np.cumsum(block.y >= FIRST) - 1])
    values, squares = np.zeros(len(pattern.columns)), np.zeros(width)
    centred = narrowed(pattern._replace(values=read_only(values), one_signed=False))
    entries = narrowed(sparse_rows(given)._replace(values=read_only(given.data)))
    scratch = np.empty(width, np.int64), np.zeros(strata.padded(width))
    strata.centre_sparse(block.y, entries, centred, values, *scratch, squares)
    return design_of(len(block.y), np.zeros(0), sparse=centred), squares


def by_strata(y: Array, factors: Array) -> Any:
    """The SciPy array that adds up each stratum's rows, times their factors."""
    from scipy.sparse import csr_array

    return csr_array((factors, np.arange(len(y)), edges_of(y)))


def _on_demand(centred: Callable[[Block], tuple[Design, Array]], block: Block, shape: Shape) -> Computed:
    def compute(span: slice, places: Array | None) -> Design:
        assert places is None  # `StrataSource` takes its own samples
        return centred(block.cut(span))[0]

    return Computed.of(Plan(compute, lambda span: np.zeros(0, np.intp), shape))


def _sample(stride: int, parts: tuple[Block, ...]) -> Block:
    columns, pieces, skipped = [], [], 0
    for part in parts:
        edges = edges_of(part.y)
        starts, ends = edges[skipped:-1:stride], edges[skipped + 1 :: stride]
        sizes, skipped = ends - starts, (skipped - len(edges) + 1) % stride
        rows = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        columns.append(columns_of(part.computed()).take(rows))
        pieces.append([take(values, rows) for values in (part.y, part.weight, part.offset, part.group)])
    by_row = (None if own[0] is None else np.concatenate(own) for own in zip(*pieces, strict=True))
    return Block(_stacked(columns), *by_row)  # type: ignore[arg-type]


def _stacked(columns: list[Features]) -> Design:
    rows = sum(own.rows for own in columns)
    if sparse := [own.sparse.to_scipy() for own in columns if own.sparse is not None]:
        from scipy.sparse import vstack

        return design_of(rows, np.zeros(0), sparse=sparse_rows(vstack(sparse)))
    matrix = np.concatenate([own.matrix for own in columns if own.matrix is not None])
    return design_of(rows, np.zeros(matrix.shape[1]), matrix)
