"""Columns that only number the rows. Name and values must both say so: a dose may run from 1 to n too."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array, as_vector, kind_of
from fastlogit.inputs.checks import summarise

_IDENTIFIER = re.compile(
    r"(?i:|unnamed: 0(\.\d+)?|\.\.\.1|row[ _.]?(names?|id|num|number|nr|no)|(.*[ _.])?id)|.*[a-z](Id|ID)"
)
# These may also name a measurement, so they count only if no number is skipped.
_COUNTER = re.compile(r"(?i)index|idx|level_0|row|obs|no\.?|nr\.?|#")
_SAMPLE = 1000
_LEAST_ROWS, _STEP_SHARE = 5, 0.9


class Numbering(NamedTuple):
    """What the parts of a column of whole numbers add up to."""

    rows: int
    steps: int  # rows that are one more than the row before
    high: float
    lowest: Array  # sorted; repeats among them stand for repeats anywhere, in bounded memory

    def merge(self, other: "Numbering") -> "Numbering":
        lowest = np.sort(np.concatenate([self.lowest, other.lowest]))[:_SAMPLE]
        return Numbering(self.rows + other.rows, self.steps + other.steps, max(self.high, other.high), lowest)

    def counts_rows(self, name: str) -> bool:
        if self.rows < _LEAST_ROWS:
            return False
        if self.steps >= _STEP_SHARE * self.rows:
            return True
        unbroken = self.high - self.lowest[0] + 1 == self.rows
        return bool(np.diff(self.lowest).all() and (unbroken or _IDENTIFIER.fullmatch(name)))


@lru_cache(4096)
def may_number_rows(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name) or _COUNTER.fullmatch(name))


def numbering_of(column: Any, name: str) -> Numbering | None:
    """None unless the column, which has rows, holds only whole numbers."""
    if kind_of(column) != "number" or getattr(column, "dtype", None) == np.dtype(object):
        return None
    values = as_vector(column, f"Column {name!r}")
    summary = summarise(values)
    if summary.fractions or values.dtype == bool or not np.isfinite(summary.total):
        return None
    lowest = np.partition(values, _SAMPLE)[:_SAMPLE] if len(values) > _SAMPLE else values
    return Numbering(len(values), int(np.count_nonzero(np.diff(values) == 1)), summary.high, np.sort(lowest))
