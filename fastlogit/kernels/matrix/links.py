"""Products with the indicators of groups. `codes` gives each row's group in each of several categories."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Floats, Indices, prefetch
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load, splat, store

Codes: TypeAlias = NDArray[np.int32]
_AHEAD = 16  # rows


@kernel
def add_linked(
    codes: Codes,
    weights: Floats,
    sources: tuple[int, int],
    target: int,
    first: int,
    table: Floats,
    out: Floats,
) -> None:
    """Add each row's weight, times its groups' rows of `table`, to the row of `out` for another group of it.

    `sources` is a range of the columns of `codes`, and `target` one of them, whose groups start at `first`.
    The tables' width is a multiple of `LANES`.
    """
    width, (low, high) = table.shape[1], sources
    for i in range(len(codes)):
        if i + _AHEAD < len(codes):
            for j in range(0, width, 8):
                prefetch(np.int64(table.ctypes.data) + 8 * (codes[i + _AHEAD, low] * width + j))
                prefetch(np.int64(out.ctypes.data) + 8 * ((codes[i + _AHEAD, target] - first) * width + j))
        weight, to = weights[i], (codes[i, target] - first) * width
        for j in range(0, width, LANES):
            total = load(table, codes[i, low] * width + j)
            for c in range(low + 1, high):
                total += load(table, codes[i, c] * width + j)
            store(out, to + j, fma(total, weight, load(out, to + j)))


@kernel
def eliminate(
    groups: tuple[int, int],
    starts: Indices,
    others: Codes,
    weights: Floats,
    inverse: Floats,
    right: Floats,
    table: Floats,
    out: Floats,
) -> None:
    """Solve the equations of some groups of the first category, and add the other groups' products to `out`.

    The rows lie group after group, from `starts`, and `others` has their groups in one or two more
    categories. The solution goes to `table`, whose later rows are given. An empty `right` is zeros.
    """
    width, both = table.shape[1], others.shape[1] > 1
    shift, second = (len(table) - len(out)) * width, others.shape[1] - 1
    for group in range(groups[0], groups[1]):
        codes, own = others[starts[group] : starts[group + 1]], weights[starts[group] :]
        for j in range(0, width, LANES):
            pull = splat(0.0)
            for i in range(len(codes)):
                total = load(table, codes[i, 0] * width + j)
                if both:
                    total += load(table, codes[i, second] * width + j)
                pull = fma(total, own[i], pull)
            solution = ((load(right, group * width + j) if len(right) else splat(0.0)) - pull) * inverse[
                group
            ]
            store(table, group * width + j, solution)
            for i in range(len(codes)):
                at = codes[i, 0] * width + j
                total = solution + load(table, at)
                if both:
                    other = codes[i, second] * width + j
                    total += load(table, other)
                    store(out, other - shift, fma(total, own[i], load(out, other - shift)))
                store(out, at - shift, fma(total, own[i], load(out, at - shift)))


@kernel
def add_outcomes(codes: Codes, y: Floats, weights: Floats, out: Floats) -> None:
    """Add up each group's weight of non-events and of events."""
    for i in range(len(codes)):
        events, others = weights[i] * y[i], weights[i] * (1.0 - y[i])
        for c in range(codes.shape[1]):
            group = np.uint32(codes[i, c])
            out[group, 0] += others
            out[group, 1] += events


@kernel
def add_effects(codes: Codes, absorbed: int, effects: Floats, out: Floats) -> None:
    """Add to each row the effects of its groups in the first categories."""
    for i in range(len(codes)):
        for c in range(absorbed):
            out[i] += effects[np.uint32(codes[i, c])]
