"""Columns of any kind side by side, as the kernels read them, and the products over their rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array, read_only
from fastlogit.kernels import passes, threads
from fastlogit.kernels.columns import KINDS, address_of, describe
from fastlogit.kernels.dense import ROW_GROUP

_NO_MATRIX = (0, 0, 0, 0, 0)
NO_COLUMNS = np.zeros((0, 3), np.int64)

# Costs are in rough CPU cycles. A block should outweigh handing it to a thread, yet be one of many.
_LEAST_BLOCK_COST, _MOST_BLOCK_COST = 300_000, 3_000_000


class SparseRows(NamedTuple):
    """Compressed sparse rows with sorted, unsigned indices. `values` is None if all are 1."""

    starts: Array
    columns: Array
    values: Array | None
    width: int
    one_signed: bool

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        signed = f"i{self.columns.itemsize}"
        values = np.ones(len(self.columns), np.float32) if self.values is None else self.values
        arrays = values, self.columns.view(signed), self.starts.view(signed)
        return csr_array(arrays, shape=(len(self.starts) - 1, self.width))


class Design(NamedTuple):
    """The rows from `first` to `end` of an intercept, then categories or sparse columns, then numbers.

    It holds addresses, so it is valid only in the process that made it.
    """

    first: int
    end: int
    size: int  # coefficients for each score
    centre: Array  # subtracted from the numeric columns
    matrix: tuple[int, int, int, int, int]
    separate: Array
    codes: tuple[Array, Array] | None
    sparse: SparseRows | None
    owners: Any  # keeps the memory behind the addresses alive

    @property
    def rows(self) -> int:
        return self.end - self.first

    def scattered_per_row(self) -> float:
        """The mean number of category and sparse entries in a row."""
        if self.sparse is not None:
            return len(self.sparse.columns) / max(1, len(self.sparse.starts) - 1)
        return 0 if self.codes is None else len(self.codes[0])

    def cut(self, span: slice) -> "Design":
        return Design(self.first + span.start, self.first + span.stop, *self[2:])

    def with_columns(self, extra: Array) -> "Design":
        """More numeric columns, given for this design's rows."""
        added = np.array([describe(column) for column in extra.T], np.int64)
        added[:, 0] -= self.first * added[:, 1]
        return self._replace(
            size=self.size + len(added),
            centre=np.append(self.centre, np.zeros(len(added))),
            separate=np.concatenate([self.separate, added]),
            owners=(self.owners, extra),
        )

    def only_columns(self, chosen: Array) -> "Design":
        """Some of the numeric columns, of a design that has no other kind."""
        address, stride, column_stride, kind, width = self.matrix
        table = np.array([address, stride, kind]) + np.arange(width)[:, None] * [column_stride, 0, 0]
        separate = np.concatenate([table, self.separate])[chosen]
        return self._replace(
            size=1 + len(chosen), centre=self.centre[chosen], matrix=_NO_MATRIX, separate=separate
        )

    def only_intercept(self) -> "Design":
        return design_of(self.rows, self.centre[:0])

    def tile_rows(self, outputs: int, for_gram: bool = False) -> int:
        """As many rows as keep a tile in the first-level cache; more where columns lie apart."""
        width = len(self.centre) + 2 * outputs + 4
        if self.rows > 1024 and (len(self.separate) or abs(self.matrix[2]) > abs(self.matrix[1])):
            rows = 512 if width <= 64 else 128
        else:
            rows = min(256, max(1, 3200 // width // ROW_GROUP) * ROW_GROUP)
        # A Gram matrix is updated once a tile.
        return max(rows, 128 if len(self.centre) < 48 else 256) if for_gram else rows

    def arguments(self, tile_rows: int, step: int = 1) -> tuple[Any, ...]:
        """The leading arguments of the kernels in `passes`, to visit each `step`-th tile."""
        places = None if self.codes is None else np.empty((len(self.codes[0]), tile_rows), np.uint32)
        rows = values = None
        if self.sparse is not None:
            rows, values = (self.sparse.starts, self.sparse.columns), self.sparse.values
        span = (self.first, self.end, tile_rows, tile_rows * step)
        return (self.matrix, self.separate, self.centre), self.codes, places, rows, values, span

    def score_into(
        self, out: Array, coef: Array, offset: Array | None = None, probability: bool = False
    ) -> bool:
        """Write the rows' scores or probabilities, on this thread. Returns whether all are finite."""
        tile_rows = self.tile_rows(len(coef))
        work = passes.workspace(tile_rows, len(self.centre), len(coef))
        coef = np.ascontiguousarray(coef.T)
        coef = read_only(coef) if coef.flags.writeable else coef
        arguments: tuple[Any, ...] = (
            *self.arguments(tile_rows),
            describe(offset),
            coef,
            probability,
            work,
            out,
        )
        return passes.score(*arguments)

    def scores(self, coef: Array, offset: Array | None = None, probability: bool = False) -> Array:
        """X·b for each row b of `coef`, as columns."""
        out = np.empty((self.rows, len(coef)))
        self.score_into(out, coef, offset, probability)
        return out

    def score_on_pool(self, coef: Array, offset: Array | None, probability: bool) -> tuple[Array, bool]:
        """The scores or probabilities of many rows, and whether all are finite."""
        out = np.empty((self.rows, len(coef)))
        if len(out) <= ROW_GROUP:
            return out, self.score_into(out, coef, offset, probability)

        coef = np.asfortranarray(coef)  # as the kernel reads it, so that no block need copy it

        def score(span: slice) -> bool:
            return self.cut(span).score_into(out[span], coef, part_of(offset, span), probability)

        cost = row_cost(len(self.centre), self.scattered_per_row(), len(coef))
        return out, all(threads.run(score, block_spans(self.rows, cost)))


def design_of(
    rows: int,
    centre: Array,
    matrix: Array | None = None,
    numbers: Sequence[Array] = (),
    categories: Sequence[tuple[Array, Array]] = (),
    levels: int = 0,
    sparse: SparseRows | None = None,
) -> Design:
    """A category is its codes and the table from them to coefficient numbers, of which there are `levels`."""
    described = _NO_MATRIX if matrix is None else describe_matrix(matrix)
    separate = np.array([describe(column) for column in numbers], np.int64) if numbers else NO_COLUMNS
    if len(separate) > 1:
        steps = np.diff(separate, axis=0)
        # A frame that wraps one matrix hands out its columns evenly spaced.
        if (steps == [steps[0, 0], 0, 0]).all():
            address, stride, kind = separate[0].tolist()
            described, separate = (address, stride, int(steps[0, 0]), kind, len(separate)), NO_COLUMNS
    codes = None
    if categories:
        starts = np.cumsum([0, *(len(table) for _, table in categories)])
        table = [(*describe(c)[:2], c.itemsize, at) for (c, _), at in zip(categories, starts, strict=False)]
        codes = (
            np.array(table, np.int64),
            np.concatenate([table for _, table in categories]).astype(np.uint32),
        )
    size = 1 + levels + len(centre) + (0 if sparse is None else sparse.width)
    return Design(0, rows, size, centre, described, separate, codes, sparse, (matrix, numbers, categories))


def describe_matrix(matrix: Array) -> tuple[int, int, int, int, int]:
    row_stride, column_stride = matrix.strides
    return address_of(matrix), row_stride, column_stride, KINDS[matrix.dtype], matrix.shape[1]


def part_of(values: Array | None, span: slice) -> Array | None:
    return None if values is None else values[span]


def row_cost(numeric: int, scattered: float, outputs: int) -> float:
    """The cost of a row's share of a gradient."""
    return numeric * (0.8 + 0.2 * outputs) + (3 * scattered + 6) * outputs


def gram_cost(numeric: int, scattered: float, outputs: int) -> float:
    """The further cost of a row's share of a Hessian."""
    one = numeric * (numeric + 12) / 28 + 1.5 * scattered * (numeric + 1 + scattered / 2) + 2
    return one * max(1, outputs * (outputs - 1) // 2)


def block_spans(rows: int, cost: float, result_size: int = 0, multiple: int = 256) -> list[slice]:
    """Cut rows into blocks by their cost alone, so that sums do not depend on the threads."""
    total = rows * cost
    if total < 2 * _LEAST_BLOCK_COST:
        return [slice(0, rows)]
    block_cost = max(min(max(total / 16, _LEAST_BLOCK_COST), _MOST_BLOCK_COST), 60 * result_size)
    blocks = max(int(total / block_cost), total > 20 * result_size)
    # An even count keeps two threads equally busy to the end.
    size = -(-rows // max(1, blocks + blocks % 2))
    return threads.spans(rows, size + -size % multiple)
