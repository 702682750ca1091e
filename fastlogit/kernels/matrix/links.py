"""Products with the indicators of groups. `codes` gives each row's group in each of several categories."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.dense import Three
from fastlogit.kernels.runtime.columns import Floats, Indices, prefetch
from fastlogit.kernels.runtime.compile import inline, kernel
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


@inline
def _three(table: Floats, at: int, apart: tuple[int, int]) -> Three:
    return load(table, at), load(table, at + apart[0]), load(table, at + apart[1])


@inline
def _fma_three(x: Three, factor: float, sums: Three) -> Three:
    return fma(x[0], factor, sums[0]), fma(x[1], factor, sums[1]), fma(x[2], factor, sums[2])


@inline
def _store_three(table: Floats, at: int, apart: tuple[int, int], values: Three) -> None:
    store(table, at, values[0])
    store(table, at + apart[0], values[1])
    store(table, at + apart[1], values[2])


@inline
def _add_three(table: Floats, at: int, apart: tuple[int, int], values: Three, factor: float) -> None:
    _store_three(table, at, apart, _fma_three(values, factor, _three(table, at, apart)))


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
        for j in range(0, width, 3 * LANES):
            # Three vectors share each row's reads. Past the end, the first stands in for the others.
            apart = (LANES if j + LANES < width else 0), (2 * LANES if j + 2 * LANES < width else 0)
            sums = splat(0.0), splat(0.0), splat(0.0)
            for i in range(len(codes)):
                sums = _fma_three(_three(table, codes[i, 0] * width + j, apart), own[i], sums)
                if both:
                    sums = _fma_three(_three(table, codes[i, second] * width + j, apart), own[i], sums)
            if len(right):
                sums = _fma_three(_three(right, group * width + j, apart), -1.0, sums)
            solution = sums[0] * -inverse[group], sums[1] * -inverse[group], sums[2] * -inverse[group]
            _store_three(table, group * width + j, apart, solution)
            for i in range(len(codes)):
                at = codes[i, 0] * width + j
                total = _fma_three(_three(table, at, apart), 1.0, solution)
                if both:
                    other = codes[i, second] * width + j
                    total = _fma_three(_three(table, other, apart), 1.0, total)
                    _add_three(out, other - shift, apart, total, own[i])
                _add_three(out, at - shift, apart, total, own[i])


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
