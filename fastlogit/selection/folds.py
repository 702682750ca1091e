"""The rows to fit and the rows to hold out. A fold is a set of weights, so X is never copied."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.errors import InputError, listing
from fastlogit.families import Family
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.inputs.options import as_count, as_number
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.selection.given_folds import lays_out_folds, row_counts
from fastlogit.selection.splitting import Dealer, Split, deal, deal_counts
from fastlogit.solver.objective import NotFinite, Objective
from fastlogit.training.prepare import prepare
from fastlogit.training.training import Training

_MOST_UNITS = 1e9  # of one row
_JUST_BELOW = 1 - 1e-6  # so that rounding does not add a unit to a whole count

Fold = tuple[Training, Training]  # kept, and held out


def make_folds(
    training: Training,
    cv: Any,
    validation: Any,
    seed: int,
    data: Any,
    cleanup: ExitStack,
    X: Any = None,
    groups: Any = None,
) -> list[Fold]:
    """`X` and `groups` are the caller's, for a splitter to read."""
    if groups is not None or lays_out_folds(cv):
        if validation is not None:
            raise InputError(
                "validation= holds out one set, and cv= or groups= lay out folds. Give just one."
            )
        counts = row_counts(training, cv, groups, X, seed)
        folds = [(_repeated(training, kept), _repeated(training, held_out)) for kept, held_out in counts]
        if not folds:
            raise InputError("cv= gave no folds. A generator can be read only once: make a list of it.")
    elif validation is None:
        folds = _cross_validation(training, as_count(cv, "cv", 2), seed)
    else:
        folds = [_holdout(training, validation, seed, data, cleanup)]
    if not all(kept.class_totals.all() for kept, _ in folds):
        raise InputError("A class has so few rows that a split leaves none to fit. Merge it with another.")
    folds = [_with_own_spec(*fold) for fold in folds]
    return [_balanced(*fold) for fold in folds] if isinstance(data.get("class_weight"), str) else folds


def _cross_validation(training: Training, count: int, seed: int) -> list[Fold]:
    clusters = training.clusters
    if count > (training.observations() if clusters is None else len(clusters)):
        raise InputError(
            f"cv={count} is more folds than there are {'clusters' if clusters else 'rows'}. Lower it."
        )
    shares = [1 / count] * count
    if clusters is None:
        dealt = _dealt(training, shares, seed)
    else:
        folds = deal(np.zeros(len(clusters), np.uint8), shares, seed)
        dealt = training.rows.by_part(partial(_deal_clusters, folds))
    return [
        (_subset(training, dealt, fold, False), _subset(training, dealt, fold, True)) for fold in range(count)
    ]


def _holdout(training: Training, validation: Any, seed: int, data: Any, cleanup: ExitStack) -> Fold:
    source = training.rows
    if isinstance(validation, tuple) and not isinstance(validation, Split):
        return training, _other_data(training, validation, data, cleanup)
    if training.clusters is not None:
        raise InputError("With cluster=, use cross-validation, or pass other clusters as validation=(X, y).")
    if isinstance(validation, Real):
        share = as_number(validation, "validation", 0, 1)
        dealt = _dealt(training, [1 - share, share], seed)
    elif not source.in_memory or training.survey.dropped:
        raise InputError(
            "validation= as row numbers needs X in memory and no dropped rows. Pass (X, y) instead."
        )
    else:
        is_split = isinstance(validation, Split)
        parts = np.full(source.shape.rows, 2 * is_split, np.uint8)
        chosen: dict[int, Any] = dict(enumerate(validation)) if is_split else {1: validation}
        try:
            for number, rows in chosen.items():
                parts[as_vector(rows, "validation") if len(rows) else []] = number
        except (IndexError, TypeError) as error:
            raise InputError(
                f"validation must be a share, row numbers, a split or (X, y): {error}."
            ) from error
        dealt = source.by_part(partial(Block._replace, group=parts))
    return _subset(training, dealt, 0, True), _subset(training, dealt, 1, True)


def _other_data(training: Training, validation: tuple[Any, ...], data: Any, cleanup: ExitStack) -> Training:
    if len(validation) not in (2, 3):
        raise InputError("A tuple as validation= must be (X, y) or (X, y, sample_weight).")
    if training.survey.has_offset and training.offset_column is None:
        raise InputError("The validation data needs an offset too: name a column that both frames have.")
    weight = data.get("sample_weight") if isinstance(data.get("sample_weight"), str) else None
    options = data | {"features": training.spec.schema.names, "sample_weight": (*validation, weight)[2]}
    options |= {"cluster": None, "exclude": None}
    other = prepare(validation[0], validation[1], options, cleanup, like=training.spec)
    if set(other.classes) != set(training.classes) or other.survey.width != training.survey.width:
        raise InputError(
            f"The validation data must have the same columns and the classes {listing(training.classes)}."
        )
    try:
        Objective(other.source, other.family).moments()
    except NotFinite:
        raise other.not_finite_error() from None
    if other.positive is None and other.classes != training.classes:
        numbers = np.array([training.classes.index(label) for label in other.classes])
        source = other.rows.then(partial(_renumber_classes, numbers))
        other = other.with_rows(source, other.sample_totals[numbers.argsort()], other.survey.used_rows)
    return replace(other, class_weights=training.class_weights)


