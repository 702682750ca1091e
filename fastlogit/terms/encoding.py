"""The design of terms that must be computed: their numbers are made for one block of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.design.design import Design, design_of
from fastlogit.inputs.arrays import Array, aligned, read_only
from fastlogit.inputs.levels import Coded
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.runtime import threads
from fastlogit.terms.term import Columns, NumericTerm, ScatteredTerm

_SEARCHED_ROWS = 1 << 16


def length_of(column: Any) -> int:
    return len(column.codes if isinstance(column, Coded) else column)


def rows_of(columns: Columns, rows: slice | Array) -> dict[str, Any]:
    return {
        name: Coded(own.codes[rows], own.levels, own.declared) if isinstance(own, Coded) else own[rows]
        for name, own in columns.items()
    }


@dataclass(frozen=True)
class Encoder:
    columns: Columns  # of a whole part: the inputs of the scattered and the numeric terms
    categories: Sequence[tuple[Array, Array]]  # likewise: codes, and the table from them to design columns
    scattered: Sequence[tuple[ScatteredTerm, int]]  # with the first design column of each
    numeric: Sequence[NumericTerm]
    levels: int  # the design columns between the intercept and the numeric ones
    centre: Array

    @cached_property
    def _places(self) -> list[slice]:
        edges = np.cumsum([0, *(term.width for term in self.numeric)]).tolist()
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def _outliers(self) -> Array:
        def among(span: slice) -> Array:
            columns = rows_of(self.columns, span)
            masks = [mask for term in self.numeric if (mask := term.outliers(columns)) is not None]
            return span.start + np.flatnonzero(np.logical_or.reduce(masks))

        rows = max(map(length_of, self.columns.values()), default=0)
        return np.concatenate(threads.run(among, threads.spans(rows, _SEARCHED_ROWS)))

    def outliers(self, span: slice) -> Array:
        """Their places within the span."""
        start, stop = self._outliers.searchsorted([span.start, span.stop])
        return self._outliers[start:stop] - span.start

    def design(self, span: slice, places: Array | None) -> Design:
        """Of the rows in the span, or of those at `places` within it."""
        columns, rows = rows_of(self.columns, span), span.stop - span.start
        categories = [(codes[span], table) for codes, table in self.categories]
        if places is not None:
            columns, rows = rows_of(columns, places), len(places)
            categories = [(codes[places], table) for codes, table in categories]
        numbers = aligned(len(self.centre), rows)
        for term, own in zip(self.numeric, self._places, strict=True):
            term.fill(columns, numbers[own])
        if self.scattered:
            return design_of(rows, self.centre, numbers.T, sparse=self._sparse(columns, categories, rows))
        return design_of(rows, self.centre, numbers.T, categories=categories, levels=self.levels)

    def _sparse(self, columns: Columns, categories: list[tuple[Array, Array]], rows: int) -> SparseRows:
        """A design has categories or sparse columns, so here the categories become sparse too."""
        count = len(categories) + sum(term.entries_in_row for term, _ in self.scattered)
        places, values = np.empty((rows, count), np.uint32), np.ones((rows, count))
        for j, (codes, table) in enumerate(categories):
            places[:, j] = table.take(codes)
        start = len(categories)
        for term, first in self.scattered:
            own, (own_places, own_values) = (
                slice(start, start + term.entries_in_row),
                term.entries(columns, rows),
            )
            places[:, own], values[:, own], start = (own_places + first).T, own_values.T, own.stop
        places -= 1  # sparse columns are counted from after the intercept
        starts = np.arange(rows + 1, dtype=np.uint32) * np.uint32(count)
        return SparseRows(
            read_only(starts), read_only(places.ravel()), read_only(values.ravel()), self.levels, False
        )
