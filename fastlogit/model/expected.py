"""Checks of what a model file holds. Their ValueError says which part is wrong."""

from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array


def expect(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"wrong {what}")


def distinct(values: Any, kinds: tuple[type, ...], what: str) -> list[Any]:
    expect(
        type(values) is list and set(map(type, values)) <= set(kinds) and len(set(values)) == len(values),
        what,
    )
    return values


def floats(values: Any, what: str, *shape: int) -> Array:
    array = np.array(values)
    expect(array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all(), what)
    return array
