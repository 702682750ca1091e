"""Histograms whose cells are ranges of the floats' ordered bits.

A value first falls in the cell of its sign and exponent. Each cell has a row in a table of splits, which
leads to a finer cell, and so on until the cell's number lies beyond the table.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.runtime.columns import Column, Floats, Indices, read_into
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.terms.gaps import as_float32

TILE = 512  # rows
MAGNITUDES = 128  # exponents with a first cell of their own; the more extreme share the ends
_LEAST_EXPONENT = 1023 - MAGNITUDES // 2
_ALL_BUT_SIGN = 2**63 - 1
FIRST_PART, LAST_PART, LOW_KEY, SHIFT = range(4)  # the columns of a table of splits


class Outcomes(NamedTuple):
    """What each row adds to its cell: its weight, under its class, and then its squared weight if asked."""

    y: Column  # with two classes, it may be a proportion; absent to count the rows that have weight
    weight: Column
    classes: int
    squares: bool
    repeats: bool  # without y, a row counts as often as its weight says


class Tile(NamedTuple):
    """Scratch, each of `TILE` elements."""

    values: Floats
    y: Floats
    weight: Floats
    cells: Indices


@helper
def _locate(values: Floats, splits: Indices, depth: int, cells: Indices) -> None:
    for i in range(len(values)):
        bits = _bits(values[i])
        magnitude = min(max((bits >> 52 & 0x7FF) - _LEAST_EXPONENT, 0), MAGNITUDES - 1)
        cells[i] = MAGNITUDES + (magnitude ^ (bits >> 63))
    for level in range(depth):
        passed = len(splits) if level == depth - 1 else 0
        for i in range(len(values)):
            bits, cell = _bits(values[i]), np.uint64(cells[i])
            key = bits ^ (bits >> 63 & _ALL_BUT_SIGN)
            part = np.uint64(key - splits[cell, LOW_KEY]) >> np.uint64(splits[cell, SHIFT] & 63)
            part = min(part, np.uint64(splits[cell, LAST_PART]))
            cells[i] = splits[cell, FIRST_PART] + np.int64(part) - passed


@inline
def _bits(value: float) -> Any:
    return np.float64(value + 0.0).view(np.int64)  # the sum turns −0 into 0


@helper
def _read_outcomes(outcomes: Outcomes, start: int, count: int, tile: Tile) -> None:
    if outcomes.y[0]:
        read_into(outcomes.y, start, count, tile.y)
    if outcomes.weight[0]:
        read_into(outcomes.weight, start, count, tile.weight)


@inline
def _widen(ends: Floats, cell: Any, value: float) -> None:
    low, high = ends[cell, 0], ends[cell, 1]
    ends[cell, 0] = value if value < low else low
    ends[cell, 1] = value if value > high else high


@helper
def _add(outcomes: Outcomes, count: int, tile: Tile, ends: Floats, sums: Floats) -> None:
    """A row waits for the one before it in its cell, so all of a cell's updates share one loop."""
    values, cells, y, weight = tile.values, tile.cells, tile.y, tile.weight
    if not outcomes.y[0]:
        for i in range(count):
            _widen(ends, np.uint64(cells[i]), values[i])
            sums[np.uint64(cells[i]), 0] += weight[i] if outcomes.repeats else 1.0
        return
    for power in range(1 + outcomes.squares):
        first = np.uint64(power * outcomes.classes)
        if power:
            for i in range(count):
                weight[i] *= weight[i]
        if outcomes.classes == 2:
            second = first + np.uint64(1)
            for i in range(count):
                cell, share, amount = np.uint64(cells[i]), y[i], weight[i]
                _widen(ends, cell, values[i])
                sums[cell, first] += amount * (1.0 - share)
                sums[cell, second] += amount * share
        else:
            for i in range(count):
                _widen(ends, np.uint64(cells[i]), values[i])
                sums[np.uint64(cells[i]), first + np.uint64(y[i])] += weight[i]


@kernel
def fill_histogram(
    column: Column,
    n: int,
    splits: Indices,
    depth: int,
    special: Floats,
    outcomes: Outcomes,
    tile: Tile,
    ends: Floats,
    sums: Floats,
) -> None:
    """`ends` gets each cell's least and greatest value.

    The last cells are for each special value, for NaN, and for rows without weight.
    """
    cells, weightless = tile.cells, len(sums) - 1
    missing = weightless - 1
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        read_into(column, start, count, tile.values)
        _read_outcomes(outcomes, start, count, tile)
        values = tile.values[:count]
        _locate(values, splits, depth, cells)
        for i in range(count):
            cells[i] = cells[i] if values[i] == values[i] else missing
        for place in range(2 * len(special)):  # rounded first, so that an exact match has the last word
            value, own = special[place % len(special)], missing - len(special) + place % len(special)
            value = as_float32(value) if place < len(special) else value
            for i in range(count):
                cells[i] = own if values[i] == value else cells[i]
        if outcomes.weight[0]:
            for i in range(count):
                cells[i] = cells[i] if tile.weight[i] > 0 else weightless
        _add(outcomes, count, tile, ends, sums)


@kernel
def sum_by_code(codes: Column, n: int, outcomes: Outcomes, tile: Tile, ends: Floats, sums: Floats) -> None:
    """The same sums for a category, whose cells are its codes. `ends` is scratch."""
    for start in range(0, n, TILE):
        count = min(TILE, n - start)
        read_into(codes, start, count, tile.values)
        _read_outcomes(outcomes, start, count, tile)
        for i in range(count):
            tile.cells[i] = np.int64(tile.values[i])
        _add(outcomes, count, tile, ends, sums)
