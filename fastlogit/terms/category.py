"""Which terms a model gets: whether a column is a category, and with which levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.matching import Spellings
from fastlogit.rows.parts import Parts
from fastlogit.terms.spec import POOLED, Encoding
from fastlogit.training.batch import Batch
from fastlogit.training.survey import Survey, Tally

MAX_LEVELS = 100_000


def _ordered_levels(name: str, tally: Tally, order: Sequence[Any] | None) -> list[Any]:
    """The levels, baseline first. Levels without rows are left out."""
    levels = tally.present()
    if order is None:
        return levels
    places = {level: place for place, level in enumerate(order)}
    if len(places) < len(order):
        raise InputError(f"The levels given for column {name!r} repeat one: {listing(order)}.")
    spellings = Spellings(name, order)
    listed = {level: level if level in places else spellings.find(level) for level in levels}
    if unlisted := [level for level in levels if listed[level] is None]:
        raise InputError(f"Column {name!r} has {listing(unlisted)}, not among its levels {listing(order)}.")
    return sorted(levels, key=lambda level: places[listed[level]])


def _rare_levels(
    batches: Parts,
    name: str,
    levels: list[Any],
    min_count: int,
    amounts: Mapping[Any, float],
) -> list[Any]:
    """The levels to pool. A pool that is itself rare and has one outcome would separate the data."""
    rare = [level for level in levels if amounts[level] < min_count]
    if 0 < len(rare) < len(levels) and sum(amounts[level] for level in rare) < min_count:
        classes = set().union(*batches.gather(partial(_classes_among, name, set(rare))))
        if len(classes) < 2:
            # The last of the smallest, so that the baseline stays if it can.
            rare.append(
                min((level for level in levels[::-1] if amounts[level] >= min_count), key=amounts.__getitem__)
            )
    return rare


def _classes_among(name: str, levels: set[Any], batch: Batch) -> set[Any]:
    if not batch.features.rows:
        return set()
    column = batch.features.by_name()[name]
    rows = column.rows_with([level in levels for level in column.levels])
    rows = rows if batch.weight is None else rows & (batch.weight > 0)
    if isinstance(batch.y, Coded):
        return {batch.y.levels[code] for code in np.unique(batch.y.codes[rows])}
    return {label for label in (0, 1) if (batch.y[rows] != 1 - label).any()}


def _levels_to_pool(
    batches: Parts, survey: Survey, name: str, levels: list[Any], min_count: int, weight_kind: str | None
) -> list[Any]:
    tally, rare_by = survey.levels[name], partial(_rare_levels, batches, name, levels, min_count)
    rare = rare_by(tally.weights if weight_kind == "counts" else tally.rows)
    if weight_kind == "unknown" and set(rare) != set(rare_by(tally.weights)):
        raise InputError(
            f"Which levels of column {name!r} are rarer than min_count depends on what the weights are. Pass "
            'weight_kind="counts" if a weight of w stands for w rows, or weight_kind="sampling" if not.'
        )
    return rare


def choose_encoding(
    batches: Parts,
    survey: Survey,
    orders: dict[str, Any],
    intercept: bool,
    min_count: int,
    weight_kind: str | None,
    na: tuple[str, ...],
) -> Encoding:
    levels: dict[str, list[Any]] = {}
    pooled: dict[str, list[Any]] = {}
    for name, tally in survey.levels.items():
        own = _ordered_levels(name, tally, orders.get(name))
        if min_count > 1 and (rare := _levels_to_pool(batches, survey, name, own, min_count, weight_kind)):
            pooled[name], gone = rare, {*rare, POOLED}
            own = [level for level in own if level not in gone] + [POOLED]
        if len(own) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(own):,} levels, and the limit is {MAX_LEVELS:,}. "
                f"Leave it out with exclude={[name]!r}, or pool its rare levels with min_count=."
            )
        if len(set(map(str, own))) < len(own):
            raise InputError(f"Column {name!r} has the same level as text and as a number. Give it one type.")
        levels[name] = own
    assert survey.centre is not None
    centre = survey.centre if intercept else np.zeros(len(survey.centre))
    if survey.names is not None and survey.sparse_entries is not None:
        centre = np.zeros(survey.width)  # a model file has a centre for each named column
    encoding = Encoding(survey.width, survey.names, centre, intercept, levels, pooled, survey.array_width, na)
    if survey.names is not None:
        terms = [encoding.labels[place] for place in encoding.term_places]
        if len(set(terms)) < len(terms):
            clash = Counter(terms).most_common(1)[0][0]
            raise InputError(
                f"Column {clash!r} has the name of another term of the model. Rename or drop it."
            )
    if not intercept and not survey.width:
        raise InputError("There is nothing to fit: X has no columns and fit_intercept is False.")
    return encoding
