"""Better steps than Newton's while the optimum is far. No verdict rests on them."""

import numpy as np

from fastlogit.families import Family
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning


def discriminant_step(family: Family, totals: Array, free: Array, gradient: Array, step: Array) -> Array:
    """From Newton's step at slopes of zero to the estimate of discriminant analysis. `totals` are by class.

    The step falls short by about 1 - R², and it leaves a rare class with too much probability on average.
    """
    weight, scores = totals.sum(), family.n_scores
    explained = -dot(gradient, step) / (weight * family.rank)
    step = (step / max(1 - explained, 1 / tuning.MOST_STRETCH)).reshape(scores, -1)
    fitted = np.isin(np.arange(scores) * step.shape[1], free)  # of the intercepts
    if fitted.any() and not family.own:
        moves, slopes = step, gradient.reshape(scores, -1)
        if scores == 1:
            moves, slopes = np.vstack([0 * step, step]), np.vstack([-slopes, slopes])
        # Each class loses half the squared Mahalanobis distance of its mean from that of all the rows.
        moves = moves - np.einsum("k,kj->j", totals / weight, moves)
        shifts = np.einsum("kj,kj->k", moves, slopes) / (2 * totals)
        step[:, 0] += (shifts - shifts[0 if scores == 1 else fitted.argmin()])[-scores:] * fitted
    return step.ravel()


def next_stretch(stretch: float, first_slope: float, last_slope: float) -> float:
    """Where rows are becoming certain, the loss decays exponentially and each of Newton's steps falls short.

    The slopes at the two ends of the last step tell how long it should have been.
    """
    best = stretch * first_slope / (first_slope - last_slope) if first_slope < min(last_slope, 0) else 1.0
    return min(best, tuning.MOST_LATER_STRETCH) if best > tuning.LEAST_LATER_STRETCH else 1.0
