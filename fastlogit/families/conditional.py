"""Two classes in strata, given each stratum's number of events.

Blocks come from a `StrataSource`. Their y marks the events and each stratum's first row, and the rows of a
stratum share one weight.
"""

from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.design.entries import as_sparse
from fastlogit.design.strata import by_strata, columns_of, edges_of
from fastlogit.errors import InputError
from fastlogit.families.binomial import Binomial
from fastlogit.families.family import Sums
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.kernels.families import conditional
from fastlogit.kernels.families.tile_pass import DIAGONAL, HESSIAN, PRODUCT, Totals
from fastlogit.kernels.matrix.indices import narrowed
from fastlogit.kernels.matrix.strata import EVENT, FIRST, padded

_NONE, _NO_COLUMNS = np.zeros(0), Features(0, np.zeros((0, 0)))


class StrataCounts(NamedTuple):
    """What a model keeps of its strata."""

    column: str | None  # its name, if it had one
    used: int
    dropped: int  # for having one outcome
    dropped_rows: int


class _Pass(NamedTuple):
    loss: float
    worst_margin: float
    max_change: float
    residuals: Array
    curvature: Array  # padded: the Hessian's lower triangle, or its product with a direction


class Conditional(Binomial):
    """A row's rivals are those of the other outcome in its stratum."""

    newton_steps = None  # type: ignore[assignment]

    def __init__(self, null: float) -> None:
        self._null = null

    @property
    def link(self) -> int:  # type: ignore[override]
        """Whatever scores rows one by one asks for this."""
        raise InputError(
            "This needs each row's own probability, but in a model with strata a row has only a share of its "
            "stratum. Take the shares from probability, and work with those."
        )

    def null_log_likelihood(self, class_totals: Array, intercept: bool) -> float:
        """With the offset, if there is one."""
        return self._null

    def class_shares(self, y: Array) -> Array:
        return super().class_shares(y & EVENT)

    def loss_and_residuals(self, scores: Array, block: Block) -> tuple[float, Array]:
        found = _pass(block.y, _weights(block), scores)
        return found.loss, found.residuals[:, None]

    def sums(self, stacked: Array, mode: int, with_moments: bool, stride: int, block: Block) -> Sums:
        assert stride == 1  # the source takes the samples
        design, y, weights, size = block.design, block.y, _weights(block), block.design.size
        scores = design.times(stacked.T)
        if block.offset is not None:
            scores[:, 0] += block.offset
        columns = columns_of(block) if mode in (HESSIAN, PRODUCT) else _NO_COLUMNS
        direction = np.pad(stacked[1:, 1], (0, padded(size - 1) - size + 1)) if mode == PRODUCT else _NONE
        if block.weight is None or weights.all():
            found = _pass(y, weights, scores, columns, direction)
            residuals = found.residuals
        else:
            live, residuals = np.flatnonzero(weights), np.zeros(len(y))
            columns = columns.take(live) if columns.rows else columns
            found = _pass(_only_rows(y, live), weights[live], scores[live], columns, direction)
            residuals[live] = found.residuals
        curvature = np.zeros(self.curvature_length(mode, size))
        if mode == HESSIAN:
            square = curvature.reshape(size, size)
            square[1:, 1:] = found.curvature[: size - 1, : size - 1]
            square[0, 0] = np.abs(residuals).sum()  # the intercept is never free: this only sets a scale
        elif mode == DIAGONAL:  # as if the rows were independent, which is near enough to scale steps by
            sizes = np.abs(residuals)
            curvature = design.moments((sizes * (1 - sizes / np.maximum(weights, 1e-300)))[:, None]).ravel()
        if mode == PRODUCT:
            gradient = np.append(0.0, found.curvature[0, : size - 1])
        else:
            gradient = design.transposed_times(residuals[:, None])[0]
        moments = design.moments(weights[:, None]).ravel() if with_moments else np.zeros(0)
        return Sums(found.loss, found.worst_margin, found.max_change, Totals(gradient, curvature, moments))

    def margins(self, scores: Array, y: Array) -> Array:
        """Against the strongest rival."""
        z, is_event, edges = scores[:, 0], (y & EVENT) > 0, edges_of(y)
        lowest_event = np.minimum.reduceat(np.where(is_event, z, np.inf), edges[:-1]).repeat(np.diff(edges))
        highest_other = np.maximum.reduceat(np.where(is_event, -np.inf, z), edges[:-1]).repeat(np.diff(edges))
        return np.where(is_event, z - highest_other, lowest_event - z)[:, None]

    def contrasts(self, scores: Array, y: Array) -> Array:
        """Against the nearest rival: a row in doubt need keep level only with the others in doubt."""
        strata, gaps = np.cumsum(y >= FIRST), np.full(len(y), np.inf)
        rising = np.lexsort((scores[:, 0], strata))
        for order in (rising, rising[::-1]):
            z, outcome, own = scores[order, 0], y[order] & EVENT, strata[order]
            # The nearest rival on this side comes just before the row's run of one outcome.
            rival = np.maximum.accumulate(np.arange(len(y)) * (outcome != np.roll(outcome, 1))) - 1
            gap = np.where((rival >= 0) & (own[rival] == own), np.abs(z - z[rival]), np.inf)
            gaps[order] = np.minimum(gaps[order], gap)
        return gaps[:, None]

    def stratum_products(self, coef: Array, counts: bool, block: Block) -> Array:
        """Σ gradient · gradientᵀ over the strata. One of weight w is w of them if weights are `counts`."""
        strata, starts = np.cumsum(block.y >= FIRST) - 1, edges_of(block.y)[:-1]
        factors = 1 / _weights(block)[starts] if counts else np.ones(len(starts))
        residuals = self.residuals(coef, block)
        if block.design.sparse is not None:
            sums = by_strata(block.y, residuals[:, 0]) @ as_sparse(block.design)
            return (sums.T @ (sums * factors[:, None])).toarray()
        gradients = block.design.sums_by_group(residuals, strata, len(starts))[0]
        return design_of(len(starts), np.zeros(coef.size), gradients).gram(factors[:, None])[0, 1:, 1:]


def _weights(block: Block) -> Array:
    return np.ones(len(block.y)) if block.weight is None else block.weight


def _only_rows(y: Array, rows: Array) -> Array:
    begins = np.diff(np.cumsum(y >= FIRST)[rows], prepend=0) > 0
    return (y[rows] & EVENT | FIRST * begins).astype(np.uint8)


def _pass(
    y: Array, weights: Array, scores: Array, columns: Features = _NO_COLUMNS, direction: Array = _NONE
) -> _Pass:
    odds, residuals, width = np.empty(len(y)), np.empty(len(y)), columns.width
    beyond, worst_margin, max_change, decisions, events = conditional.scaled_odds(y, weights, scores, odds)
    out = np.zeros((1 if len(direction) else width + -width % 4, padded(width)))
    if columns.matrix is not None:
        room = conditional.room_for(int(decisions), int(events), width)
        loss = conditional.accumulate(y, weights, odds, columns.matrix, direction, room, residuals, out)
    else:
        assert columns.sparse is not None
        rows = narrowed(columns.sparse)
        widest = int(np.diff(rows.starts).max(initial=0))
        room = conditional.room_for(int(decisions), int(events), widest)
        own = np.empty(padded(widest) * (padded(widest) + 1))
        loss = conditional.accumulate_sparse(
            y, weights, odds, rows, np.asarray(rows.values, float), direction, room, own, residuals, out
        )
    return _Pass(loss + beyond, worst_margin, max_change, residuals, out)
