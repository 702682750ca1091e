"""A model's learned terms: which design column is which, and the one way from input columns to a design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.computed import Computed, Plan
from fastlogit.design.cost import Shape
from fastlogit.design.design import Design, design_of, part_of
from fastlogit.design.source import Source
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.chunks import LEAST_CHUNK_ROWS, common_spans
from fastlogit.inputs.features import Features
from fastlogit.kernels.runtime import threads
from fastlogit.rows.parts import InMemory
from fastlogit.terms.encoding import Encoder
from fastlogit.terms.number import Number
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import CodedTerm, Columns, NumericTerm, ScatteredTerm, Term

INTERCEPT = 0  # its design column
_COMPUTED_PRECISION = 7e-15


@dataclass(frozen=True)
class ModelSpec:
    """A design has the intercept's column, then those of the coded, the scattered and the numeric terms.

    The intercept and the baselines have columns even if they are not fitted, and their coefficients then stay
    zero. Users see the fitted ones, in the order of the terms.
    """

    schema: Schema
    centre: Array  # subtracted from the numeric columns; empty for sparse ones
    intercept: bool = True
    chosen: Sequence[Term] | None = None  # by default, each input column is a term
    hidden_intercept: bool = False  # there is none to fit, since each stratum has its own

    @cached_property
    def terms(self) -> Sequence[Term]:
        if self.chosen is not None:
            return self.chosen
        return [self.schema.categories.get(name) or Number(name) for name in self.schema.features]

    @cached_property
    def is_matrix(self) -> bool:
        """The input columns are the design's. There may be millions, so terms are made on demand."""
        return self.chosen is None and not self.schema.categories

    @cached_property
    def _coded_terms(self) -> list[CodedTerm]:
        return [] if self.is_matrix else [term for term in self.terms if isinstance(term, CodedTerm)]

    @cached_property
    def _numeric_terms(self) -> list[NumericTerm]:
        return [term for term in self.terms if isinstance(term, NumericTerm)]

    @cached_property
    def _scattered_terms(self) -> list[ScatteredTerm]:
        return [term for term in self.chosen or () if isinstance(term, ScatteredTerm)]

    @cached_property
    def is_computed(self) -> bool:
        """Whether some numbers of the design are not input columns."""
        return any(type(term) is not Number and not isinstance(term, CodedTerm) for term in self.chosen or ())

    @cached_property
    def n_numeric(self) -> int:
        return self.schema.width if self.is_matrix else sum(term.width for term in self._numeric_terms)

    @cached_property
    def size(self) -> int:
        """The number of design columns."""
        return 1 + sum(term.width for term in [*self._coded_terms, *self._scattered_terms]) + self.n_numeric

    @cached_property
    def coded(self) -> dict[str, range]:
        """The design columns of each coded term, baseline first."""
        return _ranges(self._coded_terms, 1)

    @cached_property
    def scattered(self) -> dict[str, range]:
        """The design columns of each scattered term."""
        return _ranges(self._scattered_terms, 1 + sum(term.width for term in self._coded_terms))

    @cached_property
    def fitted_of(self) -> dict[str, range]:
        """The fitted design columns of each term."""
        # As in R, the first coded term takes a missing intercept's place, and so has no baseline.
        whole = not self.intercept and any(term.may_replace_intercept for term in self._coded_terms[:1])
        whole &= not self.hidden_intercept
        fitted = {name: columns[not whole or columns.start > 1 :] for name, columns in self.coded.items()}
        fitted |= self.scattered | _ranges(self._numeric_terms, self.size - self.n_numeric)
        return {term.name: fitted[term.name] for term in self.terms}

    @cached_property
    def fitted(self) -> Array:
        """The fitted design columns, in the order that users see."""
        if self.is_matrix:
            return np.arange(not self.intercept, self.size)
        slopes = [column for columns in self.fitted_of.values() for column in columns]
        return np.array([INTERCEPT] * self.intercept + slopes, np.int64)

    @property
    def slopes(self) -> slice:
        """The part of `fitted` after the intercept."""
        return slice(int(self.intercept), None)

    @property
    def reserved(self) -> range:
        """The empty design columns that hold a family's own parameters."""
        return range(0)

    @cached_property
    def places_of(self) -> dict[str, slice]:
        """Each term's part of `fitted`."""
        edges = accumulate(map(len, self.fitted_of.values()), initial=self.slopes.start)
        return {name: slice(*ends) for name, ends in zip(self.fitted_of, pairwise(edges), strict=True)}

    @property
    def baselines(self) -> dict[str, int]:
        """The design column of each coded term's baseline, if it has one."""
        return {name: columns[0] for name, columns in self.coded.items() if columns != self.fitted_of[name]}

    @cached_property
    def labels(self) -> list[str]:
        """The name of each design column."""
        if self.is_matrix:
            return ["intercept", *self.schema.features]
        terms = [*self._coded_terms, *self._scattered_terms, *self._numeric_terms]
        return ["intercept", *(label for term in terms for label in term.labels)]

    @property
    def fitted_labels(self) -> list[str]:
        return [self.labels[column] for column in self.fitted.tolist()]

    def shape(self, rows: int) -> Shape:
        entries = len(self.coded) + sum(term.entries_in_row for term in self._scattered_terms)
        return Shape(rows, self.size, self.n_numeric, float(entries))

    def precision(self, of_inputs: Array | float) -> Array:
        """Each design column's relative rounding error, from those of the input columns that hold numbers."""
        if self.chosen is None:
            return self.by_column(of_inputs)
        names = [name for name in self.schema.features if name in self.schema.numbers]
        known, errors = (
            dict(zip(names, np.broadcast_to(of_inputs, len(names)), strict=True)),
            np.zeros(self.size),
        )
        for term in [*self._scattered_terms, *self._numeric_terms]:
            own = [known.get(name, 0.0) for name in term.inputs]
            errors[self.fitted_of[term.name]] = max(_COMPUTED_PRECISION * (type(term) is not Number), *own)
        return errors

    def by_column(self, numeric: Array | float) -> Array:
        """A value for each design column, from those of the numeric ones; zero for the others."""
        values = np.zeros(self.size)
        values[self.size - self.n_numeric :] = numeric
        return values

    @cached_property
    def centres(self) -> Array:
        return self.by_column(self.centre if len(self.centre) else 0.0)

    def on_user_scale(self, coef: Array) -> Array:
        """The fitted coefficients, from those of the centred design columns, along the last axis."""
        fitted = coef[..., self.fitted]
        if self.intercept:
            fitted[..., 0] -= np.einsum("...j,j->...", coef, self.centres)
        return fitted

    def design(self, features: Features, refuse_unseen: bool = False) -> Design:
        """Of all the rows, for which chunked columns are joined."""
        if self.is_computed:
            return self._computed(features, refuse_unseen)
        if self.chosen is None and features.sparse is not None and not self.centre.any():
            return design_of(features.rows, np.zeros(0), sparse=features.sparse)
        if features.columns is not None or self.chosen is not None:
            return self._designs(features, [slice(0, features.rows)], refuse_unseen)[0]
        # Only dense columns can be centred.
        matrix = features.matrix if features.sparse is None else features.sparse.to_scipy().toarray()
        return design_of(features.rows, self._own_centre(), matrix)

    def designs(self, features: Features, refuse_unseen: bool = False) -> list[tuple[slice, Design]]:
        """Runs of rows that can be read in place, with the design of each."""
        if features.columns is not None and not self.is_computed:
            # Each run has a Hessian or a table of levels of its own, which its rows must outweigh.
            least_rows = max(LEAST_CHUNK_ROWS, min(self.size, 4096) ** 2 // 64)
            if spans := common_spans(features.columns.values(), least_rows):
                return list(zip(spans, self._designs(features, spans, refuse_unseen), strict=True))
        return [(slice(0, features.rows), self.design(features, refuse_unseen))]

    def _own_centre(self) -> Array:
        """A copy: an unpickled centre may be read-only, for which the kernels would compile again."""
        return self.centre.copy() if len(self.centre) else np.zeros(self.n_numeric)

    def columns_of(self, features: Features) -> Columns:
        """The input columns under the schema's names."""
        if features.sparse is not None:
            features = Features(features.rows, features.sparse.to_scipy().toarray())
        return dict(zip(self.schema.features, features.by_name().values(), strict=True))

    def _categories(self, columns: Columns, refuse_unseen: bool) -> list[tuple[Array, Array]]:
        """Each coded term's codes, and the table from them to design columns."""
        coded = [term.codes(columns, refuse_unseen) for term in self._coded_terms]
        return [
            (codes, table + own.start) for (codes, table), own in zip(coded, self.coded.values(), strict=True)
        ]

    def _computed(self, features: Features, refuse_unseen: bool) -> Computed:
        columns = self.columns_of(features)
        inputs = {
            name: columns[name]
            for term in [*self._scattered_terms, *self._numeric_terms]
            for name in term.inputs
        }
        for name, category in self.schema.categories.items():
            if refuse_unseen and name in inputs:
                category.codes(columns, refuse_unseen)
        encoder = Encoder(
            inputs,
            self._categories(columns, refuse_unseen),
            [(term, self.scattered[term.name].start) for term in self._scattered_terms],
            self._numeric_terms,
            self.size - self.n_numeric - 1,
            self._own_centre(),
        )
        return Computed.of(Plan(encoder.design, encoder.outliers, self.shape(features.rows)))

    def _designs(self, features: Features, spans: list[slice], refuse_unseen: bool) -> list[Design]:
        columns = self.columns_of(features)
        numbers = [columns[term.name] for term in self._numeric_terms]
        categories = self._categories(columns, refuse_unseen)
        return [
            design_of(
                span.stop - span.start,
                self._own_centre(),
                numbers=[values[span] for values in numbers],
                categories=[(codes[span], table) for codes, table in categories],
                levels=self.size - self.n_numeric - 1,
            )
            for span in spans
        ]

    def encoded(self, rows: Source, sparse_entries: int | None) -> Source:
        """The rows, whose blocks hold input columns, with their designs."""
        shape, computed = self.shape(rows.shape.rows), self.is_computed
        if sparse_entries is not None:
            shape = shape._replace(numeric=0, scattered=sparse_entries / shape.rows)
        if len(rows.parts.held) != 1:
            return Source(rows.parts.map(self._encoded), shape, rows.stages, computed)
        (whole,) = rows.parts.held
        blocks = [whole.cut(span).with_design(design) for span, design in self.designs(whole.columns)]
        return Source(InMemory(*blocks), shape, rows.stages, computed)

    def _encoded(self, block: Block) -> Block:
        if block.columns is None or not len(block.y):  # an empty part's columns may be of any type
            return block.with_design(design_of(0, np.zeros(self.size - 1), np.zeros((0, self.size - 1))))
        return block.with_design(self.design(block.columns))

    def times(self, features: Features, coef: Array, offset: Array | None, link: int) -> tuple[Array, bool]:
        """`Design.times` of new rows, and whether all their scores are finite."""
        if features.sparse is not None and self.chosen is None and self.centre.any():
            coef = coef.copy()
            coef[:, INTERCEPT] -= np.einsum("kj,j->k", coef, self.centres)
            return replace(self, centre=self.centre[:0]).times(features, coef, offset, link)
        out = np.empty((features.rows, len(coef)))
        if features.columns is None and self.chosen is None:
            return out, self.design(features).times_on_pool(out, coef, offset, link)

        def fill(run: tuple[slice, Design]) -> bool:
            span, design = run
            return design.times_on_pool(out[span], coef, part_of(offset, span), link)

        return out, all(threads.run(fill, self.designs(features, refuse_unseen=True)))


def _ranges(terms: Sequence[Term], start: int) -> dict[str, range]:
    edges = accumulate((term.width for term in terms), initial=start)
    return {term.name: range(*ends) for term, ends in zip(terms, pairwise(edges), strict=True)}
