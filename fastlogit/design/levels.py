"""Products with a design that has a large category, in room and time that grow only as its levels do.

`levels` is the category's design columns. The other columns are the rest, and begin with the intercept.
"""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, design_of
from fastlogit.design.source import Source
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.kernels.matrix.categorical import LOOKUP_START
from fastlogit.kernels.matrix.indicators import number_levels

_TILE_ROWS = 1024
ROW_COST = 30  # cycles, to find a row's level and add to that level's sums


def split(design: Design, levels: range) -> tuple[Array, Design]:
    """Each row's level, numbered from zero, and the design of the rest."""
    width, categories = design.size - len(levels), design.categories
    if not design.rows:
        return np.zeros(0, np.int64), design_of(0, np.zeros(width - 1), np.zeros((0, width - 1)))
    if categories is None:
        return _split_sparse(design, levels)
    columns, lookup = categories.columns, categories.lookup
    firsts = lookup[columns[:, LOOKUP_START]]
    large = (firsts >= levels.start) & (firsts < levels.stop)
    alone = design._replace(categories=categories._replace(columns=columns[large]))
    numbers = np.empty(design.rows, np.int64)
    _, category, _, span = alone.kernel_arguments(_TILE_ROWS)
    number_levels(category, span, levels.start, numbers)
    others = None
    if not large.all():
        at, kept = int(large.argmax()), columns[~large]
        start, end = np.append(columns[:, LOOKUP_START], len(lookup))[at : at + 2]
        kept[at:, LOOKUP_START] -= end - start
        table = np.concatenate([lookup[:start], lookup[end:] - np.uint32(len(levels))])
        others = categories._replace(columns=kept, lookup=table)
    return numbers, design._replace(size=width, categories=others)


def _split_sparse(design: Design, levels: range) -> tuple[Array, Design]:
    """Beside a scattered term, a category is one of the entries that every sparse row has."""
    sparse = design.sparse
    assert sparse is not None and sparse.values is not None
    rows = len(sparse.starts) - 1
    places, first = sparse.columns.reshape(rows, -1), levels.start - 1  # counted from after the intercept
    at = int(np.argmax(places[0] >= first))
    columns = np.delete(places, at, axis=1)
    columns[:, at:] -= len(levels)
    others = sparse._replace(
        starts=read_only(np.arange(rows + 1, dtype=sparse.starts.dtype) * columns.shape[1]),
        columns=read_only(columns.ravel()),
        values=read_only(np.delete(sparse.values.reshape(rows, -1), at, axis=1).ravel()),
        width=sparse.width - len(levels),
    )
    numbers = places[design.first : design.end, at].astype(np.int64) - first
    return numbers, design._replace(size=design.size - len(levels), sparse=others)


def level_grams(design: Design, levels: range, weights: Array) -> Array:
    """For each column of `weights`, the rest's columns of the Gram matrix: the rest's rows, then the levels'.

    The levels' own block is diagonal, and equals their entries in the intercept's column.
    """
    numbers, rest = split(design, levels)
    return np.concatenate([rest.gram(weights), rest.sums_by_group(weights, numbers, len(levels))], axis=1)


def total_level_grams(source: Source, levels: range, count: int, weights_of: Any) -> Array:
    """`level_grams` of all the rows, where `weights_of` gives a block's `count` columns of weights."""
    shape = source.shape
    return source.total(
        partial(_block_grams, levels, weights_of),
        cost=shape.row_cost(count) + count * (shape.gram_cost() + ROW_COST),
        result_size=count * shape.size * (shape.size - len(levels)),
    )


def _block_grams(levels: range, weights_of: Any, block: Block) -> Array:
    return level_grams(block.design, levels, weights_of(block))


def sums_by_cell(source: Source, levels: range, groups: int, values_of: Any) -> Any:
    """The sums of each column of `values_of(block)` over the rows that share a level and a group.

    They are a SciPy CSR array with a column for each group, and for each kind of value a row for each level.
    """
    cells = partial(_block_cells, levels, groups, values_of)
    # Adding two sparse results copies both, so blocks are few.
    return source.total(cells, cost=source.shape.row_cost(), result_size=source.shape.rows // 8)


def _block_cells(levels: range, groups: int, values_of: Any, block: Block) -> Any:
    from scipy.sparse import csr_array

    values, (numbers, _) = values_of(block).T, split(block.design, levels)
    rows = numbers + len(levels) * np.arange(len(values))[:, None]
    columns = np.tile(numbers if block.group is None else block.group, len(values))
    return csr_array((values.ravel(), (rows.ravel(), columns)), shape=(len(values) * len(levels), groups))
