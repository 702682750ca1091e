"""Columns of any kind side by side, as the kernels read them, and the products over their rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design import pairs
from fastlogit.design.cost import Shape, block_spans
from fastlogit.inputs.arrays import Array, read_only
from fastlogit.kernels.matrix import algebra, passes
from fastlogit.kernels.matrix.categorical import Categories, room_for_cross
from fastlogit.kernels.matrix.dense import MOST_VECTORS, ROW_GROUP, Numeric
from fastlogit.kernels.matrix.indices import narrowed
from fastlogit.kernels.matrix.passes import IDENTITY
from fastlogit.kernels.matrix.products import Span, spare_groups, workspace
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import KINDS, address_of, describe

_NO_MATRIX = (0, 0, 0, 0, 0)
_NO_COLUMNS, _NO_GROUPS = np.zeros((0, 3), np.int64), np.zeros(0, np.int64)
_NO_NUMBERS = Numeric(*_NO_MATRIX, _NO_COLUMNS, np.zeros(0))
_NO_PLACES = np.zeros((0, 0), np.uint32)
_FEW_NUMBERS = 1 << 14  # to read so few in place would save a microsecond, for a second of compiling
_FIRST_CACHE = 3200  # numbers that a tile may keep in the first-level cache


class Design(NamedTuple):
    """The rows from `first` to `end` of an intercept, then categories or sparse columns, then numbers.

    It holds addresses, so it is valid only in the process that made it. Coefficients come as a row for each
    score, and vectors over the rows as columns.
    """

    first: int
    end: int
    size: int  # columns
    numeric: Numeric
    categories: Categories | None
    sparse: SparseRows | None
    owners: Any  # keeps the memory behind the addresses alive

    @property
    def rows(self) -> int:
        return self.end - self.first

    @property
    def shape(self) -> Shape:
        if self.sparse is not None:
            scattered = len(self.sparse.columns) / max(1, len(self.sparse.starts) - 1)
        else:
            scattered = 0 if self.categories is None else len(self.categories.columns)
        return Shape(self.rows, self.size, len(self.numeric.centre), scattered)

    def cut(self, span: slice) -> "Design":
        first, _, *columns = self
        return Design(first + span.start, first + span.stop, *columns)  # type: ignore[arg-type]

    def with_columns(self, extra: Array) -> "Design":
        """More numeric columns, given for this design's rows."""
        added = np.array([(at - self.first * step, step, kind) for at, step, kind in map(describe, extra.T)])
        numeric = self.numeric._replace(
            separate=np.concatenate([self.numeric.separate, added]),
            centre=np.append(self.numeric.centre, np.zeros(len(added))),
        )
        return self._replace(size=self.size + len(added), numeric=numeric, owners=(self.owners, extra))

    def only_columns(self, chosen: Array) -> "Design":
        """The intercept and others: any of a dense design's, or all that a sparse one has entries in."""
        if self.sparse is not None:
            numbers = np.zeros(self.sparse.width, self.sparse.columns.dtype)
            numbers[chosen[1:] - 1] = np.arange(len(chosen) - 1)
            sparse = self.sparse._replace(
                columns=read_only(numbers[self.sparse.columns]), width=len(chosen) - 1
            )
            return self._replace(size=len(chosen), sparse=sparse)
        kept = chosen[1:] - 1
        numeric = Numeric(*_NO_MATRIX, self.numeric_columns()[kept], self.numeric.centre[kept])
        return self._replace(size=len(chosen), numeric=numeric)

    def numeric_columns(self) -> Array:
        """A `Column` in each row."""
        address, stride, column_stride, kind, width, separate, _ = self.numeric
        table = np.array([address, stride, kind]) + np.arange(width)[:, None] * [column_stride, 0, 0]
        return np.concatenate([table, separate])

    def used_columns(self) -> Array:
        """The mask of the intercept and the columns in which a sparse design has entries."""
        used = np.full(self.size, self.sparse is None)
        if self.sparse is not None:
            starts, columns = self.sparse.starts, self.sparse.columns
            used[0] = used[1:][columns[starts[self.first] : starts[self.end]]] = True
        return used

    def tile_rows(self, vectors: int, for_gram: bool = False) -> int:
        """As many rows as keep a tile in the first-level cache; more where columns lie apart."""
        _, row_stride, column_stride, _, _, separate, centre = self.numeric
        width = len(centre) + 2 * vectors + 4
        if self.end - self.first > 1024 and (len(separate) or abs(column_stride) > abs(row_stride)):
            rows = 512 if width <= 64 else 128
        else:
            rows = min(256, max(1, _FIRST_CACHE // width // ROW_GROUP) * ROW_GROUP)
        # A Gram matrix is updated once a tile.
        return max(rows, 128 if len(centre) < 48 else 256) if for_gram else rows

    def kernel_arguments(self, tile_rows: int, stride: int = 1) -> tuple[Numeric, Any, Any, Span]:
        """What every pass takes first, to visit each `stride`-th tile."""
        span = Span(self.first, self.end, tile_rows, tile_rows * stride)
        return self.numeric, self._categories_with_room(tile_rows), self.sparse, span

    def _categories_with_room(self, tile_rows: int) -> Categories | None:
        if self.categories is None:
            return None
        columns, lookup, _, _ = self.categories
        room = room_for_cross(len(columns), tile_rows, self.size - len(self.numeric.centre))
        return Categories(columns, lookup, np.empty((len(columns), tile_rows), np.uint32), np.empty(room))

    def times(self, coef: Array, offset: Array | None = None, link: int = IDENTITY) -> Array:
        """X·b + offset for each row b of `coef`, through the link."""
        out = np.empty((self.rows, len(coef)))
        self.times_into(out, coef, offset, link)
        return out

    def times_into(self, out: Array, coef: Array, offset: Array | None, link: int) -> bool:
        """Write `times` to `out`, and return whether all scores are finite."""
        tile_rows = self.tile_rows(len(coef)) if len(out) > ROW_GROUP else ROW_GROUP
        by_column, small = np.ascontiguousarray(coef.T), self.end * self.size <= _FEW_NUMBERS
        return passes.times(
            tuple(self.numeric),
            self._categories_with_room(tile_rows),
            self.sparse,
            (self.first, self.end, tile_rows, tile_rows),
            describe(offset),
            read_only(by_column) if by_column.flags.writeable else by_column,
            link,
            None if small and self.categories is None and self.sparse is None else True,
            workspace(tile_rows, 1 + len(coef) + len(self.numeric.centre)),
            out,
        )

    def times_on_pool(self, out: Array, coef: Array, offset: Array | None, link: int) -> bool:
        """`times_into` for many rows."""
        if len(out) <= ROW_GROUP:
            return self.times_into(out, coef, offset, link)
        coef = np.asfortranarray(coef)  # as the kernel reads it, so that no block need copy it

        def fill(span: slice) -> bool:
            return self.cut(span).times_into(out[span], coef, part_of(offset, span), link)

        return all(threads.run(fill, block_spans(len(out), self.shape.row_cost(len(coef)))))

    def quadratic(self, matrix: Array) -> Array:
        """xᵀ·matrix·x for each row x."""
        out = np.empty((self.rows, 1))
        self.times_into(out, matrix, None, passes.QUADRATIC)
        return out[:, 0]

    def transposed_times(self, vectors: Array) -> Array:
        """Xᵀ·v for each column v, as rows."""
        return self._products(passes.TRANSPOSED, vectors, 1)[:, 0]

    def gram(self, weights: Array) -> Array:
        """Xᵀ·diag(w)·X for each column w."""
        grams = self._products(passes.GRAM, weights, self.size)
        algebra.mirror(grams)
        return grams

    def moments(self, weights: Array) -> Array:
        """Xᵀ·w and (X²)ᵀ·w for each column w."""
        return self.with_squares_of_ones(self._products(passes.MOMENTS, weights, 2))

    def sums_by_group(self, vectors: Array, groups: Array, count: int) -> Array:
        """For each column v, Xᵀ·v over the rows of each of `count` groups."""
        height, groups = count + spare_groups(self.size), np.require(groups, np.int64, ["C", "W"])
        return self._products(passes.BY_GROUP, vectors, height, groups)[:, :count]

    def with_squares_of_ones(self, moments: Array) -> Array:
        """Complete a kernel's pairs of sums and squares, which lack those of columns of zeros and ones."""
        has_values = self.sparse is not None and self.sparse.values is not None
        ones = 1 if has_values else self.size - len(self.numeric.centre)
        both = moments.reshape(-1, 2, self.size)
        both[:, 1, :ones] = both[:, 0, :ones]
        return both

    def _products(self, product: int, vectors: Array, height: int, groups: Array = _NO_GROUPS) -> Array:
        count = vectors.shape[1]
        out, tile_rows = np.zeros((count, height, self.size)), self.tile_rows(count, product == passes.GRAM)
        work = workspace(tile_rows, MOST_VECTORS + count + len(self.numeric.centre))
        step = vectors.strides[1]
        _, categories, _, span = arguments = self.kernel_arguments(tile_rows)
        if product == passes.GRAM and pairs.pays_apart(categories, span, count):
            pairs.add_pairs(categories, span, np.array(vectors.T, float, order="C"), out)
            product = passes.GRAM_BUT_PAIRS
        passes.add_products(*arguments, describe(vectors), step, product, groups, work, out)
        return out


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
    if matrix is None:
        numeric = _separate_columns(numbers, centre)
    else:
        row_stride, column_stride = matrix.strides
        address, kind = address_of(matrix), KINDS[matrix.dtype]
        numeric = Numeric(address, row_stride, column_stride, kind, len(centre), _NO_COLUMNS, centre)
    size = 1 + levels + len(centre) + (0 if sparse is None else sparse.width)
    coded = _categories(categories) if categories else None
    return Design(0, rows, size, numeric, coded, sparse and narrowed(sparse), (matrix, numbers, categories))


def intercept_design(rows: int) -> Design:
    return Design(0, rows, 1, _NO_NUMBERS, None, None, None)


def _separate_columns(numbers: Sequence[Array], centre: Array) -> Numeric:
    separate = np.array([describe(column) for column in numbers], np.int64) if numbers else _NO_COLUMNS
    if len(separate) > 1:
        steps = np.diff(separate, axis=0)
        # A frame that wraps one matrix hands out its columns evenly spaced.
        if (steps == [steps[0, 0], 0, 0]).all():
            address, stride, kind = separate[0].tolist()
            return Numeric(address, stride, int(steps[0, 0]), kind, len(separate), _NO_COLUMNS, centre)
    return Numeric(*_NO_MATRIX, separate, centre)


def _categories(categories: Sequence[tuple[Array, Array]]) -> Categories:
    columns, start = [], 0
    for codes, table in categories:
        columns.append((address_of(codes), codes.strides[0], codes.itemsize, start))
        start += len(table)
    lookup = np.concatenate([table for _, table in categories]).astype(np.uint32)
    return Categories(np.array(columns, np.int64), lookup, _NO_PLACES, _NO_NUMBERS.centre)


def part_of(values: Array | None, span: slice) -> Array | None:
    return None if values is None else values[span]
