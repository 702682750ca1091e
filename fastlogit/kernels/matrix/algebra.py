"""Linear algebra on the Hessian. BLAS is avoided: its threads fight the pool and change the last bits."""

import math

from fastlogit.kernels.runtime.columns import Flag, Floats, Indices, greater, lesser
from fastlogit.kernels.runtime.compile import helper, kernel
from fastlogit.kernels.runtime.simd import LANES, fma, lane_sum, load, load_first, splat, store, store_first

WEAK_PIVOT = 1e-6  # a column that the earlier ones leave less of is suspected of being collinear


@helper
def _dot(a: Floats, b: Floats, count: int) -> float:
    even = odd = splat(0.0)
    whole = count - count % (2 * LANES)
    for i in range(0, whole, 2 * LANES):
        even = fma(load(a, i), load(b, i), even)
        odd = fma(load(a, i + LANES), load(b, i + LANES), odd)
    for i in range(whole, count, LANES):
        even = fma(load_first(a, i, count - i), load_first(b, i, count - i), even)
    return lane_sum(even + odd)


@helper
def add_multiple(factor: float, a: Floats, count: int, out: Floats) -> None:
    whole = count - count % LANES
    for i in range(0, whole, LANES):
        store(out, i, fma(load(a, i), factor, load(out, i)))
    rest = count - whole
    if rest:
        store_first(out, whole, rest, fma(load_first(a, whole, rest), factor, load_first(out, whole, rest)))


@kernel
def dot(a: Floats, b: Floats) -> float:
    return _dot(a, b, len(a))


@kernel
def times(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(matrix)):
        out[i] = _dot(matrix[i], vector, len(vector))


@kernel
def mirror(grams: Floats) -> None:
    """Complete Gram matrices of which the first row and the lower triangle are set."""
    for gram in grams:
        for i in range(1, len(gram)):
            gram[i, 0] = gram[0, i]
            for j in range(1, i):
                gram[j, i] = gram[i, j]


@helper
def _reciprocal_root(rest: float, diagonal: float, drop: Flag, pivots: Floats, j: int) -> float:
    floor, pivots[j] = pivots[j], rest / diagonal if diagonal > 0 else 0.0
    if pivots[j] > floor:
        return 1 / math.sqrt(rest)
    return 0.0 if drop else 1 / math.sqrt(max(floor * diagonal, -rest, 1e-200))


@kernel
def factorise(
    matrix: Floats,
    ridge: Floats,
    order: Indices,
    span: tuple[int, int],
    drop: Flag,
    factor: Floats,
    pivots: Floats,
) -> None:
    """Some rows of the Cholesky factor of `matrix + diag(ridge)`, taken in `order`.

    The diagonal of `factor` holds reciprocals. A pivot is the share of a column that the earlier
    ones leave unexplained; `pivots` comes in holding their floors. A pivot below its floor is raised
    to it or, with `drop`, its column is left out.
    """
    for first in range(span[0], span[1], 8):
        last = lesser(first + 8, span[1])
        # Eight rows advance together, so each finished row is fetched once for all of them.
        for j in range(last):
            done = factor[j]
            if j >= first:
                diagonal = matrix[order[j], order[j]] + ridge[order[j]]
                done[j] = _reciprocal_root(diagonal - _dot(done, done, j), diagonal, drop, pivots, j)
            for i in range(greater(first, j + 1), last):
                factor[i, j] = (matrix[order[i], order[j]] - _dot(factor[i], done, j)) * done[j]


@kernel
def factorise_block(rest: Floats, diagonal: Floats, drop: Flag, pivots: Floats) -> None:
    """`factorise` in place, for what the earlier columns leave of a block that had this `diagonal`."""
    for j in range(len(rest)):
        done = rest[j]
        done[j] = _reciprocal_root(done[j] - _dot(done, done, j), diagonal[j], drop, pivots, j)
        for i in range(j + 1, len(rest)):
            rest[i, j] = (rest[i, j] - _dot(rest[i], done, j)) * done[j]


@kernel
def divide_rows(factor: Floats, rows: Floats) -> None:
    """Replace `rows` by rows·L⁻ᵀ."""
    for first in range(0, len(rows), 16):
        for j in range(len(factor)):
            for i in range(first, lesser(first + 16, len(rows))):
                rows[i, j] = (rows[i, j] - _dot(rows[i], factor[j], j)) * factor[j, j]


@kernel
def solve(factor: Floats, order: Indices, right: Floats, work: Floats, out: Floats) -> None:
    """Solve on the entries in `order`."""
    size = len(order)
    for i in range(size):
        work[i] = (right[order[i]] - _dot(factor[i], work, i)) * factor[i, i]
    for i in range(size - 1, -1, -1):
        out[order[i]] = value = work[i] * factor[i, i]
        add_multiple(-value, factor[i], i, work)


@kernel
def invert_factor(factor: Floats, span: tuple[int, int], out: Floats) -> None:
    """Some rows of L⁻ᵀ, into zeros."""
    for first in range(span[0], span[1], 8):
        for j in range(first, len(factor)):
            for i in range(first, lesser(lesser(first + 8, span[1]), j + 1)):
                known = _dot(factor[j, i:], out[i, i:], j - i)
                out[i, j] = ((1.0 if i == j else 0.0) - known) * factor[j, j]


@kernel
def times_transposed(a: Floats, b: Floats, span: tuple[int, int], out: Floats) -> None:
    """Some rows of a·bᵀ."""
    for first in range(span[0], span[1], 16):
        for j in range(len(b)):
            for i in range(first, lesser(first + 16, span[1])):
                out[i, j] = _dot(a[i], b[j], a.shape[1])
