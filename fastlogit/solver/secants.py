"""What the steps so far showed of the curvature, as corrections to an older Hessian (BFGS)."""

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels.algebra import dot
from fastlogit.solver.cholesky import Cholesky, times


def corrected(matrix: Array, move: Array, turn: Array) -> Array:
    """The nearest matrix that takes `move` to `turn`. Steps under limits need it whole."""
    expected = times(matrix, move)
    if not min(dot(move, turn), dot(move, expected)) > 0:
        return matrix
    return (
        matrix + np.outer(turn, turn / dot(move, turn)) - np.outer(expected, expected / dot(move, expected))
    )


def solve_corrected(factor: Cholesky, secants: list[tuple[Array, Array]], right: Array) -> Array:
    """The solution for the factor's matrix, corrected by each move and turn, without a new factor."""
    shares = []
    for move, turn in reversed(secants):
        shares.append(dot(move, right) / dot(move, turn))
        right = right - shares[-1] * turn
    solution = factor.solve(right)
    for move, turn in secants:
        solution += (shares.pop() - dot(turn, solution) / dot(move, turn)) * move
    return solution
