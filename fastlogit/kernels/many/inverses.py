"""The inverses of many small Hessians."""

from typing import Any

import numpy as np

from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import helper, kernel


@helper
def write_inverse(factor: Floats, free: Indices, unit: Floats, spare: Floats, out: Floats) -> None:
    """From a Cholesky factor, to the `free` rows and columns of `out`."""
    for i in range(len(free)):
        for j in range(len(unit)):
            unit[j] = j == free[i]
        algebra.solve(factor, free, unit, spare, out[free[i]])
        for j in range(i):
            out[free[j], free[i]] = out[free[i], free[j]]


@kernel
def invert_each(
    grams: Floats, ridges: Floats, free: Indices, factor: Floats, vectors: Floats, out: Floats
) -> None:
    """Each complete Gram matrix plus its ridge, inverted on `free`. A weak pivot gives NaN."""
    pivots = vectors[0]
    every_row: Any = (np.int64(0), len(free))
    for k in range(len(grams)):
        for i in range(len(free)):
            pivots[i] = WEAK_PIVOT
        algebra.factorise(grams[k], ridges[k], free, every_row, np.bool_(False), factor, pivots)
        for i in range(len(free)):
            factor[i, i] = factor[i, i] if pivots[i] > WEAK_PIVOT else np.nan
        write_inverse(factor, free, vectors[1], vectors[2], out[k])
