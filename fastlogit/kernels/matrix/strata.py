"""Rows in strata: their columns centred within each, and each one's share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.sparse import SparseRows, entries_of, times_value
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import LANES, fma, load, load_first, splat, store, store_first
from fastlogit.kernels.runtime.vector_math import exp_nonpositive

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


@helper
def _centre(x: Floats, rows: int, width: int, squares: Floats) -> None:
    """The first `rows` of `x`. A column that is constant becomes exactly zero."""
    for j in range(0, width, LANES):
        first, total = load_first(x, j, width - j), splat(0.0)
        for i in range(1, rows):
            total += load_first(x, i * width + j, width - j) - first
        shift = total / float(rows)
        for at in range(j, rows * width, width):
            store_first(x, at, width - j, load_first(x, at, width - j) - first - shift)
        store(squares, j, fma((first + shift) * float(rows), first + shift, load(squares, j)))


@kernel
def centre(y: Flags, matrix: Floats, squares: Floats) -> None:
    """Take each stratum's mean from its rows. `squares` gains those of the means, once for each row."""
    width, x, start = matrix.shape[1], matrix.reshape(-1), 0
    while start < len(y):
        end, _ = stratum_at(y, start)
        _centre(x[start * width :], end - start, width, squares)
        start = end


@kernel
def centre_sparse(
    y: Flags,
    given: SparseRows,
    out: SparseRows,
    values: Floats,
    places: Indices,
    own: Floats,
    squares: Floats,
) -> None:
    """Likewise into `values`, for the entries of `out`: each row has all the columns of its stratum.

    `places` and `own` are scratch, with a number for each column.
    """
    start = 0
    while start < len(y):
        end, _ = stratum_at(y, start)
        columns, x = out.columns[out.starts[start] : out.starts[start + 1]], values[out.starts[start] :]
        for j in range(len(columns)):
            places[columns[j]], own[j] = j, 0.0
        for i in range(end - start):
            for entry in entries_of(given, start + i):
                x[i * len(columns) + places[given.columns[entry]]] = times_value(given.values, entry, 1.0)
        _centre(x, end - start, len(columns), own)
        for j in range(len(columns)):
            squares[columns[j]] += own[j]
        start = end


@kernel
def below_best(strata: Indices, scores: Floats, best: Floats) -> None:
    """Take from each score the highest in its stratum. `best` starts at minus infinity."""
    for i in range(len(strata)):
        own = np.uint64(strata[i])
        best[own] = scores[i] if scores[i] > best[own] else best[own]
    for i in range(len(strata)):
        scores[i] -= best[np.uint64(strata[i])]


@kernel
def to_shares(strata: Indices, scores: Floats, totals: Floats) -> None:
    """From scores that are `below_best`, in place. `totals` starts at zero."""
    rows = len(strata)
    for i in range(0, rows, LANES):
        store_first(scores, i, rows - i, exp_nonpositive(load_first(scores, i, rows - i)))
    for i in range(rows):
        totals[np.uint64(strata[i])] += scores[i]
    for i in range(rows):
        scores[i] /= totals[np.uint64(strata[i])]
