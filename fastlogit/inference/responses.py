"""How the design responds to one input: its slopes and its steps, found from the terms' values alone."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.model.record import Record
from fastlogit.terms.category import MISSING
from fastlogit.terms.number import Number
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import CodedTerm, Columns, NumericTerm, ScatteredTerm, Term
from fastlogit.terms.traits import special_values

_NUDGE = 1e-6  # of a value's size; central differences are then right to about ten digits
_SAMPLE = 256  # values, from which a column's usual size is taken
_GRID, _SPLITS = 257, 17  # points over the whole range, and in each interval that holds a step


class Setting(NamedTuple):
    """A value that stands for a level, a step or a special case of an input."""

    label: str
    value: Any
    start: float = np.nan  # of a step
    end: float = np.nan


def terms_by_input(spec: ModelSpec) -> dict[str, list[Term]]:
    """In the order in which the terms first use them."""
    terms = defaultdict(list)
    for term in spec.terms:
        for name in dict.fromkeys(term.inputs):
            terms[name].append(term)
    return dict(terms)


def places_of(spec: ModelSpec, terms: Sequence[Term]) -> Array:
    """These terms' rows in `coefficients()`."""
    return np.array([j for t in terms for j in range(len(spec.fitted))[spec.places_of[t.name]]], np.int64)


