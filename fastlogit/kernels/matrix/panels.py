"""Products of a tile of rows with a panel: a matrix whose rows hold a number for each of many scores.

The scores lie in the vector lanes, padded with zeros to a multiple of `SHORT`, so a sparse entry or a
category touches one stretch of memory. The arithmetic has the panel's precision, float32 or float64.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.matrix import categorical
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import Numeric, column_of
from fastlogit.kernels.matrix.runs import (
    LONG_BYTES,
    SHORT,
    Reals,
    Run,
    long_zeros,
    plus_multiple,
    put,
    run_at,
    store_rounded,
    widened,
    zeros,
)
from fastlogit.kernels.matrix.sparse import SparseRows, Values
from fastlogit.kernels.runtime.columns import Flag, item_size, prefetch, read, vector_at
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, load

TILE_ROWS = 96
_HEIGHT = 6  # rows of a product whose sums fill the registers
_AHEAD = 24  # sparse entries
_DEPTH = 128  # rows of a panel whose runs stay in the first-level cache


class Matrix(NamedTuple):
    """Entry (i, j) is `values[i * down + j * across]`."""

    values: Reals
    rows: int
    columns: int
    down: int
    across: int


def empty(rows: int, scores: int, dtype: Any) -> Reals:
    """A panel that starts on a cache line."""
    pitch = scores + -scores % SHORT
    room = np.empty(rows * pitch + 16, dtype)
    first = -room.ctypes.data % 64 // room.itemsize
    return room[first : first + rows * pitch].reshape(rows, pitch)


def room_to_pack(columns: int, dtype: Any) -> Reals:
    return empty(TILE_ROWS + SHORT, columns, dtype).ravel()


@inline
def _add_run(out: Reals, at: int, run: Run) -> None:
    put(out, at, plus_multiple(run_at(out, at, run), 1.0, run))


@helper
def _add_strip(a: Matrix, first: int, end: int, b: Reals, k: int, zero: Run, out: Reals) -> None:
    """What columns `first` to `end` of `a` add to the run of scores from `k` on."""
    values, pitch, last = a.values, b.shape[1], a.rows - 1
    for i in range(0, a.rows, _HEIGHT):
        # Past the last row, that one is repeated.
        a0, a1, a2 = i * a.down, min(i + 1, last) * a.down, min(i + 2, last) * a.down
        a3, a4, a5 = min(i + 3, last) * a.down, min(i + 4, last) * a.down, min(i + 5, last) * a.down
        s0 = s1 = s2 = s3 = s4 = s5 = zero
        for j in range(first, end):
            run, at = run_at(b, j * pitch + k, zero), j * a.across
            s0 = plus_multiple(s0, values[np.uint64(a0 + at)], run)
            s1 = plus_multiple(s1, values[np.uint64(a1 + at)], run)
            s2 = plus_multiple(s2, values[np.uint64(a2 + at)], run)
            s3 = plus_multiple(s3, values[np.uint64(a3 + at)], run)
            s4 = plus_multiple(s4, values[np.uint64(a4 + at)], run)
            s5 = plus_multiple(s5, values[np.uint64(a5 + at)], run)
        sums = (s0, s1, s2, s3, s4, s5)
        for row in range(_HEIGHT):
            if i + row <= last:
                _add_run(out, (i + row) * pitch + k, sums[row])


@helper
def _add_product(a: Matrix, b: Reals, out: Reals) -> None:
    pitch, long = b.shape[1], LONG_BYTES // b.itemsize
    for first in range(0, a.columns, _DEPTH):
        end = min(first + _DEPTH, a.columns)
        for k in range(0, pitch - long + 1, long):
            _add_strip(a, first, end, b, k, long_zeros(b), out)
        for k in range(pitch - pitch % long, pitch, SHORT):
            _add_strip(a, first, end, b, k, zeros(b, SHORT), out)


@kernel
def add_product(a: Matrix, b: Reals, out: Reals) -> None:
    """Add a·b to `out`."""
    _add_product(a, b, out)


@helper
def _pack_numbers(numeric: Numeric, start: int, count: int, room: Reals) -> Matrix:
    """Centred, and by rows or by columns as the input lies."""
    address, stride, step, kind, width, _, centre = numeric
    one: Any = np.int64(1)
    if width == len(centre) >= LANES and step == item_size(kind):
        pitch = width + -width % SHORT
        for i in range(count):
            row = address + (start + i) * stride
            for next_column in range(0, width, LANES):
                j = min(next_column, width - LANES)
                prefetch(row + 4 * stride + j * step)
                store_rounded(room, i * pitch + j, vector_at(row + j * step, kind) - load(centre, j))
        return Matrix(room, count, width, pitch, one)
    pitch = TILE_ROWS + SHORT
    for j in range(len(centre)):
        column = column_of(numeric, j)
        for i in range(0, count, LANES):
            store_rounded(room, j * pitch + i, read(column, start + i, start + count) - centre[j])
    return Matrix(room, count, len(centre), one, pitch)


@inline
def pack(numeric: Numeric, categories: Categories | None, start: int, count: int, room: Reals) -> Matrix:
    if categories is not None:
        categorical.pack(categories, start, count)
    return _pack_numbers(numeric, start, count, room)


@helper
def square(tile: Matrix) -> None:
    last = (tile.rows - 1) * tile.down + (tile.columns - 1) * tile.across
    for at in range(0, last + 1 if tile.columns else 0, LANES):
        store_rounded(tile.values, at, widened(tile.values, at) * widened(tile.values, at))


@inline
def _add_row(source: Reals, row: Any, out: Reals, place: Any) -> None:
    pitch = out.shape[1]
    for k in range(0, pitch, SHORT):
        _add_run(out, place * pitch + k, run_at(source, row * pitch + k, zeros(out, SHORT)))


@inline
def _value(values: Values, entry: int, squared: Flag) -> Any:
    if values is not None:
        return values[entry] * values[entry] if squared else values[entry]
    return 1.0


@inline
def _fetch_ahead(rows: SparseRows, entry: Any, panel: Reals, k: int) -> None:
    """A large panel is not in the nearest caches, and which of its rows comes next cannot be guessed."""
    ahead: Any = min(np.int64(entry) + _AHEAD, len(rows.columns) - 1)
    column = rows.columns[np.uint64(ahead)]
    address = np.int64(panel.ctypes.data) + ((np.int64(column) + 1) * panel.shape[1] + k) * panel.itemsize
    for line in range(0, 24 * panel.itemsize, 64):
        prefetch(address + line)


@inline
def _gather(rows: SparseRows, row: int, panel: Reals, k: int, zero: Run, out: Reals, at: int) -> None:
    total, pitch = zero, panel.shape[1]
    for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        _fetch_ahead(rows, entry, panel, k)
        run = run_at(panel, (np.int64(rows.columns[entry]) + 1) * pitch + k, zero)
        total = plus_multiple(total, _value(rows.values, entry, np.bool_(False)), run)
    _add_run(out, at, total)


@inline
def _scatter(rows: SparseRows, row: int, squared: bool, run: Run, k: int, out: Reals) -> None:
    for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
        _fetch_ahead(rows, entry, out, k)
        at = (np.int64(rows.columns[entry]) + 1) * out.shape[1] + k
        put(out, at, plus_multiple(run_at(out, at, run), _value(rows.values, entry, squared), run))


@helper
def times(
    tile: Matrix, categories: Categories | None, rows: SparseRows | None, start: int, panel: Reals, out: Reals
) -> None:
    """X·panel for the tile that begins at row `start`."""
    pitch = panel.shape[1]
    for i in range(tile.rows):
        for k in range(0, pitch, SHORT):
            put(out, i * pitch + k, run_at(panel, k, zeros(out, SHORT)))
        if categories is not None:
            for c in range(len(categories.places)):
                _add_row(panel, np.int64(categories.places[c, i]), out, i)
        if rows is not None:
            for k in range(0, pitch, 24):
                if pitch - k >= 24:
                    _gather(rows, start + i, panel, k, zeros(out, 24), out, i * pitch + k)
                elif pitch - k == 16:
                    _gather(rows, start + i, panel, k, zeros(out, 16), out, i * pitch + k)
                else:
                    _gather(rows, start + i, panel, k, zeros(out, SHORT), out, i * pitch + k)
    _add_product(tile, panel[len(panel) - tile.columns :], out)


@helper
def add_transposed(
    tile: Matrix,
    categories: Categories | None,
    rows: SparseRows | None,
    start: int,
    squared: bool,
    panel: Reals,
    out: Reals,
) -> None:
    """Xᵀ·panel. `squared` applies to sparse values; see `square` for the others."""
    pitch = panel.shape[1]
    for i in range(tile.rows):
        _add_row(panel, i, out, np.int64(0))
        if categories is not None:
            for c in range(len(categories.places)):
                _add_row(panel, i, out, np.int64(categories.places[c, i]))
        if rows is not None:
            for k in range(0, pitch, 24):
                at = i * pitch + k
                if pitch - k >= 24:
                    _scatter(rows, start + i, squared, run_at(panel, at, zeros(out, 24)), k, out)
                elif pitch - k == 16:
                    _scatter(rows, start + i, squared, run_at(panel, at, zeros(out, 16)), k, out)
                else:
                    _scatter(rows, start + i, squared, run_at(panel, at, zeros(out, SHORT)), k, out)
    flipped = Matrix(tile.values, tile.columns, tile.rows, tile.across, tile.down)
    _add_product(flipped, panel, out[len(out) - tile.columns :])
