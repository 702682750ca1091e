"""The vector arithmetic of conjugate gradients on panels, fused so that each is read as seldom as it can be.

A panel has a row for each column of X, the intercept first. Sums are kept in float64.
"""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.matrix.runs import Reals, root, store_rounded, widened
from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    first_lanes,
    fma,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where,
)


@helper
def _centre_row(panel: Reals, j: int, classes: int) -> None:
    total, first = splat(0.0), j * panel.shape[1]
    for k in range(0, classes, LANES):
        total += widened(panel, first + k)
    mean = lane_sum(total) / classes
    for k in range(0, classes, LANES):
        store_rounded(
            panel, first + k, where(first_lanes(classes - k), widened(panel, first + k) - mean, 0.0)
        )


@kernel
def combine(a: Floats, factors: Floats, b: Reals, classes: int, out: Reals) -> None:
    """a + b, with a factor for each row of b; less each row's mean over the classes."""
    pitch = a.shape[1]
    for j in range(len(a)):
        for at in range(j * pitch, (j + 1) * pitch, LANES):
            store_rounded(out, at, fma(widened(b, at), factors[j], load(a, at)))
        _centre_row(out, j, classes)


@kernel
def weighted_dot(a: Reals, weights: Floats, b: Reals) -> float:
    """With a weight for each row."""
    total, pitch = splat(0.0), a.shape[1]
    for j in range(len(a)):
        for at in range(j * pitch, (j + 1) * pitch, LANES):
            total = fma(widened(a, at) * weights[j], widened(b, at), total)
    return lane_sum(total)


@kernel
def add_ridge(ridge: Floats, direction: Reals, product: Reals) -> float:
    """Complete the Hessian's product, and return the curvature along the direction."""
    total, pitch = splat(0.0), product.shape[1]
    for j in range(len(product)):
        for at in range(j * pitch, (j + 1) * pitch, LANES):
            value = fma(widened(direction, at), ridge[j], widened(product, at))
            store_rounded(product, at, value)
            total = fma(value, widened(direction, at), total)
    return lane_sum(total)


@kernel
def advance(length: float, direction: Reals, product: Reals, solution: Reals, residual: Reals) -> None:
    for at in range(0, solution.size, LANES):
        store_rounded(solution, at, fma(widened(direction, at), length, widened(solution, at)))
        store_rounded(residual, at, fma(widened(product, at), -length, widened(residual, at)))


@kernel
def standardise(
    residual: Reals,
    means: Reals,
    scale: Reals,
    ridge: Floats,
    flattest: float,
    groups: Indices,
    group_sums: Floats,
    out: Reals,
) -> tuple[float, float]:
    """Write the residual as for centred and scaled columns, and add it up by group before scaling.

    Returns its square, and its square over the least curvature that each entry may have.
    """
    squared, most, pitch = splat(0.0), splat(0.0), out.shape[1]
    for j in range(len(out)):
        least = flattest if j else 1.0
        for k in range(0, pitch, LANES):
            at, in_group = j * pitch + k, groups[j] * pitch + k
            centred, factor = (
                widened(residual, at) - widened(means, at) * widened(residual, k),
                widened(scale, at),
            )
            value = centred * factor
            store_rounded(out, at, value)
            if groups[j]:
                store(group_sums, in_group, load(group_sums, in_group) + centred)
            squared = fma(value, value, squared)
            most += value * value / maximum(factor * factor * ridge[j], least)
    return lane_sum(squared), lane_sum(most)


@kernel
def turn(
    solved: Reals,
    means: Reals,
    scale: Reals,
    groups: Indices,
    group_shifts: Floats,
    classes: int,
    keep: float,
    direction: Reals,
) -> None:
    """Undo `standardise`, and add `keep` times the last direction. Group 0 has no shift, and is spent."""
    pitch = solved.shape[1]
    for j in range(len(solved) - 1, -1, -1):  # the intercept comes last, and takes up the means
        for k in range(0, pitch, LANES):
            at = j * pitch + k
            value = widened(solved, at) * widened(scale, at)
            if groups[j] or not j:
                value += load(group_shifts, groups[j] * pitch + k)
            store(group_shifts, k, load(group_shifts, k) - widened(means, at) * value)
            store_rounded(direction, at, fma(widened(direction, at), keep, value))
        _centre_row(direction, np.int64(j), classes)


@kernel
def centre_and_scale(
    free: NDArray[np.bool_],
    ridge: Floats,
    groups: Indices,
    classes: int,
    group_sums: Floats,
    sums: Reals,
    squares: Reals,
) -> None:
    """Turn Xᵀh into the columns' means, and (X²)ᵀh into 1 / √(their curvature once centred).

    Both are zero where a column is not free. The curvatures are also added up by group.
    """
    pitch = sums.shape[1]
    rounding, tiny = (1e-5, 1e-30) if sums.itemsize == 4 else (1e-12, 1e-200)
    for j in range(len(sums) - 1, -1, -1):
        for k in range(0, pitch, LANES):
            at, in_group = j * pitch + k, groups[j] * pitch + k
            total, square = widened(sums, at), widened(squares, at)
            mean = total / maximum(widened(sums, k), tiny) if j and free[0] and free[j] else splat(0.0)
            curvature = maximum(maximum(square - mean * total, square * rounding) + ridge[j], tiny)
            store(group_sums, in_group, load(group_sums, in_group) + curvature)
            store_rounded(sums, at, mean)
            store_rounded(
                squares, at, where(first_lanes((classes - k) * free[j]), 1.0 / root(curvature), 0.0)
            )
