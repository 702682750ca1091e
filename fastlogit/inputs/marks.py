"""Texts such as NA and ?, which stand for a missing value."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_series
from fastlogit.inputs.levels import Coded

_MARKS = frozenset(["", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "\\n"])
# Among words these are ordinary levels.
MARKS_AMONG_NUMBERS = _MARKS | {".", "-", "--", "none", "missing"}
_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PADDED_CODE = re.compile(r"0[0-9]")
TRUTH = {"true": True, "false": False}


def as_marks(na: Any) -> tuple[str, ...] | None:
    """The argument `na`. None means that the user has not said."""
    if na is None:
        return None
    marks = tuple(na) if isinstance(na, Iterable) and not isinstance(na, str) else (na,)
    if not all(isinstance(mark, str | int | float | np.number) for mark in marks):
        raise InputError(f"na must list texts, such as ['NA', '?'], not {na!r}.")
    return tuple(map(str, marks))


def marks_among(levels: Iterable[Any]) -> list[str]:
    """The levels that are one of the usual ways to write a missing value."""
    texts = list(filter(str.__instancecheck__, levels))
    return list(compress(texts, map(_MARKS.__contains__, map(str.lower, map(str.strip, texts)))))


def number_in(level: Any) -> Any:
    """The number or boolean that a level is or plainly spells, or else None."""
    if not isinstance(level, str):
        return level if isinstance(level, int | float) else None
    if not _PLAIN_NUMBER.fullmatch(text := level.strip()):
        return TRUTH.get(text.lower())
    return int(text) if len(text) < 300 and text.lstrip("+-").isdigit() else float(text)


def without_marks(column: Any, na: Sequence[str] | None) -> Any:
    """A coded or numeric column, or None, with the values that `na` lists made missing."""
    if not na or column is None:
        return column
    numbers = [number for number in map(number_in, na) if number is not None]
    if isinstance(column, Coded):
        marks = {*na, *numbers}
        levels = [
            None if level in marks or (isinstance(level, str) and level.strip() in marks) else level
            for level in column.levels
        ]
        if levels == column.levels:
            return column
        return column.renamed(levels, "A column").without_unused_missing()
    if numbers and (marked := np.isin(column, numbers)).any():
        return np.where(marked, math.nan, column)
    return column


def may_have_marks(texts: Any, na: Sequence[str] | None) -> bool:
    """Asked of the column's own library, so that millions of identifiers need not become Python objects."""
    if (series := as_series(texts)) is None or str(series.dtype) != "String":
        return True
    marks = MARKS_AMONG_NUMBERS if na is None else {"", *(mark.strip().lower() for mark in na)}
    return bool(series.str.strip_chars().str.to_lowercase().is_in(list(marks)).any())


def parse_numbers(column: Coded, na: Sequence[str] | None, expected: bool) -> Coded | None:
    """The numbers in a column of text, with its marks missing; None if it holds anything else.

    Unless numbers are `expected`, only a mark explains why they came as text: without one they are codes.
    """
    numbers, marked = [], False
    for level in column.levels:
        number = number_in(level)
        if isinstance(level, str):
            text = level.strip()
            if text.lower() in MARKS_AMONG_NUMBERS if na is None else not text or text in na or level in na:
                number, marked = None, True
            elif number is None or (not expected and _PADDED_CODE.match(text)):
                return None
        numbers.append(number)
    if not expected and not (marked and any(number is not None for number in numbers)):
        return None
    return column.renamed(numbers, "A column").without_unused_missing()


def values_of(numbers: Coded) -> Array:
    """A column whose levels are numbers, as floats."""
    return np.array(numbers.levels, np.float64)[numbers.codes]
