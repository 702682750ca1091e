"""A conditional model's scores for new rows, which mean something only beside the rest of their stratum."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, comes_from, missing_error
from fastlogit.inputs.features import as_frame, collected
from fastlogit.inputs.strata import NO_STRATUM, stratum_numbers
from fastlogit.kernels.matrix.strata import below_best, to_shares
from fastlogit.kernels.runtime import threads
from fastlogit.model import scoring
from fastlogit.model.record import Record
from fastlogit.rows.streams import as_files, is_files

_SPAN_ROWS = 1 << 15


def shares(model: Record, X: Any, strata: Any, offset: Any, unseen: str) -> Array:
    scores, numbers = _scores_and_strata(model, X, strata, offset, unseen)
    best, totals = np.full(count := numbers.max(initial=0) + 1, -np.inf), np.zeros(count)

    def fill(rows: slice) -> None:
        below_best(numbers[rows], scores[rows], best)
        to_shares(numbers[rows], scores[rows], totals)

    threads.run(fill, _spans_of_whole_strata(numbers))
    return scores


def _spans_of_whole_strata(numbers: Array) -> list[slice]:
    """Just one, unless the rows come in the order of their strata."""
    if len(numbers) <= _SPAN_ROWS or (numbers[1:] < numbers[:-1]).any():
        return [slice(None)]
    cuts = np.unique(numbers.searchsorted(numbers[::_SPAN_ROWS])).tolist()
    return [slice(*ends) for ends in pairwise([*cuts, len(numbers)])]


def choices(model: Record, X: Any, strata: Any, offset: Any, unseen: str) -> Array:
    """The positive class for the first of each stratum's highest rows, and the other class for the rest."""
    scores, numbers = _scores_and_strata(model, X, strata, offset, unseen)
    below_best(numbers, scores, np.full(numbers.max(initial=0) + 1, -np.inf))
    best, positive = np.flatnonzero(scores == 0), model.labels.index(model.pos_label)
    places = np.full(len(numbers), 1 - positive)
    places[best[np.unique(numbers[best], return_index=True)[1]]] = positive
    return model.classes[places]


def _scores_and_strata(model: Record, X: Any, strata: Any, offset: Any, unseen: str) -> tuple[Array, Array]:
    if model.strata is None:
        raise InputError("This model was fitted without strata, so it scores each row alone. Omit strata=.")
    if comes_from(X, "dask"):
        raise InputError("Shares of strata need the rows in memory. Compute X first, or use log_odds.")
    X, column, schema = collected(X), model.strata.column, model.spec.schema
    if is_files(X):
        from fastlogit.rows.whole import scoring_columns

        strata = column if strata is None else strata
        offset_column = model.offset_column if offset is None else offset if isinstance(offset, str) else None
        X = scoring_columns(as_files(X, schema.na), strata, schema.known_values, offset_column)
    if strata is None:
        if (frame := as_frame(X)) is None or column not in frame.names:
            source = f"give X its column {column!r}, or " * (column is not None)
            raise InputError(f"This model gives each row's share of its stratum: {source}pass strata=.")
        strata = column
    scores = scoring.scores(model, False, unseen, X, offset)
    numbers = stratum_numbers(X, strata, len(scores), schema.na)
    if numbers.min(initial=0) == NO_STRATUM:
        raise missing_error("strata", numbers == NO_STRATUM)
    return scores, numbers
