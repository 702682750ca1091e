"""Conditional logit: which rows of a stratum are its events, given how many there are.

The rows decide in turn. With r events still to place, a row of odds e is one with chance q = e / (e + ρ),
where ρ = B(r) / B(r − 1), and B(r) sums the products of each r of the later rows' odds. The usual recursion
for B is run on these ratios, which stay within the range of the odds however large the stratum.

The Hessian is the covariance of the events' total of x. Each decision adds q (1 − q) δδᵀ to it, times the
chance of meeting that decision, where δ is x less what one more event among the later rows is expected to
add. So it is a sum of squares, and nothing cancels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlogit.kernels.families.binomial import SATURATED
from fastlogit.kernels.matrix.sparse import SparseRows
from fastlogit.kernels.matrix.strata import EVENT, Flags, padded, stratum_at
from fastlogit.kernels.runtime.columns import Floats, for_reading, greater, lesser
from fastlogit.kernels.runtime.compile import helper, inline, kernel
from fastlogit.kernels.runtime.simd import (
    LANES,
    Vector,
    fma,
    lane_sum,
    load,
    load_first,
    splat,
    store,
    store_first,
)
from fastlogit.kernels.runtime.vector_math import exp_nonpositive

_CERTAIN = 300.0  # this far in log-odds from the last row to be chosen, a row is surely in or out
_FAR = 1e300
_LARGE_PRODUCT = 1e30  # times any odds, it is still finite
_UNREACHED = 1e-200  # a chance that counts as none, which keeps subnormal numbers out
_NEGLIGIBLE = 1e-40  # a decision's variance, against the largest in its stratum
_HELD = 64  # rows δ that are added to the Hessian together


class Room(NamedTuple):
    """A decision is a row with a number of events still to place."""

    taken: Floats  # by decision: q
    passed: Floats  # by decision: 1 − q, and later its variance
    by_count: Floats  # by the number of events to place: ρ, and later the chance of that number
    expected: Floats  # likewise, a row of what one more event adds
    held: Floats  # rows δ
    weights: Floats  # of those


def room_for(decisions: int, events: int, width: int) -> Room:
    """For strata with at most so many of each."""
    lengths = decisions, decisions, events + 1, (events + 1) * padded(width), _HELD * padded(width), _HELD
    return Room(*map(np.empty, lengths))


@helper
def _last_chosen(scores: Floats, start: int, end: int, events: int) -> int:
    """The row with the `events`-th highest score."""
    row, ceiling = start, math.inf
    while events > 0:
        best, ties = -math.inf, 0
        for i in range(start, end):
            if best < scores[i, 0] < ceiling:
                row, best, ties = i, scores[i, 0], 0
            ties += scores[i, 0] == best
        ceiling, events = best, events - greater(1, ties)
    return row


@kernel
def scaled_odds(y: Flags, weights: Floats, scores: Floats, odds: Floats) -> tuple[float, ...]:
    """Write odds from e^-600 to 1. `scores` may have a second column, of their changes.

    Returns the loss that lies beyond that range, the worst margin, the most that the log-odds between two
    outcomes of a stratum change, and the most decisions and events in a stratum.
    """
    loss, worst, change, most_decisions, most_events, start = 0.0, -math.inf, 0.0, 0, 0, 0
    last = scores.shape[1] - 1
    while start < len(y):
        end, events = stratum_at(y, start)
        low = lowest_event = least = math.inf
        high = highest_other = most = -math.inf
        for i in range(start, end):
            z, moved = scores[np.uint64(i), 0], scores[np.uint64(i), np.uint64(last)]
            is_event = float(y[np.uint64(i)] & EVENT)
            low, high = min(low, z), max(high, z)
            # Without a branch, which would be mispredicted at each event.
            lowest_event = min(lowest_event, z + (1.0 - is_event) * _FAR)
            highest_other = max(highest_other, z - is_event * _FAR)
            least, most = min(least, moved), max(most, moved)
        if high - low <= 2 * _CERTAIN:
            for i in range(start, end):
                odds[np.uint64(i)] = scores[np.uint64(i), 0] - high
        else:
            pivot, least, most = _last_chosen(scores, start, end, events), math.inf, -math.inf
            for i in range(start, end):
                z, moved = scores[i, 0] - scores[pivot, 0], scores[i, last] - scores[pivot, last]
                near = min(max(z, -_CERTAIN), _CERTAIN)
                odds[i] = near - _CERTAIN + 0.0 * z  # a score that is not finite must show in the loss
                loss += weights[start] * max(near - z if y[i] & EVENT else z - near, 0.0)
                if min(z, z - moved) <= SATURATED and max(z, z - moved) >= -SATURATED:
                    least, most = min(least, moved), max(most, moved)
        others = end - start - events
        worst = max(worst, highest_other - lowest_event)
        if last:  # two outcomes differ by at most so many swaps of two rows
            change = max(change, lesser(events, others) * (most - least))
        most_decisions = greater(most_decisions, events * (others + 1))
        most_events, start = greater(most_events, events), end
    for i in range(0, len(y), LANES):
        store_first(odds, i, len(y) - i, exp_nonpositive(load_first(odds, i, len(y) - i)))
    return loss, worst, change, float(most_decisions), float(most_events)


@inline
def _counts(start: int, end: int, events: int, row: int) -> tuple[int, int]:
    """The least number of events, above none, that may be left to place at a row; and one past the most."""
    return greater(1, events - (row - start)), lesser(events, end - row) + 1


@inline
def _decide(y: Flags, odds: Floats, start: int, end: int, events: int, room: Room) -> tuple[float, float]:
    """Set each decision's chances, from the last row to the first.

    The stratum's loss is the first result plus log(1 + the second).
    """
    ratios, at, observed, loss, product = room.by_count, np.uint64(0), 0, 0.0, 0.0
    for i in range(end - 1, start - 1, -1):
        e, before, is_event = odds[i], 1.0, y[i] & EVENT
        observed += is_event
        low, high = _counts(start, end, events, i)
        ratio = ratios[np.uint64(observed)] if observed < end - i else 0.0
        against = (ratio if is_event else e) / (e if is_event else ratio) if observed else 0.0
        product += against * (1.0 + product)
        if product > _LARGE_PRODUCT:
            loss, product = loss + math.log1p(product), 0.0
        for r in range(low, high):
            ratio = ratios[np.uint64(r)] if r < end - i else 0.0
            inverse = 1.0 / (ratio + e)
            room.taken[at], room.passed[at] = e * inverse, ratio * inverse
            ratios[np.uint64(r)], before = (ratio + e) * before, ratio * inverse
            at += np.uint64(1)
    return loss, product


@inline
def _follow(y: Flags, weight: float, start: int, end: int, events: int, room: Room, out: Floats) -> float:
    """Write the residuals, from the first row on. Sets each decision's variance, and returns the largest."""
    reached, after, largest = room.by_count, events * (end - start - events + 1), 0.0
    for r in range(events + 1):
        reached[r] = r == events
    for i in range(start, end):
        low, high = _counts(start, end, events, i)
        inside, outside, after = 0.0, reached[0], after - (high - low)
        for r in range(low, high):
            at, chance = np.uint64(after + r - low), reached[np.uint64(r)]
            chance = chance if chance > _UNREACHED else 0.0
            taken, passed = chance * room.taken[at], chance * room.passed[at]
            reached[np.uint64(r - 1)] += taken
            reached[np.uint64(r)] = passed
            inside, outside = inside + taken, outside + passed
            room.passed[at] = variance = passed * room.taken[at]
            largest = max(largest, variance)
        out[i] = weight * (-outside if y[i] & EVENT else inside)
    return largest


