"""Plain Newton steps in one call, for rows so few that Python between the passes would cost the most."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.families import binomial
from fastlogit.kernels.families.tile_pass import HESSIAN, Targets, Totals, accumulate_for
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.products import Span
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import inline, kernel

MOST_PASSES = 12

# Merged in, it sheds the code of the other modes.
_accumulate = inline(accumulate_for(binomial.ROW_FUNCTIONS))


class Room(NamedTuple):
    work: Floats
    squares: Floats  # two of them
    vectors: Floats  # four


@kernel
def newton_steps(
    numeric: Numeric,
    span: Span,
    targets: Targets,
    free: Indices,
    ridge: Floats,
    enough: float,
    coef: Floats,
    room: Room,
    totals: Totals,
) -> tuple[int, bool, tuple[float, float, float]]:
    """Move the first column of `coef` until the squared Newton decrement is at most `enough`.

    The second column gets the last step. Returns the passes made, whether they arrived, and what the last
    of them returned; `totals` are that pass's too.
    """
    (work, squares, vectors), (gradient, hessian, moments) = room, totals
    size, matrix, factor = len(coef), squares[0], squares[1]
    slope, step, pivots, spare = vectors[0], vectors[1], vectors[2], vectors[3]
    every_row: Any = (np.int64(0), len(free))
    last_decrement = math.inf
    for count in range(1, MOST_PASSES + 1):
        for i in range(size * size):
            hessian[i] = gradient[i // size] = 0.0
        wanted = Totals(gradient, hessian, moments if count == 1 else moments[:0])
        sums = _accumulate(numeric, None, None, span, targets, coef, np.int64(HESSIAN), work, wanted)
        for i in range(size):
            slope[i], pivots[i] = gradient[i] + ridge[i] * coef[i, 0], WEAK_PIVOT
            for j in range(size):
                matrix[i, j] = hessian[i * size + j]
        algebra.mirror(squares[:1])
        algebra.factorise(matrix, ridge, free, every_row, np.bool_(False), factor, pivots)
        algebra.solve(factor, free, slope, spare, step)
        decrement = algebra.dot(step, slope)
        for i in range(len(free)):
            decrement = decrement if pivots[i] > WEAK_PIVOT else math.nan
        if not enough < decrement < last_decrement:
            break
        for i in range(size):
            coef[i, 0], coef[i, 1] = coef[i, 0] - step[i], -step[i]
        last_decrement = decrement
    return count, decrement <= enough and count > 1, sums