class Nudge(NamedTuple):
    """The step of a finite difference is in proportion to the value, held between two sizes."""

    least: float
    most: float

    @classmethod
    def of(cls, values: Array, span: float) -> "Nudge":
        """`span` is the width of the training range."""
        sample = np.asarray(values[:: max(1, len(values) // _SAMPLE)], float)
        sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
        usual = float(np.median(sizes)) if len(sizes) else span or 1.0
        # A column of positive numbers may be under a logarithm, and must not be nudged past zero.
        least = 0.0 if np.fmin.reduce(np.asarray(values)) > 0 else usual / 100
        return cls(min(least, span or np.inf), span or np.inf)

    def step(self, values: Array) -> Array:
        return np.maximum(_NUDGE * np.abs(values).clip(self.least, self.most), 4 * np.abs(np.spacing(values)))


def entries(term: Term, columns: Columns, rows: int) -> tuple[Array | None, Array]:
    """Which of its columns each row has, unless it has them all, and the values: a row for each entry."""
    if isinstance(term, CodedTerm):
        codes, table = term.codes(columns, False)
        return table[codes][None], np.ones((1, rows))
    if isinstance(term, ScatteredTerm):
        return term.entries(columns, rows)
    assert isinstance(term, NumericTerm)
    return None, term.computed(columns, rows)


def slopes(term: Term, columns: Columns, name: str, nudge: Nudge) -> tuple[Array | None, Array]:
    """The term's entries, with each value's derivative by the input.

    It is zero for a missing value, ignores jumps, and is NaN at the edge of a function's domain.
    """
    x = np.asarray(columns[name], float)
    if type(term) is Number:
        return None, np.ones((1, len(x)))
    step = nudge.step(x)
    below, above = x - step, x + step
    (_, low), (places, middle), (_, high) = (
        entries(term, {**columns, name: moved}, len(x)) for moved in (below, x, above)
    )
    with np.errstate(all="ignore"):
        down, up = (middle - low).ravel(), (high - middle).ravel()
        change = down + up
        # Beside a step the smaller difference is the slope. A special value jumps on both sides.
        if len(at := np.flatnonzero(2 * np.abs(up - down) > np.abs(change))):
            down, up = down[at], up[at]
            change[at] = 2 * np.where(np.abs(down) < np.abs(up), down, up) * (down * up > 0)
        return places, change.reshape(middle.shape) / np.where(np.isnan(x), 1, above - below)


def typical_columns(model: Record, extents: Array, rows: int) -> dict[str, Any]:
    """Rows in which every input has its typical value."""
    schema, codes = model.spec.schema, np.zeros(rows, np.uint8)
    return {
        name: Coded(codes, [schema.categories[name].levels[int(typical)]])
        if name in schema.categories
        else np.full(rows, typical)
        for name, typical in zip(schema.features, extents[:, 1].tolist(), strict=True)
    }


class Response:
    """The terms of one number, with the other inputs at their typical values."""

    def __init__(self, model: Record, extents: Array, name: str, terms: Sequence[Term]) -> None:
        self._model, self._extents, self._name, self._terms = model, extents, name, terms
        self._specials = special_values(model.spec, name)
        self.low, _, self.high = extents[model.spec.schema.features.index(name)].tolist()

    def _columns(self, x: Array) -> dict[str, Any]:
        return typical_columns(self._model, self._extents, len(x)) | {self._name: x}

    def _values(self, x: Array) -> Array:
        """A column for each x, which changes whenever the terms do."""
        parts = [part for term in self._terms for part in entries(term, self._columns(x), len(x))]
        return np.vstack([part for part in parts if part is not None])

    def grid(self, points: int) -> Array:
        """Over the training range, off the special values."""
        # A plain model's range is a sample's, which may miss the ones of a rare flag.
        high = self.high + (self.low == self.high and self._model.spec.chosen is None)
        grid = np.linspace(self.low, high, points)
        return grid[~np.isin(grid, list(self._specials))]

    def _is_flat(self, grid: Array) -> bool:
        columns, nudge = self._columns(grid), Nudge.of(grid, self.high - self.low)
        if not np.isfinite(self._values(grid)).all():
            return False
        return not any(slopes(term, columns, self._name, nudge)[1].any() for term in self._terms)

    def steps(self) -> list[Setting]:
        """The stretches of the training range on which the terms are constant; none if they have a slope."""
        points = self.grid(_GRID)[None]
        if not self._is_flat(points[0]):
            return []
        while True:
            values = self._values(points.ravel()).reshape(-1, *points.shape)
            jumps = (values[..., 1:] != values[..., :-1]).any(axis=0)
            left, right = points[:, :-1][jumps], points[:, 1:][jumps]
            if (np.nextafter(left, right) == right).all():
                return self._between(left.tolist(), right.tolist())
            # Floats are split by their order, not by their size, so that a cut at 0 is found as soon.
            first, last = _ordinal(left)[:, None], _ordinal(right)[:, None]
            stride = np.maximum(last // (_SPLITS - 1) - first // (_SPLITS - 1), 1)
            numbers = np.minimum(first + stride * np.arange(_SPLITS), last)
            numbers[:, -1:] = last
            points = _ordinal(numbers.view(float)).view(float)

    def _between(self, left: list[float], right: list[float]) -> list[Setting]:
        """Each jump lies between two adjacent floats, of which the rounder is the cut."""
        cuts = [min(pair, key=lambda x: len(repr(x))) for pair in zip(left, right, strict=True)]
        digits = next(d for d in range(6, 18) if len({f"{cut:.{d}g}" for cut in cuts}) == len(set(cuts)))
        closed = [cut == last for cut, last in zip(cuts, left, strict=True)]
        opens = ["(-inf", *(f"{'[('[c]}{cut + 0:.{digits}g}" for cut, c in zip(cuts, closed, strict=True))]
        closes = [*(f"{cut + 0:.{digits}g}{')]'[c]}" for cut, c in zip(cuts, closed, strict=True)), "inf)"]
        stretches = zip([self.low, *right], [*left, self.high], strict=True)
        edges = pairwise([self.low, *cuts, self.high])
        return [
            Setting(f"{opening}, {closing}", first + (last - first) / 2, *ends)
            for opening, closing, (first, last), ends in zip(opens, closes, stretches, edges, strict=True)
            if first < last or first not in self._specials
        ]

    def special_cases(self) -> list[Setting]:
        """The special values, and the missing one, that have an effect of their own."""
        values = [value for value, seen in self._specials.items() if seen]
        return [Setting(MISSING if np.isnan(value) else f"{value:.15g}", value) for value in values]


def _ordinal(values: Array) -> Array:
    """Whole numbers in the order of the floats, adjacent for adjacent ones. It is its own inverse."""
    bits = np.ascontiguousarray(values).view(np.int64)
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def settings_of(model: Record, name: str, terms: Sequence[Term]) -> list[Setting]:
    """A category's levels, or a step function's steps and special cases. None for any other number."""
    if category := model.spec.schema.categories.get(name):
        return [Setting(str(level), level) for level in category.levels]
    if model.spec.chosen is None or model.extents is None:
        return []
    response = Response(model, model.extents, name, terms)
    settings = steps + response.special_cases() if (steps := response.steps()) else []
    return settings if len(settings) > 1 else []
