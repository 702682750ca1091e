"""From a tile's scores to loss, residuals and curvature.

Each array holds one vector for each class, `pitch` apart; the binomial family has one. Both
families return the loss and the worst margin: the most by which a wrong class outscores the right one.
"""

import math

from fastlogit.kernels.columns import Floats
from fastlogit.kernels.compile import helper
from fastlogit.kernels.simd import (
    LANES,
    Vector,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from fastlogit.kernels.vector_math import exp_nonpositive, log1p, log1p_of_share, sigmoid_pair

# Beyond this score, a row's residual and curvature are exactly zero.
_SATURATED = 746.0


@helper
def binomial(
    scores: Floats,
    y: Floats,
    weights: Floats,
    weighted: bool,
    rows: int,
    residuals: Floats,
    curvature: Floats,
) -> tuple[float, float]:
    """`y` is the share of events. Unless `weighted`, the weights are 0 or 1."""
    loss = product = splat(0.0)
    worst = splat(-math.inf)
    for i in range(0, rows, LANES):
        z, events, weight = load(scores, i), load(y, i), load(weights, i)
        p, q, e = sigmoid_pair(z)
        store(residuals, i, weight * (p * (1.0 - events) - q * events))
        store(curvature, i, weight * p * q)
        wrong_share = where(z > 0.0, 1.0 - events, events)
        loss = fma(weight * wrong_share, abs(z), loss)
        worst = maximum(where(weight > 0.0, where(wrong_share > 0.0, abs(z), -abs(z)), worst), worst)
        if weighted:
            loss = fma(weight, log1p_of_share(e), loss)
        else:
            # Σ log(1 + e) is the log of a product, kept less one so that small losses stay accurate.
            product = fma(product + 1.0, e * weight, product)
    return lane_sum(loss + log1p(product)), lane_max(worst)


@helper
def binomial_reach(scores: Floats, changes: Floats, weights: Floats, rows: int) -> float:
    """The largest change of score that led here, among rows that mattered before or after it."""
    reach = splat(0.0)
    for i in range(0, rows, LANES):
        z, change = load(scores, i), load(changes, i)
        saturated = (minimum(z, z - change) > _SATURATED) | (maximum(z, z - change) < -_SATURATED)
        reach = maximum(where((load(weights, i) > 0.0) & ~saturated, abs(change), reach), reach)
    return lane_max(reach)


@helper
def softmax(scores: Floats, classes: int, at: int, pitch: int, out: Floats) -> Vector:
    """The probabilities of one vector of rows. Returns their highest score."""
    top = load(scores, at)
    for k in range(1, classes):
        top = maximum(load(scores, k * pitch + at), top)
    total = splat(0.0)
    for k in range(classes):
        e = exp_nonpositive(load(scores, k * pitch + at) - top)
        store(out, k * pitch + at, e)
        total += e
    scale = 1.0 / total
    for k in range(classes):
        store(out, k * pitch + at, load(out, k * pitch + at) * scale)
    return top


@helper
def multinomial(
    scores: Floats,
    y: Floats,
    weights: Floats,
    classes: int,
    rows: int,
    pitch: int,
    residuals: Floats,
    p: Floats,
) -> tuple[float, float]:
    """`y` is the class number. Leaves the probabilities in `p`."""
    loss = splat(0.0)
    worst = splat(-math.inf)
    for i in range(0, rows, LANES):
        top = softmax(scores, classes, i, pitch, p)
        label, weight = load(y, i), load(weights, i)
        own_score = own = others = largest = splat(0.0)
        rival = splat(-math.inf)
        for k in range(classes):
            z, share, mine = load(scores, k * pitch + i), load(p, k * pitch + i), label == k
            own_score, own = where(mine, z, own_score), where(mine, share, own)
            rival, others = where(mine, rival, maximum(z, rival)), where(mine, others, others + share)
            largest = maximum(share, largest)
        for k in range(classes):
            store(residuals, k * pitch + i, weight * where(label == k, -others, load(p, k * pitch + i)))
        loss = fma(weight, top - own_score + log1p((others + (own - largest)) / largest), loss)
        worst = maximum(where(weight > 0.0, rival - own_score, worst), worst)
    return lane_sum(loss), lane_max(worst)


@helper
def multinomial_reach(changes: Floats, weights: Floats, classes: int, rows: int, pitch: int) -> float:
    """The largest change in the log-odds between two classes."""
    reach = splat(0.0)
    for i in range(0, rows, LANES):
        low = high = load(changes, i)
        for k in range(1, classes):
            change = load(changes, k * pitch + i)
            low, high = minimum(change, low), maximum(change, high)
        reach = maximum(where(load(weights, i) > 0.0, high - low, reach), reach)
    return lane_max(reach)


@helper
def multinomial_product(
    changes: Floats, p: Floats, weights: Floats, classes: int, rows: int, pitch: int, out: Floats
) -> None:
    """The change in the residuals for a change in the scores."""
    for i in range(0, rows, LANES):
        mean = splat(0.0)
        for k in range(classes):
            mean = fma(load(p, k * pitch + i), load(changes, k * pitch + i), mean)
        for k in range(classes):
            at = k * pitch + i
            store(out, at, load(weights, i) * load(p, at) * (load(changes, at) - mean))


@helper
def multinomial_curvature(
    p: Floats, weights: Floats, a: int, b: int, rows: int, pitch: int, out: Floats
) -> None:
    """The size of the Hessian's weights between classes `a` and `b`."""
    for i in range(0, rows, LANES):
        other = load(p, b * pitch + i)
        store(out, i, load(weights, i) * load(p, a * pitch + i) * (1.0 - other if a == b else other))
