"""How well several sets of coefficients do on held-out rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError
from fastlogit.families import Family
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import GRADIENT
from fastlogit.metrics import auroc
from fastlogit.training.training import Training


def _means(total: Callable[[Family, Array, Block], Array], held_out: Training, coefs: list[Array]) -> Array:
    """One read of X serves all the coefficients."""
    source, stacked = held_out.source, np.vstack(coefs)
    totals = source.total(partial(total, held_out.family, stacked), cost=source.shape.row_cost(len(stacked)))
    return totals / held_out.class_totals.sum()


def log_losses(held_out: Training, coefs: list[Array]) -> Array:
    return _means(_losses, held_out, coefs)


def _losses(family: Family, stacked: Array, block: Block) -> Array:
    if family.own:  # the scores alone do not give the loss
        return np.array([family.sums(coef[:, None], GRADIENT, False, 1, block).loss for coef in stacked])
    scores = np.hsplit(block.design.times(stacked, block.offset), len(stacked) // family.n_scores)
    return np.array([family.loss_and_residuals(own, block)[0] for own in scores])


def accuracies(held_out: Training, coefs: list[Array]) -> Array:
    return _means(_right, held_out, coefs)


def _right(family: Family, stacked: Array, block: Block) -> Array:
    """The weight of the rows whose likeliest class is their own; a tie goes to the first."""
    scores = block.design.times(stacked, block.offset).reshape(len(block.y), -1, family.n_scores)
    predicted = scores[:, :, 0] > 0 if family.n_scores == 1 else scores.argmax(axis=2)
    right = [(predicted == part.y[:, None]) * part.weight_column() for part in family.by_outcome(block)]
    return np.sum(right, axis=(0, 1), dtype=float)


def aurocs(held_out: Training, coefs: list[Array]) -> Array:
    if not held_out.class_totals.all():
        raise InputError("Some held-out set lacks a class, so it has no AUROC. Use fewer folds, or log_loss.")
    return np.array([_auroc(held_out, coef) for coef in coefs])


def _auroc(held_out: Training, coef: Array) -> float:
    pieces = held_out.blocks.total(partial(_scored_rows, held_out.family, coef))
    y, scores, weight = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
    if scores.shape[1] > 1:
        return float(auroc(y, scores, sample_weight=weight, classes=list(range(scores.shape[1]))))
    return float(auroc(y, scores[:, 0], sample_weight=None if (weight == 1).all() else weight))


def _scored_rows(family: Family, coef: Array, block: Block) -> list[tuple[Array, Array, Array]]:
    """One score ranks the rows by itself, and has no ties from rounding as probabilities do."""
    scores = (
        family.probabilities(coef, block) if family.n_classes > 2 else block.design.times(coef, block.offset)
    )
    weighted = [(part.y, part.weight_column()[:, 0]) for part in family.by_outcome(block)]
    return [(y[weight > 0], scores[weight > 0], weight[weight > 0]) for y, weight in weighted]
