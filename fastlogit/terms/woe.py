"""A column in bins, as one column of their weights of evidence."""

from functools import cached_property

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.inputs.scans import translate
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms.bins import bin_values
from fastlogit.terms.bins import Binned
from fastlogit.terms.term import Columns, NumericTerm


class Woe(Binned, NumericTerm):
    kind = "woe"

    @cached_property
    def labels(self) -> list[str]:
        """None if every row had the same weight of evidence: the intercept says all that it could."""
        return [self.name] if len({own.woe for own in self.bins if any(own.counts)}) > 1 else []

    @cached_property
    def by_bin(self) -> Array:
        return np.array([own.woe for own in self.bins])

    def fill(self, columns: Columns, out: Array) -> None:
        if not len(out):
            return
        if self.category is None:
            values = columns[self.column]
            bin_values(describe(values), *self._arrays, self.by_bin, out[0])
        else:
            codes, bins = self.bins_of(columns)
            translate(codes, self.by_bin[bins], out[0])
