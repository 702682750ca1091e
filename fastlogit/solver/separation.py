"""Proof that some rows are predicted perfectly, so that the likelihood has no maximum.

Newton's method drives such rows' loss to zero. The others are live. A direction that moves no live
row, and moves all the rest towards their outcome, is the proof; being nearly separated is not enough.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Block, Source
from fastlogit.kernels.passes import HESSIAN
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.objective import Objective

_SETTLED_MARGIN = 9.0
_NULL_PIVOT = 1e-11
_FAR = 1000.0  # a score this far off gives a probability of exactly zero

Conditions = list[tuple[Array, float]]  # directions, and the margin that each must give a settled row


class Separated(Exception):
    """The coefficient numbers, baseline levels included, of the columns that have no finite estimate."""

    def __init__(self, columns: list[int]) -> None:
        self.columns = columns


class Proof(NamedTuple):
    undetermined: Array  # a random combination of all the directions that move no live row
    live_rows: int
    settled: int  # rows; for more classes, pairs of a row and a class that it cannot be


def find_separation(source: Source, free: Array, coef: Array, start: Array, spread: Array) -> Proof | None:
    """Look for a proof along the way from `start` to `coef`. `spread` sizes the columns."""
    conditions, zeros = [(coef, _SETTLED_MARGIN)], np.zeros(coef.size)
    spread = np.tile(spread, len(coef))
    for _ in range(30):
        live = Objective(source.edited(partial(_only_live, conditions)))
        gram = live.at(zeros, mode=HESSIAN).curvature
        factor = Cholesky(gram, free, floor=_NULL_PIVOT, drop=True)
        unfixed = free[factor.pivots <= _NULL_PIVOT]
        if not len(unfixed):
            return None
        direction = _still_direction(live, factor, unfixed, (coef - start).ravel()[unfixed])
        # Rounding is judged on the live rows alone: an outlier among the others would hide their moves.
        live_spread = np.sqrt(gram.diagonal() / max(gram.diagonal()[:: coef.shape[1]].max(), 1e-300))
        noise = 1e-12 * float((np.abs(direction) * live_spread).sum())
        latest = (direction.reshape(coef.shape), noise)
        live_moved, let_go, settled, live_rows = source.total(partial(_judge, conditions, latest))
        if live_moved or not settled:
            return None
        if not let_go:
            random = np.random.default_rng(0).uniform(1, 2, len(unfixed)) / spread[unfixed]
            return Proof(
                _still_direction(live, factor, unfixed, random).reshape(coef.shape),
                int(live_rows),
                int(settled),
            )
        conditions = [*conditions, latest]
    return None


def _still_direction(live: Objective, factor: Cholesky, unfixed: Array, values: Array) -> Array:
    """Complete the `unfixed` entries to a direction that moves no live row, refined on the rows."""
    zeros = np.zeros(live.shape.outputs * live.shape.size)
    direction = zeros.copy()
    direction[unfixed] = values
    for _ in range(3):
        direction -= factor.solve(live.hessian_times(zeros, direction))
    return direction


def _margins(block: Block, coef: Array, offset: Array | None = None) -> Array:
    """By how much each row's outcome outscores each class. Zero for a row with both outcomes."""
    scores = block.design.scores(coef, offset)
    if len(coef) == 1:
        return scores * ((block.y == 1).astype(float) - (block.y == 0))[:, None]
    return np.take_along_axis(scores, block.y.astype(np.intp)[:, None], axis=1) - scores


def _settled(block: Block, conditions: Conditions) -> Array:
    (coef, least), *later = conditions
    settled = _margins(block, coef, block.offset) > least
    return np.logical_and.reduce(
        [settled, *(_margins(block, direction) > noise for direction, noise in later)]
    )


def _only_live(conditions: Conditions, block: Block) -> Block:
    """Equal weights, and offsets that take all curvature from what is settled."""
    present = np.ones(len(block.y)) if block.weight is None else (block.weight > 0).astype(float)
    settled = _settled(block, conditions)
    if settled.shape[1] == 1:
        return block._replace(weight=present * ~settled[:, 0], offset=None)
    return block._replace(weight=present, offset=-_FAR * settled)


def _judge(conditions: Conditions, latest: tuple[Array, float], block: Block) -> Array:
    """Count live rows that move, settled ones that do not improve, settled ones that do, and live rows."""
    direction, noise = latest
    present = slice(None) if block.weight is None else block.weight > 0
    settled = _settled(block, conditions)[present]
    margins = _margins(block, direction)[present]
    moves = np.abs(block.design.scores(direction)[present] if len(direction) == 1 else margins) > noise
    improves = margins > noise
    live_rows = (~settled).sum(axis=1) > (len(direction) > 1)
    return np.array(
        [np.sum(mask) for mask in (moves & ~settled, settled & ~improves, settled & improves, live_rows)]
    )


def one_sided_columns(source: Source) -> Array:
    """The levels, or sparse columns of one sign, that have rows but none of some class."""
    shape = source.shape
    classes = range(max(2, shape.outputs))
    edits = [partial(_weigh_class, k, shape.outputs) for k in classes]
    present = np.array([Objective(source.edited(edit, outputs=1)).moments()[1] > 0 for edit in edits])
    one_sided: Any = present.any(axis=0) & ~present.all(axis=0)
    return np.flatnonzero(one_sided[: shape.size - shape.numeric])


def _weigh_class(label: int, outputs: int, block: Block) -> Block:
    return block.reweighted(block.y == label if outputs > 1 else block.y > 0 if label else block.y < 1)
