"""Which level a value is, when it comes in another type than at the fit."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.marks import number_in


def meaning(level: Any) -> Any:
    """What is the same for 10001 and '10001', for True and 'true', and for each way to write a time."""
    if (number := number_in(level)) is not None:
        if isinstance(number, float) and abs(number) < 2**24 and float(np.float32(number)) == number:
            return float(str(np.float32(number)))  # 0.1 as float32 is still the level 0.1
        return number
    if isinstance(level, str) and level[4:5] == level[7:8] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(level)
    return level


def kind_of_level(level: Any) -> str:
    value = meaning(level)
    if isinstance(value, datetime):
        return "times" if value.tzinfo is None else "times with a zone"
    return "text" if isinstance(value, str) else "numbers"


class Spellings:
    """A category's levels by their meaning."""

    def __init__(self, name: str, levels: Iterable[Any]) -> None:
        self._name = name
        self._levels: dict[Any, list[Any]] = {}
        for level in levels:
            self._levels.setdefault(meaning(level), []).append(level)

    def find(self, value: Any) -> Any:
        """The level that `value` stands for, or None."""
        found = self._levels.get(key := meaning(value), [])
        if isinstance(value, str) and not isinstance(key, datetime):
            found = [level for level in found if not isinstance(level, str)]  # '07' and '7' are two codes
        if len(found) > 1:
            raise InputError(
                f"Column {self._name!r} has {value!r}, which could be any of the levels {listing(found)}. "
                "Give the column as text, written as it was for the fit."
            )
        return found[0] if found else None