def _renumber_classes(numbers: Array, block: Block) -> Block:
    return block._replace(y=numbers[block.y.astype(np.intp)])


def _with_own_spec(kept: Training, held_out: Training) -> Fold:
    """A term that had learned from the held-out outcomes would flatter the fit."""
    kept = kept.with_own_spec()
    return kept, held_out.with_spec(kept.spec)


def _balanced(kept: Training, held_out: Training) -> Fold:
    """Class weights from the kept rows alone."""
    weights = kept.sample_totals.mean() / kept.sample_totals
    return replace(kept, class_weights=weights), replace(held_out, class_weights=weights)


def _dealt(training: Training, shares: list[float], seed: int) -> Source:
    """With each row's part as its group; or, for counts, how many of its units fall in each part."""
    if training.weight_kind == "unknown":
        raise InputError(f"Counts are split among folds, and sampling weights are not. {ASK_WEIGHT_KIND}.")
    if training.weight_kind == "counts":
        return training.rows.by_part(partial(_deal_units, len(training.classes) == 2, Dealer(shares, seed)))
    return training.rows.by_part(partial(_deal_rows, Dealer(shares, seed)))


def _amounts(binary: bool, block: Block) -> Array:
    """Each row's count; of two classes, its non-events and its events."""
    weight = np.ones(len(block.y)) if block.weight is None else block.weight.astype(float)
    return np.column_stack([weight * (1.0 - block.y), weight * block.y]) if binary else weight[:, None]


def _deal_units(binary: bool, dealer: Dealer, block: Block) -> Block:
    amounts = _amounts(binary, block)
    # A count with a fraction is cut into equal units of less than 1.
    units = np.ceil(np.minimum(amounts, _MOST_UNITS) * _JUST_BELOW).astype(np.int64)
    classes = np.broadcast_to([0, 1] if binary else block.y[:, None], units.shape)
    dealt = dealer(deal_counts, classes.ravel(), units.ravel())
    return block._replace(group=dealt.reshape(*units.shape, len(dealer.shares)))


def _deal_rows(dealer: Dealer, block: Block) -> Block:
    classes = (np.rint(block.y) if block.y.dtype.kind == "f" else block.y).astype(np.uint16) + 1
    # Rows without weight are dealt apart, so that they do not unbalance the folds.
    return block._replace(
        group=dealer(deal, classes if block.weight is None else classes * (block.weight > 0))
    )


def _deal_clusters(folds: Array, block: Block) -> Block:
    return block._replace(group=folds[block.group] if len(block.y) else folds[:0])


def _subset(training: Training, dealt: Source, part: int, inside: bool) -> Training:
    """The rows that are inside or outside one part."""
    return _with_source(training, dealt.then(partial(_keep_part, part, inside)))


def _repeated(training: Training, counts: Array) -> Training:
    """With each row as often as its count."""
    counted = training.rows.by_part(partial(Block._replace, group=counts))
    return _with_source(training, counted.then(_weigh_by_group))


def _weigh_by_group(block: Block) -> Block:
    assert block.group is not None
    return block.reweighted(block.group)


def _with_source(training: Training, source: Source) -> Training:
    *totals, rows = source.total(partial(_class_totals, training.family))
    if not rows:
        raise InputError("A part of the split has no rows. Use more rows or fewer folds.")
    return training.with_rows(source, np.array(totals), int(rows))


def _keep_part(part: int, inside: bool, block: Block) -> Block:
    assert block.group is not None
    if block.group.ndim == 1:
        return block.reweighted(block.group == part if inside else block.group != part)
    binary, chosen = block.group.shape[1] == 2, block.group[:, :, part]
    # NumPy's sums along a short axis are slow.
    units = reduce(np.add, np.moveaxis(block.group, 2, 0), np.int64(0))
    amounts = _amounts(binary, block) * (chosen if inside else units - chosen) / np.maximum(units, 1)
    weight = reduce(np.add, amounts.T)
    y = amounts[:, 1] / np.where(weight > 0, weight, 1) if binary else block.y
    return block._replace(y=y, weight=weight)


def _class_totals(family: Family, block: Block) -> Array:
    """And last, the rows with weight."""
    return np.append(family.class_totals(block), np.count_nonzero(block.weight_column()))