@helper
def _add_held(room: Room, count: int, pitch: int, direction: Floats, out: Floats) -> None:
    """Add the lower triangle of Σ weight · δδᵀ; or, given a direction, the product with that."""
    held, weights = room.held, room.weights
    if len(direction):
        for i in range(count):
            along = splat(0.0)
            for j in range(0, pitch, LANES):
                along = fma(load(held, i * pitch + j), load(direction, j), along)
            factor = weights[i] * lane_sum(along)
            for j in range(0, pitch, LANES):
                store(out, j, load(out, j) + load(held, i * pitch + j) * factor)
        return
    for k in range(0, len(out) // pitch, 4):
        for j in range(0, k + 4, LANES):
            at = k * pitch + j
            a, b = load(out, at), load(out, at + pitch)
            c, d = load(out, at + 2 * pitch), load(out, at + 3 * pitch)
            for i in range(count):
                x, own = load(held, i * pitch + j) * weights[i], np.uint64(i * pitch + k)
                a, b = fma(x, splat(held[own]), a), fma(x, splat(held[own + np.uint64(1)]), b)
                c = fma(x, splat(held[own + np.uint64(2)]), c)
                d = fma(x, splat(held[own + np.uint64(3)]), d)
            store(out, at, a)
            store(out, at + pitch, b)
            store(out, at + 2 * pitch, c)
            store(out, at + 3 * pitch, d)


@inline
def _along(x: Floats, at: int) -> Vector:
    """Lanes past the end of a row hold the next one's numbers, and reach only the padding of the results."""
    return load(x, at) if at + LANES <= len(x) else load_first(x, at, len(x) - at)


@inline
def _choose_one(y: Flags, weight: float, odds: Floats, start: int, end: int, out: Floats) -> tuple[Any, ...]:
    """Write the residuals of a stratum with one event, which needs no recursion.

    Returns the odds against that event, the weight for each unit of odds, and the likeliest row.
    """
    others, event, best, highest = 0.0, start, start, 0.0
    for i in range(start, end):
        e, is_event = odds[np.uint64(i)], y[np.uint64(i)] & EVENT
        others, event = others + e * (1 - is_event), event + (i - start) * is_event
        best, highest = best + (i - best) * (e > highest), max(highest, e)
    scale = weight / (others + odds[event])
    for i in range(start, end):
        out[np.uint64(i)] = scale * odds[np.uint64(i)]
    out[event] = -scale * others
    return others / odds[event], scale, best


@inline
def _mean_from(
    best: int, odds: Floats, start: int, end: int, scale: float, x: Floats, width: int, out: Floats
) -> None:
    """The expected x, less that of the `best` row: exactly zero where the rows agree."""
    for j in range(0, width, LANES):
        origin, mean = _along(x, best * width + j), splat(0.0)
        for i in range(start, end):
            mean = fma(_along(x, i * width + j) - origin, splat(odds[np.uint64(i)]), mean)
        store(out, j, mean * scale)


@helper
def _accumulate(
    y: Flags,
    weights: Floats,
    odds: Floats,
    x: Floats,
    width: int,
    direction: Floats,
    room: Room,
    residuals: Floats,
    out: Floats,
) -> float:
    expected = room.expected
    pitch, loss, count, start = width + -width % LANES, 0.0, np.int64(0), 0
    product = last_weight = 0.0  # of 1 + the odds against each stratum, less one: one log serves many
    while start < len(y):
        end, events = stratum_at(y, start)
        weight = weights[start]
        if weight != last_weight or product > _LARGE_PRODUCT:
            loss, product, last_weight = loss + last_weight * math.log1p(product), 0.0, weight
        if events == 1:
            against, scale, best = _choose_one(y, weight, odds, start, end, residuals)
            product += against * (1.0 + product)
            _mean_from(best, odds, start, end, scale / weight, x, width, expected)
            for i in range(start, end if width else start):
                for j in range(0, pitch, LANES):
                    row = _along(x, i * width + j) - _along(x, best * width + j)
                    store(room.held, count * pitch + j, row - load(expected, j))
                room.weights[np.uint64(count)] = scale * odds[np.uint64(i)]
                count += 1
                if count == _HELD:
                    _add_held(room, count, pitch, direction, out)
                    count = np.int64(0)
            start = end
            continue
        whole, against = _decide(y, odds, start, end, events, room)
        loss, product = loss + weight * whole, product + against * (1.0 + product)
        floor, at = _NEGLIGIBLE * _follow(y, weight, start, end, events, room, residuals), np.uint64(0)
        for i in range(end - 1, start - 1 if width else end, -1):
            low, high = _counts(start, end, events, i)
            for r in range(low, high):
                q, variance = room.taken[at], room.passed[at]
                for j in range(0, pitch, LANES):
                    row = _along(x, i * width + j)
                    later = load(expected, r * pitch + j) if r < end - i else row
                    # The place for no events holds what the decision before this one added.
                    delta, before = row - later, load(expected, j) if r > low else splat(0.0)
                    store(expected, r * pitch + j, later + (delta * q - before))
                    store(expected, j, delta * q)
                    store(room.held, count * pitch + j, delta)
                room.weights[count] = weight * variance
                count, at = count + (variance > floor), at + np.uint64(1)
                if count == _HELD:
                    _add_held(room, count, pitch, direction, out)
                    count = np.int64(0)
        start = end
    if width:
        _add_held(room, count, pitch, direction, out)
    return loss + last_weight * math.log1p(product)


@kernel
def accumulate(
    y: Flags,
    weights: Floats,
    odds: Floats,
    matrix: Floats,
    direction: Floats,
    room: Room,
    residuals: Floats,
    out: Floats,
) -> float:
    """Write the residuals, and return the loss.

    If `matrix` has columns, `out` gains their Hessian or its product with a `direction`. Both are padded.
    """
    x, flat = for_reading(matrix.reshape(-1)), out.reshape(-1)
    return _accumulate(y, weights, odds, x, matrix.shape[1], direction, room, residuals, flat)


@kernel
def accumulate_sparse(
    y: Flags,
    weights: Floats,
    odds: Floats,
    rows: SparseRows,
    values: Floats,
    direction: Floats,
    room: Room,
    own: Floats,
    residuals: Floats,
    out: Floats,
) -> float:
    """Likewise for rows that share their stratum's columns, and so are a small dense matrix in each.

    `own` is scratch for one stratum's direction and sums.
    """
    loss, start = 0.0, 0
    while start < len(y):
        end, _ = stratum_at(y, start)
        columns, x = rows.columns[rows.starts[start] : rows.starts[start + 1]], values[rows.starts[start] :]
        width, pitch = len(columns), len(columns) + -len(columns) % LANES
        own_direction = own[: pitch if len(direction) else 0]
        sums = own[pitch : pitch * (2 if len(direction) else 1 + width + -width % 4)]
        for at in range(0, pitch + len(sums), LANES):
            store(own, at, splat(0.0))
        for j in range(width if len(direction) else 0):
            own_direction[j] = direction[columns[j]]
        span = slice(start, end)
        loss += _accumulate(
            y[span], weights[span], odds[span], x, width, own_direction, room, residuals[span], sums
        )
        for k in range(width):
            if len(direction):
                out[0, columns[k]] += sums[k]
                continue
            row, own_row = out[columns[k]], sums[k * pitch :]
            for j in range(k + 1):
                row[columns[j]] += own_row[j]
        start = end
    return loss
