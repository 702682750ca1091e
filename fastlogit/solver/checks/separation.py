"""Proof that some rows are predicted perfectly, so that the likelihood has no maximum.

Newton's method drives such rows' loss to zero: they are settled, and the others are live. A direction that
moves no live row, and moves all the rest towards their outcome, is the proof; being nearly separated is not
enough. With many classes, read "pair of a row and a rival class" for "row".
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.families import Family
from fastlogit.inputs.arrays import Array
from fastlogit.solver.hessian import Factor
from fastlogit.solver.objective import Objective

SETTLED_DISTANCE = 1e-3  # from the optimum: by now, rows that can be predicted perfectly are
_SETTLED_MARGIN = 9.0
_NULL_PIVOT = 1e-11
_ROUNDING = 1e-12  # of a direction's size
_MOST_ROUNDS, _REFINEMENTS = 30, 3


class Condition(NamedTuple):
    """A settled row has a margin above `least` along this direction."""

    direction: Array
    least: float


class Proof(NamedTuple):
    undetermined: Array  # a random combination of all the directions that move no live row
    live_rows: int
    settled: int


def find_separation(
    objective: Objective, free: Array, coef: Array, start: Array, spread: Array
) -> Proof | None:
    """Look for a proof along the way from `start` to `coef`. `spread` sizes the columns."""
    source, family = objective.source, objective.family
    conditions, spread = [Condition(coef, _SETTLED_MARGIN)], np.tile(spread, len(coef))
    # A coefficient that has arrived still moves by its rounding, which would move live rows.
    moves = np.where(np.abs(coef - start) > _ROUNDING * np.abs(coef), coef - start, 0.0).ravel()
    for _ in range(_MOST_ROUNDS):
        live = Objective(
            source.then(partial(_only_live, family, conditions)), family, levels=objective.levels
        )
        gram = live.hessian_at(np.zeros(coef.size))
        factor = gram.on(free).factored(_NULL_PIVOT, drop=True)
        unfixed = free[factor.pivots <= _NULL_PIVOT]
        if not len(unfixed):
            return None
        direction = _still_direction(live, factor, unfixed, moves[unfixed])
        # Rounding is judged on the live rows alone: an outlier among the others would hide their moves.
        live_spread = np.sqrt(gram.diagonal() / max(gram.diagonal()[:: coef.shape[1]].max(), 1e-300))
        latest = Condition(direction, _ROUNDING * float((np.abs(direction.ravel()) * live_spread).sum()))
        counts = source.total(partial(_count_moves, family, conditions, latest), cost=objective.row_cost)
        live_moved, let_go, settled, live_rows = counts.tolist()
        if live_moved or not settled:
            return None
        if not let_go:
            random = np.random.default_rng(0).uniform(1, 2, len(unfixed)) / spread[unfixed]
            return Proof(_still_direction(live, factor, unfixed, random), live_rows, settled)
        conditions = [*conditions, latest]
    return None


def _still_direction(live: Objective, factor: Factor, unfixed: Array, values: Array) -> Array:
    """Complete the `unfixed` entries to a direction that moves no live row, refined on the rows."""
    zeros = np.zeros(live.family.n_scores * live.shape.size)
    direction = zeros.copy()
    direction[unfixed] = values
    for _ in range(_REFINEMENTS):
        direction -= factor.solve(live.hessian_times(zeros, direction))
    return live.by_score(direction)


def _settled(family: Family, conditions: list[Condition], block: Block) -> Array:
    """The first condition is on the coefficients, so the offset counts there."""
    offsets = [block.offset] + [None] * (len(conditions) - 1)
    return np.logical_and.reduce(
        [
            family.margins(family.scores(direction, block, offset), block.y) > least
            for (direction, least), offset in zip(conditions, offsets, strict=True)
        ]
    )


def _only_live(family: Family, conditions: list[Condition], block: Block) -> Block:
    """With equal weights."""
    present = block._replace(weight=(block.weight_column()[:, 0] > 0).astype(float))
    return family.without_rivals(present, _settled(family, conditions, block))


def _count_moves(family: Family, conditions: list[Condition], latest: Condition, block: Block) -> Array:
    """Count live rows that move, settled ones that do not improve, settled ones that do, and live rows."""
    present, scores = block.weight_column()[:, 0] > 0, family.scores(latest.direction, block)
    settled = _settled(family, conditions, block)[present]
    moves = np.abs(family.contrasts(scores, block.y)[present]) > latest.least
    improves = family.margins(scores, block.y)[present] > latest.least
    live_rows = settled.sum(axis=1) < family.rank
    return np.array(
        [np.sum(mask) for mask in (moves & ~settled, settled & ~improves, settled & improves, live_rows)]
    )


def one_sided_columns(objective: Objective) -> Array:
    """The levels, or sparse columns of one sign, that have rows but none of some class."""
    shape, classes = objective.shape, objective.family.n_classes
    sums = objective.source.total(
        partial(_sums_by_class, objective.family),
        cost=shape.row_cost(classes),
        result_size=classes * shape.size,
    )
    present = sums[:, : shape.size - shape.numeric] != 0
    return np.flatnonzero(present.any(axis=0) & ~present.all(axis=0))


def _sums_by_class(family: Family, block: Block) -> Array:
    return block.design.transposed_times(family.sides(block.y) * block.weight_column())
