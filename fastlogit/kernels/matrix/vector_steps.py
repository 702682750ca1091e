"""The vector arithmetic of conjugate gradients, fused so that each vector is read as seldom as it can be."""

from fastlogit.kernels.runtime.columns import Floats
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, fma, lane_sum, load_first, splat, store_first


@kernel
def centre(residual: Floats, means: Floats, weights: Floats, out: Floats) -> float:
    """Write one score's residual as for centred columns, and return its weighted square."""
    total = splat(0.0)
    for j in range(0, len(out), LANES):
        left = len(out) - j
        value = fma(load_first(means, j, left), -residual[0], load_first(residual, j, left))
        store_first(out, j, left, value)
        total = fma(value * load_first(weights, j, left), value, total)
    return lane_sum(total)


@kernel
def add_multiple(factor: float, vector: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] += factor * vector[j]


@kernel
def add_products(a: Floats, b: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] += a[j] * b[j]


@kernel
def advance(
    length: float, direction: Floats, product: Floats, mask: Floats, solution: Floats, residual: Floats
) -> None:
    for j in range(len(solution)):
        solution[j] += length * direction[j]
        residual[j] -= length * product[j] * mask[j]
