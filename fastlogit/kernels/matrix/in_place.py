"""Products with numeric columns, read where they lie: for one score, packing costs more than it saves.

Scores get the same bits as from a packed tile. Each of the two products prefetches half of the next
tile, so that memory is busy throughout; scores that are wanted `alone` prefetch all of it.
`count` is a multiple of `LANES`.
"""

import numpy as np

from fastlogit.kernels.matrix.dense import Numeric, add_totals, column_of, fma_four
from fastlogit.kernels.runtime.columns import (
    Column,
    Flag,
    Floats,
    item_size,
    lesser,
    prefetch,
    square_at,
    vector_at,
)
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    first_lanes,
    fma,
    load,
    splat,
    store,
    transposed,
    where,
)

PACKED, BY_ROW, BY_COLUMN = 0, 1, 2


@helper
def layout(numeric: Numeric) -> int:
    """Along which axis whole vectors can be loaded. If along neither, tiles must be packed."""
    _, _, column_stride, kind, width, separate, centre = numeric
    if width >= LANES and column_stride == item_size(kind) and not len(separate):
        return BY_ROW
    for j in range(len(centre)):
        _, stride, kind = column_of(numeric, j)
        if stride != item_size(kind):
            return PACKED
    return BY_COLUMN


@inline
def _square(numeric: Numeric, row: int, j: int, upcoming: int, alone: Flag) -> tuple[Vector, ...]:
    address, stride, size, kind, _, _, _ = numeric
    for lane in range(LANES):
        if alone or lane < LANES // 2:
            prefetch(address + (upcoming + lane) * stride + j * size)
    return square_at(address + row * stride + j * size, stride, kind)


@helper
def _add_scores_by_row(
    numeric: Numeric,
    start: int,
    count: int,
    upcoming: int,
    alone: Flag,
    pitch: int,
    coef: Floats,
    scores: Floats,
) -> None:
    centre, other = numeric.centre, (coef.shape[1] - 1) * pitch
    a, b = coef[len(coef) - len(centre) :, 0], coef[len(coef) - len(centre) :, -1]
    for i in range(0, count, LANES):
        sum_a, sum_b = load(scores, i), load(scores, other + i)
        for next_column in range(0, len(centre), LANES):
            first = lesser(next_column, len(centre) - LANES)  # the last square overlaps the one before
            columns = transposed(
                _square(numeric, start + i, first, upcoming + (i if alone else i // 2), alone)
            )
            for lane in range(LANES):
                if first + lane >= next_column:
                    j = np.uint64(first + lane)
                    x = columns[lane] - centre[j]
                    sum_a, sum_b = fma(x, a[j], sum_a), fma(x, b[j], sum_b)
        store(scores, i, sum_a)
        store(scores, other + i, sum_b)


@helper
def _add_transposed_by_row(
    numeric: Numeric, start: int, count: int, upcoming: int, vector: Floats, out: Floats
) -> None:
    centre = numeric.centre
    for i in range(0, count, LANES):
        factors = vector[i:]
        for next_column in range(0, len(centre), LANES):
            first = lesser(next_column, len(centre) - LANES)
            rows, total = (
                _square(numeric, start + i, first, upcoming + (count + i) // 2, np.bool_(False)),
                splat(0.0),
            )
            for lane in range(LANES):
                total = fma(rows[lane] - load(centre, first), factors[lane], total)
            store(out, first, load(out, first) + where(first_lanes(next_column - first), 0.0, total))


@inline
def _four(values: Floats, j: int) -> tuple[float, ...]:
    """From `j` on; zeros past the end."""
    left = len(values) - j
    second, third = values[j + 1] if left > 1 else 0.0, values[j + 2] if left > 2 else 0.0
    return values[j], second, third, values[j + 3] if left > 3 else 0.0


@helper
def _four_columns(numeric: Numeric, j: int) -> tuple[Column, ...]:
    """From `j` on; past the end, the last is repeated."""
    last = len(numeric.centre) - 1
    return (
        column_of(numeric, j),
        column_of(numeric, lesser(j + 1, last)),
        column_of(numeric, lesser(j + 2, last)),
        column_of(numeric, lesser(j + 3, last)),
    )


@inline
def _centred(column: Column, centre: float, row: int, upcoming: int, fetch: Flag) -> Vector:
    address, stride, kind = column
    if fetch:
        prefetch(address + upcoming * stride)
    return vector_at(address + row * stride, kind) - centre


@inline
def _vectors(
    columns: tuple[Column, ...], centre: tuple[float, ...], row: int, upcoming: int, alone: Flag
) -> tuple[Vector, ...]:
    odd, even = alone or (row & LANES) != 0, alone or (row & LANES) == 0
    return (
        _centred(columns[0], centre[0], row, upcoming, odd),
        _centred(columns[1], centre[1], row, upcoming, odd),
        _centred(columns[2], centre[2], row, upcoming, even),
        _centred(columns[3], centre[3], row, upcoming, even),
    )


@inline
def _combined(x: tuple[Vector, ...], coef: tuple[float, ...], total: Vector) -> Vector:
    return fma(x[3], coef[3], fma(x[2], coef[2], fma(x[1], coef[1], fma(x[0], coef[0], total))))


@helper
def _add_scores_by_column(
    numeric: Numeric,
    start: int,
    count: int,
    upcoming: int,
    alone: Flag,
    pitch: int,
    coef: Floats,
    scores: Floats,
) -> None:
    width, other = len(numeric.centre), (coef.shape[1] - 1) * pitch
    for j in range(0, width, 4):
        columns, centre = _four_columns(numeric, j), _four(numeric.centre, j)
        a, b = _four(coef[:, 0], len(coef) - width + j), _four(coef[:, -1], len(coef) - width + j)
        for i in range(0, count, LANES):
            x = _vectors(columns, centre, start + i, upcoming + (i if alone else i // 2), alone)
            sum_a, sum_b = _combined(x, a, load(scores, i)), _combined(x, b, load(scores, other + i))
            store(scores, i, sum_a)
            store(scores, other + i, sum_b)


@helper
def _add_transposed_by_column(
    numeric: Numeric, start: int, count: int, upcoming: int, vector: Floats, out: Floats
) -> None:
    width = len(numeric.centre)
    for j in range(0, width, 4):
        columns, centre = _four_columns(numeric, j), _four(numeric.centre, j)
        sums = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
        for i in range(0, count, LANES):
            x = _vectors(columns, centre, start + i, upcoming + (count + i) // 2, np.bool_(False))
            sums = fma_four(x, load(vector, i), sums)
        add_totals(out, j, lesser(4, width - j), sums)


@inline
def add_scores(
    numeric: Numeric,
    layout: int,
    start: int,
    count: int,
    upcoming: int,
    alone: Flag,
    pitch: int,
    coef: Floats,
    scores: Floats,
) -> None:
    """X·b for one or two columns b of `coef`. The next tile starts at row `upcoming`."""
    if layout == BY_ROW:
        _add_scores_by_row(numeric, start, count, upcoming, alone, pitch, coef, scores)
    else:
        _add_scores_by_column(numeric, start, count, upcoming, alone, pitch, coef, scores)


@inline
def add_transposed(
    numeric: Numeric, layout: int, start: int, count: int, upcoming: int, vector: Floats, out: Floats
) -> None:
    """Xᵀ·r for one vector r."""
    if layout == BY_ROW:
        _add_transposed_by_row(numeric, start, count, upcoming, vector, out)
    else:
        _add_transposed_by_column(numeric, start, count, upcoming, vector, out)
