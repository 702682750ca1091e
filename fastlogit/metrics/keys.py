"""Scores as integer keys that rise as the score falls."""

from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.metrics.keys import KEYED_KINDS
from fastlogit.kernels.runtime.columns import KINDS, describe
from fastlogit.metrics.inputs import EXACT_INTEGERS, Rows, check_values

_INFINITY_KEYS = {4: 0x7F800000, 8: 0x7FF0000000000000}


class Keys:
    """One column of scores, as the ranking kernels read it."""

    def __init__(self, rows: Rows) -> None:
        values = rows.values
        if KINDS[values.dtype] not in KEYED_KINDS:
            values = values.astype(np.int32 if values.itemsize < 4 else np.int64)
        self.rows, self.values = rows, values
        self.column = describe(values)
        self.floating = values.dtype.kind == "f"

    def check_ends(self, keys: Array) -> None:
        """Refuse NaN, whose keys sort to one end or the other."""
        limit = _INFINITY_KEYS[self.values.itemsize]
        if self.floating and len(keys) and (keys.item(0) < -limit or keys.item(-1) > limit):
            check_values(self.rows)

    def spread_out(self) -> tuple[int, int]:
        """A centre and a shift that move the bits in which keys differ to the top of an int64."""
        if self.floating:
            return 0, 64 - 8 * self.values.itemsize
        low, high = ~int(self.values.max()), ~int(self.values.min())
        return (low + high + 1) // 2, max(0, 63 - (high - low).bit_length())

    @property
    def dtype(self) -> Any:
        """float64 if that holds every score exactly, and otherwise Python objects."""
        if self.rows.levels is not None:
            return object
        wide = not self.floating and max(int(self.values.max()), -int(self.values.min())) > EXACT_INTEGERS
        return object if wide else np.float64

    def scores(self, keys: Array) -> Array:
        """The scores behind int64 keys."""
        if not self.floating:
            return ~keys if self.rows.levels is None else self.rows.levels[~keys]
        sizes = np.abs(keys).astype(f"i{self.values.itemsize}", copy=False).view(self.values.dtype)
        return np.negative(sizes, out=sizes, where=keys > 0)
