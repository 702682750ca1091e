"""How a sample's rows fall in the bins of each column."""

import math
from collections import Counter
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import Shape
from fastlogit.design.design import intercept_design, part_of
from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.inputs.levels import Coded
from fastlogit.kernels.runtime import threads
from fastlogit.production.stability_samples import Piece
from fastlogit.rows.parts import Parts
from fastlogit.terms.bins import Binned, Bins
from fastlogit.terms.bins_tables import binned_terms
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.learning import learn_terms
from fastlogit.terms.quantiles import quantiles
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import Question
from fastlogit.terms.traits import special_values

NEW = "(new)"
_DECILES = np.arange(1, 10) / 10
_SPAN_ROWS = 1 << 18


class Counted(NamedTuple):
    """One column of one sample."""

    labels: list[str]
    amounts: Array  # the rows, or their weight, in each bin; the last is for the missing values
    new_levels: Mapping[Any, float]  # with the amount of each


class Census(NamedTuple):
    rows: int
    columns: dict[str, Counted]


@dataclass(frozen=True)
class Intervals:
    term: Binned
    labels: list[str]

    def tally(self, column: Any, weight: Array | None) -> Any:
        def of_span(span: slice) -> Array:
            codes, bins = self.term.bins_of({self.term.column: column[span]})
            return Coded(codes, bins.tolist()).totals(part_of(weight, span))

        return threads.fold(of_span, threads.spans(len(column), _SPAN_ROWS))

    def counted(self, tally: Array) -> Counted:
        return Counted(self.labels, tally, {})


@dataclass(frozen=True)
class Levels:
    """A bin for each level or group of them; then one for all the new levels, and one for the gaps."""

    category: Category
    term: Binned | None

    def tally(self, column: Coded, weight: Array | None) -> Any:
        return Counter(dict(zip(column.levels, column.totals(weight).tolist(), strict=True)))

    def counted(self, tally: Counter[Any]) -> Counted:
        labels = self.term.bin_labels if self.term else list(map(str, self.category.levels))
        amounts, new = np.zeros(len(labels) + 2), {}
        for level, amount in (+tally).items():
            if level is None or level == MISSING:
                amounts[-1] += amount
            elif (place := self.category.place_of(level)) is None:
                amounts[-2] += amount
                new[level] = amount
            else:
                amounts[self.term.bin_of_level[place] if self.term else place] += amount
        return Counted([*labels, NEW, MISSING], amounts, new)


Binning = dict[str, Intervals | Levels]


class _Deciles(NamedTuple):
    name: str
    special: list[float]
    uses_outcome: bool = False

    def learn(self) -> Generator[Question, Any, Intervals]:
        found = yield from quantiles(methodcaller("column", self.name), _DECILES)
        values, repeats = np.unique(found[~np.isnan(found)], return_counts=True)
        # A value that fills a decile has its own bin. Else a column that is mostly 0 would have just one.
        special = sorted({*values[repeats > 1].tolist(), *self.special})
        term = Bins(self.name, self.name, (), tuple(values[np.isfinite(values)].tolist()), tuple(special))
        intervals = [f"{_shown(low)} to {_shown(high)}" for low, high in term.edges]
        return Intervals(term, [*intervals, *(f"exactly {_shown(value)}" for value in special), MISSING])


def _shown(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def choose_bins(reference: Parts, names: list[str], schema: Schema, spec: ModelSpec | None) -> Binning:
    """The model's own where it has them; else the levels, or the reference's deciles."""
    binned = {term.column: term for term in binned_terms(spec.chosen or ())} if spec else {}
    binning: Binning = {name: Levels(own, binned.get(name)) for name, own in schema.categories.items()}
    binning |= {name: Intervals(term, term.bin_labels) for name, term in binned.items() if not term.category}
    requests = {
        name: _Deciles(name, [v for v in (special_values(spec, name) if spec else ()) if not math.isnan(v)])
        for name in names
        if name not in binning
    }
    rows = sum(reference.gather(lambda piece: piece.rows))
    binning |= learn_terms(requests, Source(reference.map(_block), Shape(rows, 1, 0, 0)))
    return {name: binning[name] for name in names}


def _block(piece: Piece) -> Block:
    features = Features(piece.rows, columns=piece.columns)
    return Block(
        intercept_design(piece.rows), np.broadcast_to(0.0, piece.rows), piece.weight, columns=features
    )


def take_census(sample: Parts, binning: Binning) -> Census:
    rows, *tallies = sample.total(partial(_tallies, binning), _added)
    columns = {name: bins.counted(own) for (name, bins), own in zip(binning.items(), tallies, strict=True)}
    if not all(own.amounts.any() for own in columns.values()):
        raise InputError("Every weight of a sample is 0. Each needs a row with a positive weight.")
    return Census(rows, columns)


def _tallies(binning: Binning, piece: Piece) -> list[Any]:
    return [piece.rows, *(bins.tally(piece.columns[name], piece.weight) for name, bins in binning.items())]


def _added(first: list[Any], second: list[Any]) -> list[Any]:
    return [mine + theirs for mine, theirs in zip(first, second, strict=True)]
