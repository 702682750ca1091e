"""From one score to the probabilities of ordered classes."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import ordinal
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.simd import LANES

CUMULATIVE = -1  # the link that stands for this; the kernel of `Design.times` has the others


def cuts_of(gaps: Array, outer: float = np.inf) -> Array:
    """Class k lies between entries k and k + 1."""
    return np.concatenate([[-outer, 0.0], np.cumsum(gaps), [outer]])


def class_probabilities(gaps: Array, scores: Array) -> Array:
    scores, cuts, out = scores.ravel(), cuts_of(gaps), np.empty((len(scores), len(gaps) + 2))
    factors = np.concatenate([[1.0], -np.expm1(-gaps), [1.0]])

    def fill(rows: slice) -> None:
        ordinal.probabilities(scores[rows], cuts, factors, np.empty(LANES), out[rows])

    threads.run(fill, threads.spans(len(out), threads.SPAN_ROWS))
    return out
