"""Some rows, ready for the kernels: their design, and what else each row has."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.computed import Computed
from fastlogit.design.design import Design, part_of
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features, take
from fastlogit.inputs.levels import Coded
from fastlogit.kernels.families.tile_pass import Targets
from fastlogit.kernels.runtime.columns import describe


class Block(NamedTuple):
    design: Design
    y: Array  # as the family reads it
    weight: Array | None = None
    offset: Array | None = None  # a column for each score, or a vector
    group: Array | None = None  # cluster or fold numbers
    columns: Features | None = None  # the input columns of the whole part, until a spec has encoded them
    repeats: bool = False  # while terms are learned: each weight is a whole number of rows

    def cut(self, span: slice) -> "Block":
        if span.stop - span.start == len(self.y):
            return self
        weight, offset, group = (part_of(values, span) for values in (self.weight, self.offset, self.group))
        return Block(self.design.cut(span), self.y[span], weight, offset, group, self.columns)

    def computed(self, stride: int = 1) -> "Block":
        """With a design that the kernels can read. A computed one takes each `stride`-th run of rows."""
        if not isinstance(self.design, Computed):
            return self
        if stride == 1:
            return self._replace(design=self.design.compute())
        places, factor = self.design.sample(stride)
        y, weight, offset, group = (
            take(values, places) for values in (self.y, self.weight, self.offset, self.group)
        )
        block = Block(self.design.compute(places), y, weight, offset, group)
        return block if factor is None else block.reweighted(factor)

    def column(self, name: str) -> Any:
        """These rows of an input column."""
        assert self.columns is not None
        values, rows = self.columns.by_name()[name], slice(self.design.first, self.design.end)
        return values._replace(codes=values.codes[rows]) if isinstance(values, Coded) else values[rows]

    def with_design(self, design: Design) -> "Block":
        return Block(design, self.y, self.weight, self.offset, self.group)

    def targets(self) -> Targets:
        offset_step = 0 if self.offset is None else self.offset.strides[-1]
        return Targets(describe(self.y), describe(self.weight), describe(self.offset), offset_step)

    def weight_column(self) -> Array:
        """The weights as a column; ones if there are none."""
        return np.broadcast_to(1.0, (len(self.y), 1)) if self.weight is None else self.weight[:, None]

    def reweighted(self, factor: Array) -> "Block":
        return self._replace(weight=factor if self.weight is None else self.weight * factor)
