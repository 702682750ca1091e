"""Rows that lie in the order of their strata, and their columns centred within each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix import dense
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.products import PADDING, Span, first_aligned
from fastlogit.kernels.runtime.columns import Floats, lesser
from fastlogit.kernels.runtime.compile import inline, kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load, load_first, splat, store, store_first

Flags = NDArray[np.uint8]
EVENT, FIRST = 1, 2  # the bits of a row's y: its outcome, and whether it begins a stratum


def padded(width: int) -> int:
    return width + -width % LANES


@inline
def stratum_at(y: Flags, start: int) -> tuple[int, Any]:
    """Its end and its number of events."""
    end, events = start + 1, np.int64(y[np.uint64(start)] & EVENT)
    while end < len(y) and not y[np.uint64(end)] & FIRST:
        events += y[np.uint64(end)] & EVENT
        end += 1
    return end, events


@kernel
def copy_rows(numeric: Numeric, span: Span, work: Floats, out: Floats) -> None:
    """The numeric columns, whatever their type and layout, as the rows of `out`."""
    packed, pitch, width = work[first_aligned(work) :], span.tile_rows + PADDING, out.shape[1]
    for start in range(span.first, span.end, span.ahead):
        count, rows = lesser(span.tile_rows, span.end - start), out[start - span.first :]
        dense.pack(numeric, start, count, span.end, span.ahead, packed, pitch)
        for j in range(width):
            column = packed[j * pitch :]
            for i in range(count):
                rows[np.uint64(i), np.uint64(j)] = column[np.uint64(i)]


@kernel
def centre(y: Flags, matrix: Floats, squares: Floats) -> None:
    """Take each stratum's mean from its rows. `squares` gains those of the means, once for each row.

    A column that is constant in a stratum becomes exactly zero there.
    """
    width, x, start = matrix.shape[1], matrix.reshape(-1), 0
    while start < len(y):
        end, _ = stratum_at(y, start)
        count = float(end - start)
        for j in range(0, width, LANES):
            first, total = load_first(x, start * width + j, width - j), splat(0.0)
            for i in range(start + 1, end):
                total += load_first(x, i * width + j, width - j) - first
            shift = total / count
            for at in range(start * width + j, end * width, width):
                store_first(x, at, width - j, load_first(x, at, width - j) - first - shift)
            store(squares, j, fma((first + shift) * count, first + shift, load(squares, j)))
        start = end
