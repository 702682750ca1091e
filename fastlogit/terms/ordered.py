"""The spec of a model of ordered classes, whose cutpoints take the intercept's place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cutpoints import CUMULATIVE, class_probabilities
from fastlogit.design.design import Design
from fastlogit.design.source import Source
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.kernels.matrix.passes import IDENTITY
from fastlogit.terms.spec import INTERCEPT, ModelSpec


@dataclass(frozen=True)
class OrderedSpec(ModelSpec):
    """After the columns of `plain` comes an empty one for each gap between two cutpoints.

    Only the rows of a fit have those columns; `design` is the plain one. Users see the cutpoints, then the
    slopes.
    """

    cutpoints: tuple[str, ...] = ()  # their names

    @classmethod
    def of(cls, spec: ModelSpec, classes: Sequence[Any]) -> "OrderedSpec":
        names = tuple(f"{low}|{high}" for low, high in pairwise(classes))
        return cls(spec.schema, spec.centre, spec.intercept, spec.chosen, cutpoints=names)

    @cached_property
    def plain(self) -> ModelSpec:
        return ModelSpec(self.schema, self.centre, self.intercept, self.chosen)

    @property
    def reserved(self) -> range:
        return range(self.plain.size, self.size)

    @cached_property
    def size(self) -> int:
        return self.plain.size + len(self.cutpoints) - 1

    @cached_property
    def fitted_of(self) -> dict[str, range]:
        return self.plain.fitted_of

    @cached_property
    def fitted(self) -> Array:
        return np.concatenate([[INTERCEPT], self.reserved, self.plain.fitted[1:]])

    @property
    def slopes(self) -> slice:
        return slice(len(self.cutpoints), None)

    @cached_property
    def labels(self) -> list[str]:
        return [self.cutpoints[0], *self.plain.labels[1:], *self.cutpoints[1:]]

    def precision(self, of_inputs: Array | float) -> Array:
        return np.pad(self.plain.precision(of_inputs), (0, len(self.reserved)))

    def by_column(self, numeric: Array | float) -> Array:
        return np.pad(self.plain.by_column(numeric), (0, len(self.reserved)))

    def on_user_scale(self, coef: Array) -> Array:
        fitted = super().on_user_scale(coef)
        fitted[..., 0] *= -1
        fitted[..., : self.slopes.start] = np.cumsum(fitted[..., : self.slopes.start], axis=-1)
        return fitted

    def by_user_scale(self, jacobians: Array) -> Array:
        """Derivatives by what users see, from those by the design's coefficients, along the last axis."""
        out, cutpoints = (jacobians + jacobians[..., :1] * self.centres)[..., self.fitted], self.slopes.start
        out[..., :cutpoints] = self.by_cutpoints(out[..., :cutpoints])
        return out

    @staticmethod
    def by_cutpoints(jacobians: Array) -> Array:
        """From the derivatives by the intercept and the gaps."""
        return -np.diff(np.concatenate([-jacobians[..., :1], jacobians[..., 1:]], axis=-1), append=0)

    def design(self, features: Features, refuse_unseen: bool = False) -> Design:
        return self.plain.design(features, refuse_unseen)

    def designs(self, features: Features, refuse_unseen: bool = False) -> list[tuple[slice, Design]]:
        return self.plain.designs(features, refuse_unseen)

    def encoded(self, rows: Source, sparse_entries: int | None) -> Source:
        return with_empty_columns(self.plain.encoded(rows, sparse_entries), len(self.reserved))

    def times(self, features: Features, coef: Array, offset: Array | None, link: int) -> tuple[Array, bool]:
        scores, finite = self.plain.times(features, coef[:, : self.plain.size], offset, IDENTITY)
        return class_probabilities(coef[0, self.reserved], scores) if link == CUMULATIVE else scores, finite


def with_empty_columns(source: Source, count: int) -> Source:
    size, numeric = source.shape.size + count, source.shape.numeric + count
    return source.then(partial(_append_zeros, count), size=size, numeric=numeric) if count else source


def _append_zeros(count: int, block: Block) -> Block:
    return block._replace(design=block.design.with_columns(np.broadcast_to(0.0, (len(block.y), count))))
