"""Folds that the caller lays out: a scikit-learn splitter, pairs of row numbers, or groups to keep whole."""

from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.inputs.levels import factorize, sort_levels
from fastlogit.inputs.options import as_count
from fastlogit.selection.splitting import deal
from fastlogit.training.training import Training


def lays_out_folds(cv: Any) -> bool:
    return not isinstance(cv, str | bytes) and (hasattr(cv, "split") or isinstance(cv, Iterable))


def row_counts(training: Training, cv: Any, groups: Any, X: Any, seed: int) -> Iterator[tuple[Array, Array]]:
    """For each fold, how often each row is fitted and how often it is held out."""
    if not training.rows.in_memory or training.survey.dropped:
        raise InputError(
            "groups=, and a splitter or row numbers as cv=, need X in memory and no dropped rows. "
            "Drop the incomplete rows first, or pass a number of folds, with cluster= to keep groups whole."
        )
    rows = training.rows.shape.rows
    clusters = None if training.clusters is None else np.concatenate(training.rows.total(_clusters))
    if groups is not None and (not isinstance(groups, Sized) or getattr(groups, "ndim", 1) == 0):
        raise InputError("groups must have a value for each row. For a number of folds, use cv=.")
    if groups is not None and len(groups) != rows:
        raise InputError(f"groups has {len(groups):,} values, but X has {rows:,} rows.")
    if not lays_out_folds(cv):
        cv = _whole_groups(groups, as_count(cv, "cv", 2), seed)
    elif hasattr(cv, "split"):
        y = np.concatenate(training.rows.total(_outcomes))
        cv = cv.split(X if hasattr(X, "shape") else y[:, None], y, clusters if groups is None else groups)
    elif groups is not None:
        raise InputError("cv= already lists each fold's rows, so groups= would have no effect. Leave it out.")
    for pair in cv:
        kept, held_out = _counts(pair, rows)
        if np.logical_and(kept, held_out).any():
            raise InputError("A fold of cv= holds out rows that it also fits, which would flatter the fit.")
        if clusters is not None and np.isin(clusters[held_out > 0], clusters[kept > 0]).any():
            raise InputError("A fold of cv= divides a cluster. Use a number of folds, or GroupKFold.")
        yield kept, held_out


def _outcomes(block: Block) -> list[Array]:
    return [block.y]


def _clusters(block: Block) -> list[Any]:
    return [block.group]


def _whole_groups(groups: Any, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    coded = factorize(groups, "groups").without_unused()
    if count > len(coded.levels):
        raise InputError(f"cv={count} is more folds than there are groups. Lower it.")
    dealt = deal(np.zeros(len(coded.levels), np.uint8), [1 / count] * count, seed)
    fold_of = dict(zip(sort_levels(coded.levels), dealt.tolist(), strict=True))
    for fold in range(count):
        held_out = coded.rows_with([fold_of[level] == fold for level in coded.levels])
        yield ~held_out, held_out


def _counts(pair: Any, rows: int) -> list[Array]:
    try:
        train, test = pair
        numbers = [np.arange(rows)[as_vector(part, "cv") if len(part) else []] for part in (train, test)]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"cv must be a number of folds, a splitter, or (train, test) pairs of row numbers: {error}."
        ) from error
    counts = [np.bincount(part, minlength=rows) for part in numbers]
    return [count.astype(bool if count.max() <= 1 else float) for count in counts]
