"""Arguments that are single values, or lists of names."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A scalar option between `low` and `high`, both included."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    too_large = isinstance(value, int) and value.bit_length() > 1023
    if too_large or not isinstance(value, float | int | Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def as_count(value: Any, name: str, low: int = 1) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)


def choice(value: Any, name: str, allowed: Sequence[str | None]) -> Any:
    if not isinstance(value, str | None) or value not in allowed:
        raise InputError(f"{name} must be one of {listing(allowed)}, not {value!r}.")
    return value


def normal_quantile(level: float) -> float:
    """The half-width, in standard errors, of an interval at this level."""
    from statistics import NormalDist  # slow to import, and a plain fit does not need it

    if as_number(level, "level", 0, 1) in (0, 1):
        raise InputError(f"level must lie strictly between 0 and 1, such as 0.95, not {level!r}.")
    return -NormalDist().inv_cdf((1 - float(level)) / 2)


def names_in(option: Any) -> list[Any]:
    """An option that lists columns, which may be None or a single one."""
    if option is None:
        return []
    return [option] if isinstance(option, str | int | np.integer) else list(option)
