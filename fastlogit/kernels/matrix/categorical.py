"""Products with categories, which stay integer codes. A tile holds each row's coefficient numbers."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.dense import rows_at
from fastlogit.kernels.runtime.columns import (
    CACHE_LINE,
    Floats,
    Indices,
    bytes_at,
    greater,
    lesser,
    prefetch,
    word_at,
)
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import (
    LANES,
    first_lanes,
    load,
    load_first,
    splat,
    store,
    store_first,
    where,
)

Places: TypeAlias = NDArray[np.uint32]
ADDRESS, STRIDE, CODE_BYTES, LOOKUP_START = range(4)
_ENTRIES_BY_LEVEL = 2


class Categories(NamedTuple):
    columns: NDArray[np.int64]  # a row for each category, of the four fields above; a code has 1 or 4 bytes
    lookup: Places  # from the codes of each category in turn to coefficient numbers
    places: Places  # the tile: a row for each category
    sums: Floats  # room for `add_cross`, or none


def room_for_cross(categories: int, tile_rows: int, first: int) -> int:
    """What `add_cross` needs for the columns before `first`; 0 if a tile has too few entries to pay."""
    return (first + 3 * LANES) * LANES if _ENTRIES_BY_LEVEL * first <= tile_rows * categories else 0


@helper
def _add_first(address: int, count: int, table: Places, out: Places) -> bool:
    """Look up adjacent bytes by vector additions, which holds if the table counts up as far as they go."""
    codes, first, highest, differences = bytes_at(address), table[0], np.uint8(0), np.uint32(0)
    for i in range(count):
        code = codes[i]
        out[i], highest = first + code, code if code > highest else highest
    for place in range(np.int64(highest) + 1):
        differences = np.uint32(differences | (table[place] ^ np.uint32(first + place)))
    return bool(differences == 0)


@helper
def pack(categories: Categories, start: int, count: int) -> None:
    columns, lookup, places, _ = categories
    for c in range(len(columns)):
        stride, table, out = columns[c, STRIDE], lookup[columns[c, LOOKUP_START] :], places[c]
        address = columns[c, ADDRESS] + start * stride
        if columns[c, CODE_BYTES] != 1:
            for i in range(count):
                out[i] = table[word_at(address + i * stride, 4)]
        elif not (stride == 1 and count >= CACHE_LINE and _add_first(address, count, table, out)):
            for i in range(count):
                out[i] = table[word_at(address + i * stride, 1)]


@helper
def fetch(categories: Categories, start: int, count: int) -> None:
    """Prefetch some rows' codes: the processor follows only a few columns by itself."""
    columns = categories.columns
    for c in range(len(columns)):
        address, stride = columns[c, ADDRESS], columns[c, STRIDE]
        if 0 < stride <= columns[c, CODE_BYTES]:
            for offset in range(start * stride, (start + count) * stride + CACHE_LINE, CACHE_LINE):
                prefetch(address + offset)


@inline
def _four(places: Places, c: int) -> tuple[Places, ...]:
    return places[c], places[c + 1], places[c + 2], places[c + 3]


@helper
def add_scores(places: Places, count: int, pitch: int, coef: Floats, scores: Floats) -> None:
    """Four categories by two columns of `coef` at a time, which share their loads and stores."""
    grouped = len(places) - len(places) % 4
    for k in range(0, coef.shape[1], 2):
        paired, u, out = k + 1 < coef.shape[1], coef[:, k], scores[k * pitch :]
        v, other = coef[:, k + paired], scores[(k + paired) * pitch :]
        for first in range(0, grouped, 4):
            a, b, c, d = _four(places, first)
            for i in range(count if paired else 0):
                p, q, r, s = a[i], b[i], c[i], d[i]
                out[i] = out[i] + u[p] + u[q] + u[r] + u[s]
                other[i] = other[i] + v[p] + v[q] + v[r] + v[s]
            for i in range(0 if paired else count):
                out[i] = out[i] + u[a[i]] + u[b[i]] + u[c[i]] + u[d[i]]
        for last in range(grouped, len(places)):
            column = places[last]
            for i in range(count):
                out[i] += u[column[i]]
                if paired:
                    other[i] += v[column[i]]


@helper
def add_transposed(places: Places, count: int, vector: Floats, out: Floats) -> None:
    """Four categories at a time, so that a sum need not wait for the previous row's of the same level."""
    grouped = len(places) - len(places) % 4
    for first in range(0, grouped, 4):
        a, b, c, d = _four(places, first)
        for i in range(count):
            value = vector[i]
            out[a[i]] += value
            out[b[i]] += value
            out[c[i]] += value
            out[d[i]] += value
    for i in range(count if grouped < len(places) else 0):
        value = vector[i]
        for last in range(grouped, len(places)):
            out[places[last, i]] += value


@helper
def add_gram(places: Places, count: int, weights: Floats, out: Floats, size: int) -> None:
    """The lower triangle: later categories have higher coefficient numbers."""
    for later in range(len(places)):
        column, grouped = places[later], (later + 1) & ~3
        for first in range(0, grouped, 4):
            a, b, c, d = _four(places, first)
            for i in range(count):
                row, weight = np.uint64(column[i]) * np.uint64(size), weights[i]
                out[row + a[i]] += weight
                out[row + b[i]] += weight
                out[row + c[i]] += weight
                out[row + d[i]] += weight
        for i in range(count if grouped <= later else 0):
            row, weight = np.uint64(column[i]) * np.uint64(size), weights[i]
            for other in range(grouped, later + 1):
                out[row + places[other, i]] += weight


@helper
def add_cross(
    categories: Categories,
    count: int,
    tile: Floats,
    width: int,
    pitch: int,
    weights: Floats,
    out: Floats,
    size: int,
) -> None:
    """A Gram matrix's part between the levels and the numeric columns, a vector at a time.

    The tile must have room for `LANES` columns, whatever its width.
    """
    places, first = categories.places, size - width
    sums = categories.sums[-np.int64(categories.sums.ctypes.data) % CACHE_LINE // 8 :]
    for next_column in range(0, width, LANES):
        j = greater(0, lesser(next_column, width - LANES))  # the last vector overlaps the one before
        for level in range(first + LANES):
            store(sums, level * LANES, splat(0.0))
        for i in range(0, count, LANES):
            rows = rows_at(tile, j * pitch + i, pitch)
            for lane in range(LANES):
                row = np.uint64(i + lane)
                weighted = where(first_lanes(width), rows[lane], 0.0) * weights[row]
                for c in range(len(places) if i + lane < count else 0):
                    at = np.int64(places[np.uint64(c), row]) * LANES
                    store(sums, at, load(sums, at) + weighted)
        for level in range(1, first, LANES):
            columns = rows_at(sums, LANES * level, np.int64(LANES))
            for lane in range(LANES):
                if next_column <= j + lane < width:
                    at, left = (first + j + lane) * size + level, first - level
                    store_first(out, at, left, load_first(out, at, left) + columns[lane])


@helper
def add_by_group(places: Places, count: int, vector: Floats, groups: Indices, out: Floats) -> None:
    for i in range(count):
        for c in range(len(places)):
            out[groups[i], places[c, i]] += vector[i]
