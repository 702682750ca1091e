"""How well several sets of coefficients do on held-out rows."""

from functools import partial

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.design import row_cost
from fastlogit.data.source import Block
from fastlogit.data.training import Training
from fastlogit.errors import InputError
from fastlogit.metrics import auroc
from fastlogit.solver.objective import block_loss


def log_losses(held_out: Training, coefs: list[Array]) -> Array:
    """One read of X serves them all."""
    shape, stacked = held_out.source.shape, np.vstack(coefs)
    cost = row_cost(shape.numeric, shape.scattered, len(stacked))
    return (
        held_out.source.total(partial(_losses, stacked, len(coefs)), cost=cost) / held_out.class_totals.sum()
    )


def _losses(stacked: Array, count: int, block: Block) -> Array:
    scores = block.design.scores(stacked, block.offset)
    return np.array([block_loss(block, own) for own in np.hsplit(scores, count)])


def aurocs(held_out: Training, coefs: list[Array]) -> Array:
    return np.array([_auroc(held_out, coef) for coef in coefs])


def _auroc(held_out: Training, coef: Array) -> float:
    if not held_out.class_totals.all():
        raise InputError("Some held-out set lacks a class, so it has no AUROC. Use fewer folds, or log_loss.")
    pieces = held_out.before_class_weights.total(partial(_scored_rows, coef))
    y, scores, weight = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
    if len(coef) > 1:
        return float(auroc(y, scores, sample_weight=weight, classes=list(range(len(coef)))))
    if ((y > 0) & (y < 1)).any():
        y, scores, weight = (
            np.arange(2 * len(y)) < len(y),
            np.tile(scores, (2, 1)),
            np.append(y, 1 - y) * np.tile(weight, 2),
        )
    return float(auroc(y, scores[:, 0], sample_weight=None if (weight == 1).all() else weight))


def _scored_rows(coef: Array, block: Block) -> list[tuple[Array, Array, Array]]:
    weight = np.ones(len(block.y)) if block.weight is None else block.weight
    scores, kept = block.design.scores(coef, block.offset, probability=len(coef) > 1), weight > 0
    return [(block.y[kept], scores[kept], weight[kept])]
