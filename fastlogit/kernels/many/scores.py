"""Scores of rows that each have their own fit."""

import numpy as np

from fastlogit.kernels.runtime.columns import KINDS, Floats, Indices, number_at
from fastlogit.kernels.runtime.compile import kernel

_FLOAT64 = KINDS[np.dtype(float)]  # as a constant, it spares the usual kind a jump table


@kernel
def add_own_products(
    columns: Indices, rows: Indices, fits: Indices, centres: Floats, coef: Floats, scores: Floats
) -> None:
    """`columns` has a `Column` in each row. Their slopes are the last entries of a fit's row of `coef`."""
    first = coef.shape[1] - len(columns)
    for i in range(len(rows)):
        row, fit, total = rows[i], np.uint64(fits[i]), scores[i]
        for j in range(len(columns)):
            address, kind = columns[j, 0] + row * columns[j, 1], columns[j, 2]
            value = number_at(address, _FLOAT64) if kind == _FLOAT64 else number_at(address, kind)
            total += (value - centres[fit, j]) * coef[fit, np.uint64(first + j)]
        scores[i] = total
