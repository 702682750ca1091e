"""The Gram matrix among many categories, which costs an update for each pair of them in each row.

Small categories are bundled: a bundle's code numbers the combinations of its members' levels, so that one
update of a table of two bundles stands for all the pairs between them. A table is filled from many rows
while it sits in the first-level cache, and then folded into the matrix.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix import categorical
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.products import Span
from fastlogit.kernels.runtime.columns import Floats, Indices, lesser
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, load, splat, store

Codes: TypeAlias = NDArray[np.uint16]
CATEGORY, FIRST, LEVELS, RADIX = range(4)


class Bundles(NamedTuple):
    """A code is the sum of each member's level times its radix. The last member has the highest radix."""

    members: Indices  # a row for each category, of the four fields above; FIRST is a coefficient number
    starts: Indices  # of each bundle's members, and the end of the last one's
    widths: Indices  # each bundle's number of codes


@inline
def _members(bundles: Bundles, bundle: int) -> range:
    return range(bundles.starts[bundle], bundles.starts[bundle + 1])


@helper
def _encode(categories: Categories, bundles: Bundles, span: Span, codes: Codes) -> int:
    """Add up the codes of the rows visited, and return their number."""
    done, members = 0, bundles.members
    for start in range(span.first, span.end, span.ahead):
        count = lesser(span.tile_rows, span.end - start)
        categorical.fetch(categories, start + span.ahead, count)
        categorical.pack(categories, start, count)
        for bundle in range(len(codes)):
            out = codes[bundle, done:]
            for m in _members(bundles, bundle):
                places = categories.places[members[m, CATEGORY]]
                first, radix = np.uint16(members[m, FIRST]), np.uint16(members[m, RADIX])
                for i in range(count):
                    out[i] += (places[i] - first) * radix
        done += count
    return done


@helper
def _list_places(bundles: Bundles, bundle: int, out: Indices) -> None:
    """For each member in turn, its coefficient number under each code."""
    members, at = bundles.members, 0
    for m in _members(bundles, bundle):
        first, levels, radix = members[m, FIRST], members[m, LEVELS], members[m, RADIX]
        for code in range(bundles.widths[bundle]):
            out[at] = first + code // radix % levels
            at += 1


@inline
def _add_pair(a: int, b: int, weight: float, out: Floats) -> None:
    out[np.uint64(a if a > b else b), np.uint64(b if a > b else a)] += weight


@helper
def _add_within(
    codes: Codes, weights: Floats, places: Indices, members: int, width: int, table: Floats, out: Floats
) -> None:
    """The pairs among one bundle's members, and each with itself."""
    for code in range(width):
        table[code] = 0.0
    for i in range(len(weights)):
        table[codes[i]] += weights[i]
    for m in range(members):
        for other in range(m + 1):
            for code in range(width):
                _add_pair(places[m * width + code], places[other * width + code], table[code], out)


@helper
def _count(a: Codes, b: Codes, weights: Floats, height: int, pitch: int, table: Floats) -> None:
    for at in range(0, height * pitch, LANES):
        store(table, at, splat(0.0))
    for i in range(len(weights)):
        table[np.uint64(np.int64(a[i]) * pitch + b[i])] += weights[i]


@helper
def _sum_rows(table: Floats, pitch: int, places: Indices, first: int, levels: int, out: Floats) -> None:
    """Add each row of the table to that of a member's level. `places` has its place under each code."""
    for at in range(0, levels * pitch, LANES):
        store(out, at, splat(0.0))
    for row in range(len(places)):
        source, target = row * pitch, (places[row] - first) * pitch
        for at in range(0, pitch, LANES):
            store(out, target + at, load(out, target + at) + load(table, source + at))


@helper
def _add_columns(sums: Floats, pitch: int, first: int, levels: int, places: Indices, out: Floats) -> None:
    """Add each column of the sums by level to that of another member's level."""
    for code in range(len(places)):
        place = places[code]
        for level in range(levels):
            _add_pair(first + level, place, sums[np.uint64(level * pitch + code)], out)


@kernel
def add_gram(
    categories: Categories,
    bundles: Bundles,
    span: Span,
    weights: Floats,
    codes: Codes,
    places: Indices,
    table: Floats,
    grams: Floats,
) -> None:
    """Add the lower triangle among the categories, for each row of `weights`, which are the visited rows'.

    `codes` comes as zeros, with a row for each bundle. `places` has one too, for `_list_places`.
    Two bundles whose table would not fit in half of `table` go straight into the matrix.
    """
    rows, widths, starts = _encode(categories, bundles, span, codes), bundles.widths, bundles.starts
    for a in range(len(codes)):
        _list_places(bundles, a, places[a])
    for k in range(len(grams)):
        weight, out = weights[k, :rows], grams[k]
        for a in range(len(codes)):
            height, codes_a, places_a = widths[a], codes[a], places[a]
            _add_within(codes_a, weight, places_a, starts[a + 1] - starts[a], height, table, out)
            for b in range(a):
                width, codes_b = widths[b], codes[b]
                pitch = width + -width % LANES
                if 2 * height * pitch > len(table):
                    for m in range(starts[a + 1] - starts[a]):
                        for other in range(starts[b + 1] - starts[b]):
                            of_a, of_b = places_a[m * height :], places[b, other * width :]
                            for i in range(rows):
                                _add_pair(of_a[codes_a[i]], of_b[codes_b[i]], weight[i], out)
                    continue
                _count(codes_a, codes_b, weight, height, pitch, table)
                sums, members = table[height * pitch :], bundles.members[starts[a] : starts[a + 1]]
                for m in range(len(members)):
                    first, levels = members[m, FIRST], members[m, LEVELS]
                    _sum_rows(table, pitch, places_a[m * height : (m + 1) * height], first, levels, sums)
                    for other in range(starts[b + 1] - starts[b]):
                        _add_columns(
                            sums, pitch, first, levels, places[b, other * width : (other + 1) * width], out
                        )
