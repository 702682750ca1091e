"""A model as whole points for each bin and level."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number
from fastlogit.production.limits import check_log_odds
from fastlogit.table import Table
from fastlogit.terms.bins import Binned, Bins
from fastlogit.terms.category import Category
from fastlogit.terms.interaction import Cells
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import CodedTerm, Term
from fastlogit.terms.weights import by_choice, design_columns

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model

_MOST_POINTS = 2**53  # sums of whole numbers are exact below it


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """`table` has the points of each bin and level. A row's score is their sum; more means less risk."""

    table: Table
    _adder: "Model"  # its "log-odds" are the points, so that rows are read and checked as in any scoring

    def points(self, X: Any, *, unseen: str = "error") -> Any:
        """Each row's score, as whole numbers. X and `unseen` are as for `Model.probability`."""
        return self._adder.log_odds(X, unseen=unseen).astype(np.int64)

    def __repr__(self) -> str:
        return self.table.to_text(len(self.table))

    def _repr_html_(self) -> str:
        return self.table.to_html(len(self.table))


class _Section(NamedTuple):
    """One term's part of the table."""

    column: str
    bins: list[str]
    log_odds: Array
    term: CodedTerm  # with a design column for each of `bins`


def scorecard(model: "Model", points: float, odds: float, pdo: float) -> Scorecard:
    points, odds, pdo = as_number(points, "points"), as_number(odds, "odds"), as_number(pdo, "pdo")
    if not (0 < odds < math.inf and 0 < pdo < math.inf):
        raise InputError(f"odds and pdo must be above 0, such as 50 and 20, not {odds:g} and {pdo:g}.")
    _check_has_tables(model)
    sections = [_section(model, term) for term in model.spec.terms]
    factor = pdo / math.log(2)
    share = (points - factor * (math.log(odds) + model.intercept)) / len(sections)
    whole = np.rint(share - factor * np.concatenate([own.log_odds for own in sections]))
    if not np.abs(whole).sum() < _MOST_POINTS:
        raise InputError("The points are too large to add exactly. Choose smaller points and pdo.")
    columns = [own.column for own in sections]
    names = [own.column if columns.count(own.column) == 1 else own.term.name for own in sections]
    table = {
        "column": np.repeat(names, [len(own.bins) for own in sections]),
        "bin": np.array([label for own in sections for label in own.bins], object),
        "points": whole.astype(np.int64),
    }
    spec = ModelSpec(model.spec.schema, np.zeros(0), chosen=[own.term for own in sections])
    return Scorecard(Table(table), replace(model, spec=spec, centred_coef=np.append(0.0, whole)[None]))


def _check_has_tables(model: "Model") -> None:
    check_log_odds(model, "A scorecard")
    if others := [term.name for term in model.spec.terms if not isinstance(term, Binned | CodedTerm)]:
        raise InputError(
            f"There is no table of points for {listing(others)}: a scorecard needs bins or levels. "
            'Fit with transform="woe" or "bins", or with woe(), bins() or C() around each column.'
        )
    if model.has_offset:
        name = "" if model.offset_column is None else f" {model.offset_column!r}"
        raise InputError(f"There is no table of points for the offset{name}. Fit without it.")
    if not model.spec.terms:
        raise InputError("This model has no columns to give points to. Fit it with some.")


def _section(model: "Model", term: Term) -> _Section:
    coef = model.centred_coef[0, design_columns(model.spec, term)]
    if isinstance(term, Category):
        return _Section(term.name, list(map(str, term.levels)), coef, term)
    if isinstance(term, Cells):
        return _Section(term.name, ["(all others)", *term.labels[1:]], coef, term)
    assert isinstance(term, Binned)
    # Every level is spelled out, and bins without rows are kept: any row can be scored from the table.
    labels = [", ".join(map(str, own)) for own in term.levels] if term.category else term.bin_labels
    bins = tuple(own._replace(step=place) for place, own in enumerate(term.bins))
    apart = Bins(term.name, term.column, bins, term.cuts, term.special, term.category, term.bin_of_level)
    return _Section(term.column, labels, by_choice(term, coef), apart)
