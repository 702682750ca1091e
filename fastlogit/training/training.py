"""The rows of a fit, with all that was settled about them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.families import Family, Ordinal
from fastlogit.families.conditional import StrataCounts
from fastlogit.inputs.arrays import Array
from fastlogit.rows.parts import Parts
from fastlogit.terms.ordered import OrderedSpec
from fastlogit.terms.spec import ModelSpec
from fastlogit.training.findings import Findings, columns_error
from fastlogit.training.specs import Learner
from fastlogit.training.survey import Survey


@dataclass(frozen=True)
class Training:
    batches: Parts
    survey: Survey
    rows: Source  # with their input columns, and a design of only the intercept
    learner: Learner | None  # None if the spec is a model's
    spec: ModelSpec
    family: Family
    classes: list[Any]
    positive: int | None  # its place in `classes`, of two
    baseline: int | None  # its place in `classes`, of three or more
    class_weights: Array | None  # by the number in a block's y
    sample_totals: Array  # likewise: each class's weight before them
    clusters: list[Any] | None
    weight_kind: str | None  # "counts", "sampling" or "unknown"; None if no weight is other than 0 or 1
    offset_column: str | None
    target: str | None
    strata: StrataCounts | None = None

    @property
    def counts(self) -> bool:
        """Whether a weight of w may stand for w rows."""
        return self.weight_kind != "sampling"

    @cached_property
    def blocks(self) -> Source:
        """With the spec's design, before the class weights."""
        return self.spec.encoded(self.rows, self.survey.sparse_entries)

    @property
    def centres(self) -> Array:
        """What was subtracted from each design column."""
        return self.spec.centres

    @property
    def source(self) -> Source:
        return self.with_class_weights(self.blocks)

    def with_class_weights(self, source: Source) -> Source:
        if self.class_weights is None:
            return source
        return source.then(partial(self.family.with_class_weights, self.class_weights))

    @property
    def class_totals(self) -> Array:
        return self.sample_totals if self.class_weights is None else self.sample_totals * self.class_weights

    def observations(self) -> float:
        return float(self.sample_totals.sum() if self.counts else self.survey.used_rows)

    def with_rows(self, rows: Source, totals: Array, used_rows: int) -> "Training":
        """The same data with other weights."""
        return replace(
            self, rows=rows, sample_totals=totals, survey=replace(self.survey, used_rows=used_rows)
        )

    def with_own_spec(self) -> "Training":
        """With what the terms take from y learned again, from just the rows that have weight here."""
        return self.with_spec(self.learner.relearned(self.spec, self.rows)) if self.learner else self

    def with_spec(self, spec: ModelSpec) -> "Training":
        return self.as_ordinal(spec) if self.spec.reserved else replace(self, spec=spec)

    def as_ordinal(self, spec: ModelSpec) -> "Training":
        """With these terms, and a cutpoint between each class and the next."""
        spec = OrderedSpec.of(spec, self.classes)
        return replace(self, spec=spec, family=Ordinal(spec.reserved))

    def not_finite_error(self) -> InputError:
        return columns_error(self.batches, Findings())
