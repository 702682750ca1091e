"""Intervals for the share of the weight that some rows hold."""

import math

import numpy as np

from fastlogit.inputs.arrays import Array

_PRIOR_ROWS = 5
_Z_95 = 1.959963984540054


def wilson(hits: float, misses: float, z: float) -> tuple[float, float]:
    """Wilson's interval for hits / (hits + misses)."""
    total = hits + misses
    reach = z * math.sqrt(hits * (misses / total) + z * z / 4)
    low, high = ((hits + z * z / 2 + side) / (total + z * z) for side in (-reach, reach))
    return max(low, 0.0) if hits else 0.0, min(high, 1.0) if misses else 1.0


def corrected_wilson(hits: float, misses: float) -> tuple[float, float]:
    """At 95%, with the continuity correction. Without it, few events make it wrong up to 16% of the time."""
    down, up = min(hits, 0.5), min(misses, 0.5)
    return wilson(hits - down, misses + down, _Z_95)[0], wilson(hits + up, misses - up, _Z_95)[1]


def effective_rows(
    hits: float, misses: float, hit_squares: float, miss_squares: float
) -> tuple[float, float]:
    """From sums of sampling weights and of their squares, the unweighted counts that are as precise.

    Their binomial variance is the linearised one, Σ w² (y - p)² / (Σ w)². That leans on each side's typical
    weight, which a few rows often understate, so it is drawn up towards that of all the rows.
    """
    total = hits + misses
    overall = (hit_squares + miss_squares) / total
    if not overall:  # too light, beside the other rows, for float64 to square
        return math.nan, math.nan

    def typical(weight: float, squares: float) -> float:
        if not squares:
            return overall
        own = squares / weight
        return own * max(overall / own, 1.0) ** (_PRIOR_ROWS / (_PRIOR_ROWS + weight / own))

    per_row = (misses * typical(hits, hit_squares) + hits * typical(misses, miss_squares)) / total
    return hits / per_row, misses / per_row


def squared(weights: Array, scale: float) -> Array:
    """The squares of the weights times `scale`, which keeps them within range."""
    scaled = np.multiply(weights, scale, dtype=np.float64)
    return np.square(scaled, out=scaled)
