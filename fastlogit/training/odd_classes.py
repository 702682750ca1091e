"""Targets that hold something other than classes: a count, or a row of totals."""

import re
from functools import partial
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.marks import number_in
from fastlogit.inputs.tally import Tally
from fastlogit.rows.parts import Parts
from fastlogit.training.batch import Batch

_TOTALS = re.compile(r"(?i)\W*((grand|sub)\W?)?(totals?|sum)\W*")
_WAY_THROUGH = "If they are all classes, list the target in categorical=, or pass it as a Categorical."
_FEW_CLASSES, _RARE_ROWS, _COMMON_ROWS = 10, 2, 20


def check_classes(batches: Parts, tally: Tally, classes: list[Any], weights_count: bool) -> None:
    """For three classes or more. A rare class alone is no fault."""
    if _is_count(classes, tally.weights if weights_count else tally.rows):
        rare = [label for label in classes if tally.rows.get(label, 0) <= _RARE_ROWS]
        raise InputError(
            f"y looks like a count or a measurement: it has {len(classes):,} different numbers from "
            f"{classes[0]} to {classes[-1]}, and {listing(rare, 5)} have only a row or two. "
            f"Choose another target, or compare it with a threshold. {_WAY_THROUGH}"
        )
    if strays := _strays(classes, tally):
        row = next(row for row in batches.gather(partial(_first_row, strays[0])) if row is not None)
        usual = [label for label in classes if label not in strays]
        raise InputError(
            f"y has the classes {listing(usual)}, but also {listing(strays)} in one row"
            f"{' each, first' * (len(strays) > 1)}{row}. "
            f"If that is a row of totals or a slip, remove it. {_WAY_THROUGH}"
        )


def _is_count(classes: list[Any], rows: dict[Any, float]) -> bool:
    """Numbered classes run from 0 or 1 without a gap. A count thins out towards its ends."""
    if len(classes) <= _FEW_CLASSES or not all(isinstance(label, int | float) for label in classes):
        return False
    span = classes[-1] - classes[0] + 1
    if span == len(classes) and classes[0] in (0, 1):
        return False
    amounts = [rows.get(label, _COMMON_ROWS) for label in classes]
    uneven = max(amounts) >= _COMMON_ROWS or span > 2 * len(classes)
    return uneven and sum(amount <= _RARE_ROWS for amount in amounts) >= 2


def _strays(classes: list[Any], tally: Tally) -> list[Any]:
    """The classes of one row that are unlike the others: far larger, of another kind, or named as totals."""
    single = [label for label in classes if tally.rows.get(label) == 1]
    usual = [number_in(label) for label in classes if tally.rows.get(label) != 1]
    if len(usual) < 2 or sum(tally.rows.values()) < 5 * len(classes):
        return []
    numbers = [abs(number) for number in usual if number is not None]

    def is_stray(label: Any) -> bool:
        if (number := number_in(label)) is None:
            return len(numbers) == len(usual) or bool(_TOTALS.fullmatch(str(label)))
        return not numbers or abs(number) > 2 * max(numbers) + len(single)

    return list(filter(is_stray, single))


def _first_row(label: Any, batch: Batch) -> str | None:
    """Where the label is, in words. Once rows have been dropped, their numbers are no longer the user's."""
    if not isinstance(batch.y, Coded) or label not in batch.y.levels:
        return None
    row = int(np.argmax(batch.y.codes == batch.y.levels.index(label)))
    return "" if batch.dropped else f" (row {batch.first_row + row})"
