"""Which terms a model gets: whether a column is a category, and with which levels."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlogit.data.batch import LEVELS_REMEDY
from fastlogit.data.encoding import POOLED, Encoding
from fastlogit.data.survey import Survey, Tally
from fastlogit.errors import InputError, listing

MAX_LEVELS = 100_000
_DECORATION = str.maketrans("", "", "$€£%,")


def _choose_levels(
    name: str, tally: Tally, asked: bool, order: Sequence[Any] | None, min_count: int, counts: bool
) -> tuple[list[Any], list[Any]]:
    """The levels, baseline first, and the rare ones that were pooled. Levels without rows are left out."""
    levels = tally.present()
    amounts = tally.weights if counts else tally.rows
    if order is not None:
        listed = set(order)
        if len(listed) < len(order):
            raise InputError(f"The levels given for column {name!r} repeat one: {listing(order)}.")
        if unlisted := [level for level in levels if level not in listed]:
            raise InputError(
                f"Column {name!r} has {listing(unlisted)}, not among its levels {listing(order)}."
            )
        present = {level: level for level in levels}
        levels = [present[level] for level in order if level in present]
    if not asked and not tally.declared:
        _check_not_numbers(name, levels)
        if len(levels) >= 20 and len(levels) > 0.9 * sum(amounts.values()):
            raise InputError(
                f"Column {name!r} looks like an identifier: nearly every row has its own text "
                f"({len(levels):,} values). Leave it out with features=, or list it in categorical= "
                "if it is a category."
            )
    rare = [level for level in levels if amounts[level] < min_count] if min_count > 1 else []
    if rare:
        levels = [level for level in levels if amounts[level] >= min_count and level != POOLED] + [POOLED]
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. {LEVELS_REMEDY}"
        )
    if len(set(map(str, levels))) < len(levels):
        raise InputError(f"Column {name!r} has the same level as text and as a number. Give it one type.")
    return levels, rare


def _check_not_numbers(name: str, levels: list[Any]) -> None:
    numbers: list[str] = []
    words: list[Any] = []
    for level in levels:
        (numbers if _is_number(str(level)) else words).append(level)
        if len(words) > max(3, len(levels) // 20):
            return
    decimals = any(mark in str(number).removesuffix(".0") for number in numbers for mark in ".,")
    if (words and len(numbers) >= (2 if decimals else 5)) or (decimals and len(numbers) > 10):
        cause = f"apart from {listing(words)}" if words else "stored as text"
        raise InputError(
            f"Column {name!r} holds numbers, {cause}. Convert it to numbers, "
            "or list it in categorical= if it is a category."
        )


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text.translate(_DECORATION)))
    except ValueError:
        return False


def choose_encoding(
    survey: Survey, orders: dict[str, Any], intercept: bool, min_count: int, counts: bool
) -> Encoding:
    levels: dict[str, list[Any]] = {}
    pooled: dict[str, list[Any]] = {}
    for name, tally in survey.levels.items():
        levels[name], rare = _choose_levels(name, tally, name in orders, orders.get(name), min_count, counts)
        pooled |= {name: rare} if rare else {}
    assert survey.centre is not None
    centre = survey.centre if intercept else np.zeros(len(survey.centre))
    encoding = Encoding(survey.width, survey.names, centre, intercept, levels, pooled, survey.array_width)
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
