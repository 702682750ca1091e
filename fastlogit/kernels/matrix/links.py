"""Products with the indicators of groups. `codes` gives each row's group in each of several categories."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Floats
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load, store

Codes: TypeAlias = NDArray[np.int32]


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
        weight, to = weights[i], (codes[i, target] - first) * width
        for j in range(0, width, LANES):
            total = load(table, codes[i, low] * width + j)
            for c in range(low + 1, high):
                total += load(table, codes[i, c] * width + j)
            store(out, to + j, fma(total, weight, load(out, to + j)))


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
