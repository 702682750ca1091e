"""What a formula, `transform`, `missing` and `special` ask for, before any row is read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import comes_from
from fastlogit.inputs.features import as_frame
from fastlogit.terms.calls import Factor, column_factor
from fastlogit.terms.domains import Domains
from fastlogit.terms.formula import Formula, Product
from fastlogit.training.batch import Reading

BINNED = ("bins", "woe")
_ANY_OTHER = "\0"  # stands for the columns behind a formula's dot


@dataclass(frozen=True)
class Gapped:
    """The columns that may have missing values, when not all the names are known yet."""

    named: Mapping[str, bool]
    others: bool

    def __contains__(self, name: object) -> bool:
        return self.named.get(str(name), self.others)

    def __bool__(self) -> bool:
        return self.others or any(self.named.values())


@dataclass(frozen=True)
class Recipe:
    formula: Formula | None
    transform: str | None
    fills_missing: bool
    special: Mapping[str, tuple[Any, ...]]

    def terms(self, columns: Sequence[str]) -> list[Product]:
        if self.formula is None:
            return [(self._transformed(column_factor(name)),) for name in columns]
        return [tuple(map(self._transformed, term)) for term in self.formula.terms(columns)]

    def _transformed(self, factor: Factor) -> Factor:
        if self.transform is None or factor.function != "column":
            return factor
        # No name marks a term that was not asked for by name, and may give way to a plainer one.
        return replace(factor, function=self.transform, name="")

    @cached_property
    def factors(self) -> list[Factor]:
        """Those in use, with one that stands for any column not named."""
        named = [f.name for f in self.formula.factors if f.function == "column"] if self.formula else []
        return list({factor: None for term in self.terms([*named, _ANY_OTHER]) for factor in term})

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that are named and used."""
        names = {name: None for factor in self.factors for name in factor.expression.inputs}
        return [name for name in names if name != _ANY_OTHER]

    @property
    def removed(self) -> list[str]:
        """The columns that a formula names only to take them out."""
        named = (
            {name: None for f in self.formula.factors for name in f.expression.inputs} if self.formula else {}
        )
        return [name for name in named if name not in self.inputs]

    @property
    def categorical(self) -> dict[str, Any]:
        """The columns in C(), each with its baseline or None."""
        declared = [factor for factor in self.factors if factor.function == "C"]
        baselines = {factor.column: dict(factor.options).get("baseline") for factor in declared}
        for factor in declared:
            name = factor.column
            if dict(factor.options).get("baseline") != baselines[name] and self.formula:
                raise self.formula.error(
                    factor.place, f"Column {name!r} is written in two ways. Use the same C() throughout."
                )
        return baselines

    @cached_property
    def gapped(self) -> Gapped:
        """Bins take missing values whatever `missing` says, unless another term needs the same column."""
        takes: dict[str, bool] = {}
        for factor in self.factors:
            for name in factor.expression.inputs:
                takes[name] = takes.get(name, True) and (self.fills_missing or factor.function in BINNED)
        return Gapped(takes, takes.get(_ANY_OTHER, False))

    def special_numbers(self, name: str) -> tuple[float, ...]:
        values = self.special.get(name, ())
        if not all(isinstance(value, Real) and math.isfinite(value) for value in values):
            raise InputError(f"special[{name!r}] must hold finite numbers, not {list(values)!r}.")
        return tuple(sorted({float(value) for value in values}))

    def applied_to(self, reading: Reading) -> Reading:
        reading = reading._replace(gapped=self.gapped, domains=self._domains())
        if (formula := self.formula) is None:
            return reading
        for factor in self.factors:
            for name in {formula.target, *reading.exclude}.intersection(factor.expression.inputs):
                role = "the outcome" if name == formula.target else "in exclude="
                raise formula.error(
                    formula.place_of(name, factor), f"{name!r} is {role}, so it cannot be a term."
                )
        if not formula.has_dot:
            return reading._replace(features=self.inputs, exclude=[])
        removed = [name for name in self.removed if name != formula.target]
        if reading.features is None:
            unread = removed if formula.is_checked else ()
            return reading._replace(exclude=[*reading.exclude, *removed], wanted=self.inputs, unread=unread)
        features = dict.fromkeys([*reading.features, *self.inputs])
        return reading._replace(features=[name for name in features if name not in removed])

    def _domains(self) -> Domains:
        computed = {f.name: f.expression for f in self.factors if f.expression.operation != "column"}
        inputs = {name for expression in computed.values() for name in expression.inputs}
        return Domains(computed, {name: self.special_numbers(name) for name in inputs})


def formula_in(y: Any, X: Any) -> Formula | None:
    """A y that holds ~ and names no column is a formula."""
    if isinstance(y, Formula):
        return y
    if not isinstance(y, str) or "~" not in y:
        return None
    from fastlogit.rows.streams import as_files, is_files

    if not is_files(X):
        if y in ((names := _column_names(X)) or ()):
            return None
        formula = Formula(y)
        if names is not None:
            formula.check_columns(names)
        return formula
    from fastlogit.rows.files.cells import folded
    from fastlogit.rows.files.reader import Reader

    # A file's header is found by the names that it should hold, and they match in either case.
    names = Reader(as_files(X), {}, verbatim=[y.partition("~")[0].strip(" `")]).column_names()
    if y in names:
        return None
    formula = Formula(y)
    formula.check_columns(names, folded)
    return formula


def _column_names(X: Any) -> list[str] | None:
    """Without running a query. None if only the rows will tell."""
    if hasattr(type(X), "collect_schema"):
        return list(X.collect_schema().names())
    if comes_from(X, "dask", "duckdb", "_duckdb") and hasattr(X, "columns"):
        return list(map(str, X.columns))
    if (frame := as_frame(X)) is None and not callable(X):
        raise InputError(
            "A formula names columns, so X must be a frame or a file. For an array, use transform=."
        )
    return None if frame is None else frame.names


def as_special(special: Any) -> dict[Any, tuple[Any, ...]]:
    if special is None:
        return {}
    if not isinstance(special, Mapping):
        raise InputError(f'special must be a dict by column, such as {{"util": [-999]}}, not {special!r}.')
    return {
        name: tuple(values) if isinstance(values, set) else tuple(np.asarray(values, object).ravel())
        for name, values in special.items()
    }
