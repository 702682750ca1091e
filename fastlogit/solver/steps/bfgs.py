"""What the steps so far showed of the curvature, as BFGS corrections to an older Hessian."""

from typing import NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver.hessian import Hessian


class Secant(NamedTuple):
    move: Array
    gradient_change: Array


def updated(hessian: Hessian, secant: Secant) -> Hessian:
    """With the loss's matrix corrected to fit the secant. Steps under limits need it whole."""
    (s, y), expected = secant, hessian.on(hessian.free).times(secant.move)
    if not min(dot(s, y), dot(s, expected)) > 0:
        return hessian
    matrix = hessian.matrix + np.outer(y, y / dot(s, y)) - np.outer(expected, expected / dot(s, expected))
    return Hessian(matrix, hessian.free, hessian.ridge)


def two_loop_solve(hessian: Hessian, secants: list[Secant], right: Array) -> Array:
    """Nocedal's recursion: solves with the Hessian as corrected by each secant, without a new factor."""
    alphas = []
    for s, y in reversed(secants):
        alphas.append(dot(s, right) / dot(s, y))
        right = right - alphas[-1] * y
    solution = hessian.solve(right)
    for s, y in secants:
        solution += (alphas.pop() - dot(y, solution) / dot(s, y)) * s
    return solution
