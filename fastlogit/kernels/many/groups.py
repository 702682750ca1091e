"""Many small fits, each to a run of rows: group g has those from `edges[g]` to `edges[g + 1]`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.families.tile_pass import Targets, Totals
from fastlogit.kernels.many.inverses import write_inverse
from fastlogit.kernels.many.newton import Room, Stop, newton_steps
from fastlogit.kernels.matrix import products
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.in_place import PACKED
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned
from fastlogit.kernels.runtime.columns import Column, Floats, Indices, read_into
from fastlogit.kernels.runtime.compile import inline, kernel
from fastlogit.kernels.runtime.simd import LANES, first_lanes, lane_max, load, maximum, splat, store, where

_MOST_PASSES = 40  # under separation, the rows that stay in doubt come to rest by a factor e in each
_LEAST_PIVOT = 1e-13


class Columns(NamedTuple):
    """A row for each group, by design column."""

    moments: Floats  # Xᵀw, then (X²)ᵀw
    largest: Floats  # of the centred values' sizes
    smallest: Floats  # of those above zero


class Problems(NamedTuple):
    """A row for each group."""

    free: NDArray[np.bool_]
    ridge: Floats
    squared_decrement: Floats  # at which to stop; NaN skips the group
    worst_margin: float  # likewise


class Ends(NamedTuple):
    """Where each group's steps ended."""

    coef: Floats  # comes in as the start
    step: Floats  # the Newton step from there; NaN without a sound Hessian
    move: Floats  # the one that led there
    inverse: Floats  # of the Hessian, unless this is empty
    sums: Floats  # the passes, the loss and the worst margin


@inline
def _from_row(column: Column, row: int) -> Column:
    return column[0] + row * column[1], column[1], column[2]


@inline
def _centred_on(numeric: Numeric, centre: Floats) -> Numeric:
    address, row_stride, column_stride, kind, width, separate, _ = numeric
    return Numeric(address, row_stride, column_stride, kind, width, separate, centre)


@kernel
def survey(
    numeric: Numeric,
    categories: Categories | None,
    edges: Indices,
    centres: Floats,
    tile_rows: int,
    weight: Column,
    work: Floats,
    out: Columns,
) -> None:
    """Update `out` with each group's rows. It gets the extremes of the numeric columns only."""
    size, pitch, weights = out.largest.shape[1], tile_rows + PADDING, work[first_aligned(work) :]
    for g in range(len(edges) - 1):
        own, span = _centred_on(numeric, centres[g]), Span(edges[g], edges[g + 1], tile_rows, tile_rows)
        for start in range(span.first, span.end, tile_rows):
            tile = products.tile_at(own, categories, np.int64(PACKED), span, start, weights[pitch:])
            if weight[0]:
                read_into(weight, start, tile.rows, weights)
            for i in range(0, products.padded(tile.rows), LANES):
                values = load(weights, i) if weight[0] else splat(1.0)
                store(weights, i, where(first_lanes(tile.rows - i), values, 0.0))
            products.add_moments(tile, categories, None, weights, out.moments[g], size)
            for j in range(tile.width):
                column = size - tile.width + j
                most, minus_least = splat(out.largest[g, column]), splat(-out.smallest[g, column])
                for i in range(0, tile.rows, LANES):
                    x = abs(load(tile.packed, j * pitch + i))
                    most = maximum(x, most)
                    minus_least = maximum(where(x > 0.0, -x, minus_least), minus_least)
                out.largest[g, column], out.smallest[g, column] = lane_max(most), -lane_max(minus_least)


@kernel
def fit_groups(
    numeric: Numeric,
    categories: Categories | None,
    edges: Indices,
    centres: Floats,
    tile_rows: int,
    targets: Targets,
    problems: Problems,
    scratch: tuple[Floats, Indices, Room, Totals],
    out: Ends,
) -> None:
    coef, order, room, totals = scratch
    for g in range(len(edges) - 1):
        if math.isnan(problems.squared_decrement[g]):
            continue
        first, count = edges[g], 0
        for j in range(len(coef)):
            coef[j, 0], coef[j, 1], order[count] = out.coef[g, j], 0.0, j
            count += problems.free[g, j]
        y, weight, offset, step = targets
        passes, decrement, sums = newton_steps(
            _centred_on(numeric, centres[g]),
            categories,
            Span(first, edges[g + 1], tile_rows, tile_rows),
            Targets(_from_row(y, first), _from_row(weight, first), _from_row(offset, first), step),
            order[:count],
            problems.ridge[g],
            Stop(problems.squared_decrement[g], _MOST_PASSES, _LEAST_PIVOT, problems.worst_margin),
            coef,
            room,
            totals,
        )
        sound = not math.isnan(decrement)
        for j in range(count):
            sound &= room.vectors[2, j] > WEAK_PIVOT
        for j in range(len(coef)):
            out.coef[g, j], out.move[g, j] = coef[j, 0], coef[j, 1]
            out.step[g, j] = -room.vectors[1, j] if sound else math.nan
        out.sums[g, 0], out.sums[g, 1], out.sums[g, 2] = passes, sums[0], sums[1]
        if sound and len(out.inverse):
            write_inverse(room.squares[1], order[:count], room.vectors[0], room.vectors[3], out.inverse[g])
