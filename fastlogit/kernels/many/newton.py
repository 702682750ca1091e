"""Newton steps in one call, for rows so few that Python between the passes would cost the most."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.families import binomial
from fastlogit.kernels.families.tile_pass import HESSIAN, Targets, Totals, accumulate_for
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.matrix.categorical import Categories
from fastlogit.kernels.matrix.dense import Numeric
from fastlogit.kernels.matrix.products import Span
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import inline, kernel

LOSS_ROUNDING = 1e-12  # a loss that rises by a smaller share has not risen

# Merged in, it sheds the code of the other modes.
_accumulate = inline(accumulate_for(binomial.ROW_FUNCTIONS))


class Room(NamedTuple):
    work: Floats
    squares: Floats  # the last Hessian and its Cholesky factor
    vectors: Floats  # the last slope, minus the step that it proposes, the pivots, and a spare one


class Stop(NamedTuple):
    """The steps end at the first of these."""

    squared_decrement: float
    passes: int
    pivot: float  # a smaller one; on the first pass, any weak one
    worst_margin: float  # a lower one


@kernel
def newton_steps(
    numeric: Numeric,
    categories: Categories | None,
    span: Span,
    targets: Targets,
    free: Indices,
    ridge: Floats,
    stop: Stop,
    coef: Floats,
    room: Room,
    totals: Totals,
) -> tuple[int, float, tuple[float, float, float]]:
    """Move the first column of `coef` towards the optimum. The second gets the last move.

    Returns the passes made, the squared Newton decrement (NaN if it is unknown), and what the last pass
    returned; `totals` are that pass's too.
    """
    (work, squares, vectors), (gradient, hessian, moments) = room, totals
    size, matrix, factor = len(coef), squares[0], squares[1]
    slope, step, pivots, spare = vectors[0], vectors[1], vectors[2], vectors[3]
    every_row: Any = (np.int64(0), len(free))
    lowest = math.inf
    for count in range(1, stop.passes + 1):
        for i in range(size * size):
            hessian[i] = 0.0
        for i in range(size):
            gradient[i] = step[i] = 0.0
        wanted = Totals(gradient, hessian, moments if count == 1 else moments[:0])
        sums = _accumulate(numeric, categories, None, span, targets, coef, np.int64(HESSIAN), work, wanted)
        value, floor, decrement = sums[0], WEAK_PIVOT if count == 1 else stop.pivot, math.nan
        for i in range(size):
            value += ridge[i] * coef[i, 0] * coef[i, 0] / 2
            slope[i], pivots[i] = gradient[i] + ridge[i] * coef[i, 0], floor
            for j in range(size):
                matrix[i, j] = hessian[i * size + j]
        if sums[1] < stop.worst_margin:
            break
        if value > lowest * (1 + LOSS_ROUNDING) and count < stop.passes:  # overshot: go half the way back
            for i in range(size):
                coef[i, 0], coef[i, 1] = coef[i, 0] - coef[i, 1] / 2, coef[i, 1] / 2
            continue
        algebra.mirror(squares[:1])
        algebra.factorise(matrix, ridge, free, every_row, np.bool_(False), factor, pivots)
        algebra.solve(factor, free, slope, spare, step)
        lowest, decrement = value, algebra.dot(step, slope)
        for i in range(len(free)):
            decrement = decrement if pivots[i] > floor else math.nan
        if count == stop.passes or not decrement > stop.squared_decrement:
            break
        for i in range(size):
            coef[i, 0], coef[i, 1] = coef[i, 0] - step[i], -step[i]
    return count, decrement, sums
