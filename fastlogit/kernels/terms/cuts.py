"""The most likely bins of each number, by dynamic programming over the boundaries between candidates.

`totals[k, i]` is class k's weight before boundary i. `scores[i, j]`, for i < j, is the log-likelihood of one
bin from boundary i to j. Row b of `paths` gets the boundaries of the best b + 1 bins, and `best[b]` their
log-likelihood, which is −∞ if the limits allow none.
"""

import math

from fastlogit.kernels.runtime.columns import Floats, Indices
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    count_true,
    first_lanes,
    load_first,
    splat,
    store_first,
    where,
)
from fastlogit.kernels.runtime.vector_math import log


@kernel
def score_bins(totals: Floats, least_weight: float, every_class: bool, scores: Floats) -> bool:
    """−∞ for a bin that is too light, or lacks a class and must not. Returns whether any lacks one."""
    classes, size = totals.shape
    lacking = 0
    for i in range(size):
        for j in range(i + 1, size, LANES):
            weight = score = splat(0.0)
            complete = present = first_lanes(size - j)
            for k in range(classes):
                weight += load_first(totals, k * size + j, size - j) - totals[k, i]
            for k in range(classes):
                own = load_first(totals, k * size + j, size - j) - totals[k, i]
                score += where(own > 0.0, own * log(own / weight), 0.0)
                complete &= own > 0.0
            heavy = present & (weight >= least_weight)
            lacking += count_true(heavy & ~complete)
            allowed = heavy & complete if every_class else heavy
            store_first(scores, i * size + j, size - j, where(allowed, score, -math.inf))
    return lacking > 0


@kernel
def best_paths(scores: Floats, table: Floats, best: Floats, paths: Indices) -> None:
    """`table[b, j]` is scratch for the best b + 1 bins that end at boundary j."""
    end = len(scores) - 1
    for b in range(len(best)):
        row = table[b]
        for j in range(end + 1):
            row[j] = scores[0, j] if b == 0 and j > 0 else -math.inf
        for i in range(1, end if b else 0):
            before, following, reached = table[b - 1, i], scores[i, i + 1 :], row[i + 1 :]
            for j in range(len(reached)):
                value = before + following[j]
                reached[j] = value if value > reached[j] else reached[j]
        best[b], paths[b, 0], paths[b, b + 1] = row[end], 0, end
        for place in range(b if best[b] > -math.inf else 0, 0, -1):
            i, j = 1, paths[b, place + 1]
            while i < j - 1 and table[place - 1, i] + scores[i, j] != table[place, j]:
                i += 1
            paths[b, place] = i


@kernel
def best_monotone_paths(
    scores: Floats, order: Indices, table: Floats, running: Floats, best: Floats, paths: Indices
) -> None:
    """Row i of `order` has the other ends of the bins that meet at boundary i, in the order of their rates.

    A bin that starts at i may follow any that ends there and comes earlier in that row, so one sweep with a
    running maximum serves them all. `table[j * (j - 1) // 2 + i, b]` is scratch for the best b + 1 bins whose
    last is from i to j.
    """
    end, most = len(scores) - 1, len(best)
    for i in range(end + 1):
        for b in range(most):
            running[b] = -math.inf
        for other in order[i]:
            if other < i and scores[other, i] > -math.inf:
                ending = table[i * (i - 1) // 2 + other]
                for b in range(most):
                    running[b] = ending[b] if ending[b] > running[b] else running[b]
            elif other > i and scores[i, other] > -math.inf:
                starting, score = table[other * (other - 1) // 2 + i], scores[i, other]
                starting[0] = score if i == 0 else -math.inf
                for b in range(1, most):
                    starting[b] = running[b - 1] + score
    for b in range(most):
        best[b], paths[b, b + 1] = running[b], end
        after = -1
        for place in range(b if best[b] > -math.inf else -1, -1, -1):
            j, highest = paths[b, place + 1], -math.inf
            for i in order[j]:
                if i == after:
                    break
                if i < j and scores[i, j] > -math.inf and table[j * (j - 1) // 2 + i, place] > highest:
                    highest, paths[b, place] = table[j * (j - 1) // 2 + i, place], i
            after = j
