"""A design whose numbers are computed for a few thousand rows at a time, and never kept."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastlogit.design.cost import BLOCK_MULTIPLE, SAMPLE_RUN, Shape
from fastlogit.design.design import Design, intercept_design, part_of
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads

_SCRATCH = 1 << 20  # numbers: enough to outweigh the calls that fill them, and few enough to stay in cache


class Plan(NamedTuple):
    # The ordinary design of a span of the rows, or of those at some places within the span.
    compute: Callable[[slice, Array | None], Design]
    outliers: Callable[[slice], Array]  # the places in a span of the rows that every sample must have
    shape: Shape
    chosen: Array | None = None  # see `Design.only_columns`


class Computed(Design):
    """It has the products of a design, but no kernel can read it: they read what `compute` gives.

    Its `owners` is its `Plan`.
    """

    __slots__ = ()

    @classmethod
    def of(cls, plan: Plan) -> "Computed":
        return cls(*intercept_design(plan.shape.rows)._replace(size=plan.shape.size, owners=plan))

    @property
    def shape(self) -> Shape:
        return self.owners.shape._replace(rows=self.rows, size=self.size)

    def cut(self, span: slice) -> "Computed":
        return self._replace(first=self.first + span.start, end=self.first + span.stop)

    def compute(self, places: Array | None = None) -> Design:
        """All its rows, or those at `places`, as an ordinary design."""
        design, chosen = self.owners.compute(slice(self.first, self.end), places), self.owners.chosen
        return design if chosen is None else design.only_columns(chosen)

    def sample(self, stride: int) -> tuple[Array, Array | None]:
        """The places of each `stride`-th run of rows and of every outlier, and what to weigh each by."""
        places = (np.arange(0, self.rows, stride * SAMPLE_RUN)[:, None] + np.arange(SAMPLE_RUN)).ravel()
        places, outliers = places[places < self.rows], self.owners.outliers(slice(self.first, self.end))
        if not len(outliers):
            return places, None
        places = places[~np.isin(places, outliers, kind="table")]
        return np.append(places, outliers), np.repeat([1, 1 / stride], [len(places), len(outliers)])

    def most_rows(self, result_size: int = 0) -> int:
        """To compute at once. A large result is worth as much scratch, so as to be made less often."""
        shape = self.owners.shape
        rows = max(_SCRATCH, 2 * result_size) // int(shape.numeric + 2 * shape.scattered + 8)
        return max(1, rows // BLOCK_MULTIPLE) * BLOCK_MULTIPLE

    def only_columns(self, chosen: Array) -> "Computed":
        before = self.owners.chosen
        plan = self.owners._replace(chosen=chosen if before is None else before[chosen])
        return self._replace(size=len(chosen), owners=plan)

    def kernel_arguments(self, tile_rows: int, stride: int = 1) -> NoReturn:
        raise TypeError("A computed design reaches the kernels through a Source, or through compute().")

    def times_into(self, out: Array, coef: Array, offset: Array | None, link: int) -> bool:
        def fill(span: slice) -> bool:
            return self.cut(span).compute().times_into(out[span], coef, part_of(offset, span), link)

        coef = np.asfortranarray(coef)
        return all(threads.run(fill, threads.spans(self.rows, self.most_rows())))

    times_on_pool = times_into

    def transposed_times(self, vectors: Array) -> Array:
        return self._total(Design.transposed_times, self.size, vectors)

    def gram(self, weights: Array) -> Array:
        return self._total(Design.gram, self.size**2, weights)

    def moments(self, weights: Array) -> Array:
        return self._total(Design.moments, self.size, weights)

    def sums_by_group(self, vectors: Array, groups: Array, count: int) -> Array:
        return self._total(partial(Design.sums_by_group, count=count), count * self.size, vectors, groups)

    def _total(self, product: Callable[..., Array], result_size: int, *by_row: Any) -> Array:
        def of_span(span: slice) -> Array:
            return product(self.cut(span).compute(), *(values[span] for values in by_row))

        return threads.fold(of_span, threads.spans(self.rows, self.most_rows(result_size)))
