"""Some columns of sparse rows, copied so that each lies in one stretch, and coordinate descent on them.

The copy is the `SparseRows` of the transposed matrix, whose first row is the intercept's ones.
"""

from typing import NamedTuple

import numpy as np

from fastlogit.kernels.matrix import sparse
from fastlogit.kernels.matrix.limited import Limits, best_value
from fastlogit.kernels.matrix.sparse import SparseRows, Unsigned
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import kernel


class Quadratic(NamedTuple):
    """A model of the loss in one score's coefficients."""

    gradient: Floats
    weights: Floats  # each row's curvature
    sums: Floats  # Xᵀ·weights
    means: Floats  # all zero if the intercept is held
    diagonal: Floats  # of the centred columns, with the ridge
    ridge: Floats


@kernel
def count_entries(rows: SparseRows, counts: Indices) -> None:
    for entry in range(np.uint64(rows.starts[0]), np.uint64(rows.starts[-1])):
        counts[rows.columns[entry]] += 1


@kernel
def copy_columns(rows: SparseRows, places: Unsigned, numbers: Unsigned, values: Floats) -> None:
    """Write each column's row numbers and values from its place on. The last place takes those unwanted."""
    unwanted = len(values) - 1
    for row in range(len(rows.starts) - 1):
        for entry in sparse.entries_of(rows, row):
            place = places[rows.columns[entry]]
            numbers[place], values[place] = row, sparse.times_value(rows.values, entry, 1.0)
            places[rows.columns[entry]] = place + (place != unwanted)


@kernel
def add_scores(columns: SparseRows, coef: Floats, scores: Floats) -> None:
    for j in range(len(coef)):
        if coef[j]:
            sparse.add_row(columns, j, coef[j], scores)


@kernel
def transposed_times(columns: SparseRows, chosen: Indices, vector: Floats, out: Floats) -> None:
    for j in chosen:
        out[j] = sparse.row_times(columns, j, vector)


@kernel
def moments(columns: SparseRows, chosen: Indices, weights: Floats, out: Floats) -> None:
    for j in chosen:
        out[0, j] = sparse.row_times(columns, j, weights)
        out[1, j] = sparse.row_squares_times(columns, j, weights)


@kernel
def sweep(
    columns: SparseRows, model: Quadratic, limits: Limits, order: Indices, coef: Floats, changes: Floats
) -> float:
    """Move each coefficient in `order` to its best value, and return the moves' squared lengths.

    `changes` has what the moves so far have added to each row's residual. A free intercept comes first
    in `order` and then follows every move, so that the columns act as if centred.
    """
    shift = gain = 0.0  # of the intercept, which reaches the rows only at the end
    for j in order:
        slope = model.gradient[j] + sparse.row_times(columns, j, changes) + shift * model.sums[j]
        value = best_value(limits, j, coef[j], slope + model.ridge[j] * coef[j], model.diagonal[j])
        move = value - coef[j]
        if move:
            gain += model.diagonal[j] * move * move
            if j:
                sparse.add_scaled_row(columns, j, move, model.weights, changes)
                coef[j], shift = value, shift - move * model.means[j]
            else:
                shift += move
    coef[0] += shift
    for i in range(len(changes)):
        changes[i] += shift * model.weights[i]
    return gain
