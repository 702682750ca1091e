"""Products of terms. As in R, the columns of the first factor change fastest."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from operator import mul
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import code_dtype
from fastlogit.kernels.runtime import threads
from fastlogit.terms.category import MAX_LEVELS
from fastlogit.terms.encoding import length_of, rows_of
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import CodedTerm, Columns, NumericTerm, ScatteredTerm, Term

MAX_COLUMNS = 10 * MAX_LEVELS
_MOST_DENSE_CELLS = 12  # with more, a row's zeros cost more than scattering its values


@dataclass(frozen=True)
class Interaction(Term):
    kind = "interaction"
    name: str
    factors: tuple[Term, ...]
    contrasts: tuple[bool, ...]  # for each factor, whether its baseline is left out

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple({name: None for factor in self.factors for name in factor.inputs})

    @cached_property
    def labels(self) -> list[str]:
        return self._product_labels()

    def _product_labels(self) -> list[str]:
        own = [factor.labels[skip:] for factor, skip in zip(self.factors, self.contrasts, strict=True)]
        return [":".join(labels[::-1]) for labels in product(*own[::-1])]

    @cached_property
    def steps(self) -> list[int]:
        """How many columns apart each factor's neighbours lie."""
        return list(accumulate(_widths(self.factors, self.contrasts)[:-1], mul, initial=1))

    def _cells(self, columns: Columns, refuse_unseen: bool = False) -> tuple[Any, Any]:
        """Each row's first column, and whether it has one: a baseline that is left out has none."""
        first: Any = 0
        present: Any = True
        for factor, skip, step in zip(self.factors, self.contrasts, self.steps, strict=True):
            if isinstance(factor, CodedTerm):
                codes, table = factor.codes(columns, refuse_unseen)
                levels = (table - skip).take(codes)
                first, present = first + np.maximum(levels, 0) * step, present & (levels >= 0)
        return first, present

    def _entries(self, columns: Columns, rows: int) -> tuple[Array, Array]:
        first, present = self._cells(columns)
        places, values = np.zeros(1, np.int64), np.ones((1, rows)) * present
        for factor, step in zip(self.factors, self.steps, strict=True):
            if isinstance(factor, NumericTerm):
                own = factor.computed(columns, rows)
                places = (step * np.arange(len(own))[:, None] + places).ravel()
                with np.errstate(all="ignore"):
                    values = (own[:, None] * values).reshape(len(places), rows)
        return places[:, None] + first, values

    def to_json(self) -> dict[str, Any]:
        factors = [factor.to_json() for factor in self.factors]
        return super().to_json() | {"factors": factors, "contrasts": list(self.contrasts)}

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: Schema) -> Term:
        from fastlogit.terms.kinds import term_from_json

        factors, contrasts = [term_from_json(own, schema) for own in entry["factors"]], entry["contrasts"]
        sound = len(factors) > 1 and all(
            type(skip) is bool and skip <= isinstance(factor, CodedTerm) and not isinstance(factor, cls)
            for factor, skip in zip(factors, contrasts, strict=True)
        )
        if not sound:
            raise ValueError("wrong interaction")
        return interaction(entry["name"], factors, contrasts)


class Cells(Interaction, CodedTerm):
    """Of categories alone. Its baseline holds the rows that are in none of the cells."""

    may_replace_intercept = False

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}[(baseline)]", *self._product_labels()]

    def codes(self, columns: Columns, refuse_unseen: bool) -> tuple[Array, Array]:
        own = {name: columns[name] for name in self.inputs}
        codes = np.empty(length_of(own[self.inputs[0]]), code_dtype(self.width))
        for span in threads.spans(len(codes), threads.SPAN_ROWS):
            first, present = self._cells(rows_of(own, span), refuse_unseen)
            codes[span] = (first + 1) * present
        return codes, np.arange(self.width)


class Products(Interaction, NumericTerm):
    """With a number, and few levels if any."""

    def fill(self, columns: Columns, out: Array) -> None:
        places, values = self._entries(columns, out.shape[1])
        if len(values) == len(out):
            out[:] = values
        elif len(out):
            out[:] = 0
            np.put_along_axis(out, places, values, axis=0)


class Slopes(Interaction, ScatteredTerm):
    """Of numbers and many levels: a row has values only in the columns of its own level."""

    @property
    def entries_in_row(self) -> int:
        return math.prod(factor.width for factor in self.factors if isinstance(factor, NumericTerm))

    def entries(self, columns: Columns, rows: int) -> tuple[Array, Array]:
        return self._entries(columns, rows)


def interaction(name: str, factors: Sequence[Term], contrasts: Sequence[bool]) -> Interaction:
    widths = _widths(factors, contrasts)
    if math.prod(widths) > MAX_COLUMNS:
        raise InputError(
            f"{name} would have {math.prod(widths):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Leave it out, or pool rare levels with min_count=."
        )
    levels = [width for factor, width in zip(factors, widths, strict=True) if isinstance(factor, CodedTerm)]
    kind: Any = Slopes if math.prod(levels) > _MOST_DENSE_CELLS else Products
    return (Cells if len(levels) == len(factors) else kind)(name, tuple(factors), tuple(contrasts))


def factors_of(terms: Iterable[Term]) -> list[Term]:
    """The terms, with each interaction replaced by its factors."""
    return [own for term in terms for own in (term.factors if isinstance(term, Interaction) else [term])]


def _widths(factors: Sequence[Term], contrasts: Sequence[bool]) -> list[int]:
    return [factor.width - skip for factor, skip in zip(factors, contrasts, strict=True)]
