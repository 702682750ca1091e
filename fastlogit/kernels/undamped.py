"""Plain Newton steps in one call, for rows so few that Python between the passes would cost the most."""

import math
from typing import Any

import numpy as np

from fastlogit.kernels import algebra, passes
from fastlogit.kernels.columns import Floats, Indices
from fastlogit.kernels.compile import inline, kernel
from fastlogit.kernels.dense import Numeric
from fastlogit.kernels.passes import HESSIAN, Span, Targets

MOST_PASSES = 12
_WEAK_PIVOT = 1e-6

# Merged in, it sheds the code of the other modes.
_accumulate = inline(passes.accumulate.py_func)  # type: ignore[attr-defined]


@kernel
def newton_steps(
    numeric: Numeric,
    span: Span,
    targets: Targets,
    penalty: tuple[Indices, Floats],
    enough: float,
    room: tuple[Floats, Floats, Floats],
    coef: Floats,
    gradient: Floats,
    hessian: Floats,
    moments: Floats,
) -> tuple[int, bool, tuple[float, float, float]]:
    """Move one score's `coef` until the next step's energy is at most `enough`.

    If it arrives, the last four arguments are as in `accumulate` there, with the last step as direction.
    `penalty` is the free entries and the ridge. `room` is the work space, two squares and four vectors.
    Returns the passes made, whether they arrived, and the last one's loss, worst margin and reach.
    """
    (free, ridge), (work, squares, vectors) = penalty, room
    size, matrix, factor = len(coef), squares[0], squares[1]
    slope, step, pivots, spare = vectors[0], vectors[1], vectors[2], vectors[3]
    every_row: Any = (np.int64(0), len(free))
    last_energy = math.inf
    for count in range(1, MOST_PASSES + 1):
        for i in range(size * size):
            hessian[i] = gradient[i // size] = 0.0
        wanted = moments if count == 1 else moments[:0]
        sums = _accumulate(
            numeric,
            None,
            None,
            None,
            None,
            span,
            targets,
            None,
            None,
            coef,
            np.int64(HESSIAN),
            work,
            gradient,
            hessian,
            wanted,
        )
        for i in range(size):
            slope[i], pivots[i] = gradient[i] + ridge[i] * coef[i, 0], _WEAK_PIVOT
            for j in range(size):
                matrix[i, j] = hessian[i * size + j]
        algebra.mirror(squares[:1])
        algebra.factorise(matrix, ridge, free, every_row, np.bool_(False), factor, pivots)
        algebra.solve(factor, free, slope, spare, step)
        energy = algebra.dot(step, slope)
        for i in range(len(free)):
            energy = energy if pivots[i] > _WEAK_PIVOT else math.nan
        if not enough < energy < last_energy:
            break
        for i in range(size):
            coef[i, 0], coef[i, 1] = coef[i, 0] - step[i], -step[i]
        last_energy = energy
    return count, energy <= enough and count > 1, sums
