"""A model's document: its data, coefficients, effects, bins and points, performance and stability."""

import math
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inference.summary import summary_parts
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import collected
from fastlogit.inputs.located import located
from fastlogit.production.document_effects import effect_chart
from fastlogit.production.document_samples import left_out, performance, stability_contents
from fastlogit.production.stability import LIMIT, Shift
from fastlogit.production.stability_bins import Census, choose_bins, take_census
from fastlogit.production.stability_samples import (
    Roles,
    check_measurable,
    column_names,
    is_pair,
    read_scored,
    score_names,
)
from fastlogit.report import charts
from fastlogit.report.page import Contents, fragment, write_page
from fastlogit.report.reports import BinaryReport, Report
from fastlogit.report.segments import measure_formats
from fastlogit.table import Table
from fastlogit.terms.bins_tables import binned_terms

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model
    from fastlogit.production.scorecard import Scorecard

_TITLE = "Model document"
_SHOWN_EFFECTS = 60
_ROWS_OF_TERM = 60
_SCALE = {"points": 600, "odds": 50, "pdo": 20}


@dataclass(frozen=True, repr=False, eq=False)
class Document:
    """`evaluations` has the report of each sample with labels. It holds no rows."""

    model: "Model"
    evaluations: dict[str, Report]
    _censuses: dict[str, Census]
    _scorecard: "Scorecard | None"

    @property
    def performance(self) -> Table:
        """A row for each sample with labels."""
        rows = list(map(_measures, self.evaluations.values()))
        columns = {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
        formats = measure_formats(columns) | {"rows": ","}
        return Table({"sample": list(self.evaluations), **columns}, formats).without_empty()

    @property
    def stability(self) -> dict[str, Table]:
        """Of each later sample against the first."""
        return {name: shift.table() for name, shift in self._shifts().items()}

    def to_html(self, path: str | os.PathLike[str], *, title: str = _TITLE) -> None:
        """Write one self-contained page."""
        write_page(path, str(title), *self._layout())

    def __repr__(self) -> str:
        moves = [f"Stability of {name}\n{table}" for name, table in self.stability.items()]
        return "\n\n".join([f"Performance\n{self.performance}"] * bool(self.evaluations) + moves)

    def _repr_html_(self) -> str:
        return fragment(_TITLE, *self._layout())

    def _shifts(self) -> dict[str, Shift]:
        (_, first), *later = self._censuses.items()
        return {name: Shift(first, census) for name, census in later}

    def _layout(self) -> tuple[Contents, dict[str, Contents]]:
        model, first = self.model, next(iter(self._censuses))
        method, facts, (coefficients, *whole_terms) = summary_parts(model)
        outcome = "" if model.target is None else f" The outcome is {model.target!r}."
        chapters = {
            "Data": self._data(facts),
            "Coefficients": _coefficients(model, coefficients, whole_terms),
            "Effects": _effects(model),
            "Bins": _bins(model),
            "Points": _points(model, self._scorecard),
            "Performance": self._comparison(),
        }
        for name, report in self.evaluations.items():
            lead, remarks, tables, _ = report.contents()
            remarks = left_out(self._censuses[name].rows, report) + remarks
            chapters[f"Performance: {name}"] = Contents(lead, remarks, tables, [])
        for name, shift in self._shifts().items():
            chapters[f"Stability: {name}"] = stability_contents(shift, LIMIT, first, name, score_names(model))
        return Contents([f"{method}.{outcome}"], [], {}, []), {k: own for k, own in chapters.items() if own}

    def _data(self, facts: dict[str, str]) -> Contents:
        model, censuses = self.model, self._censuses
        samples: dict[str, Any] = {
            "sample": list(censuses),
            "rows": [census.rows for census in censuses.values()],
            "with a score": [1 - _missing(census, score_names(model)[0]) for census in censuses.values()],
            "evaluated": [getattr(self.evaluations.get(name), "rows", 0) for name in censuses],
        }
        sizes, names = {name: len(levels) for name, levels in model.levels.items()}, model.features
        kinds = [f"{sizes[name]:,} levels" if name in sizes else "number" for name in names]
        gaps = {f"missing in {k}": [_missing(own, name) for name in names] for k, own in censuses.items()}
        tables = {
            "The fit": Table({"fact": list(facts), "value": list(facts.values())}),
            "Samples": Table(samples, {"rows": ",", "with a score": ".2%", "evaluated": ","}),
            "Columns": Table({"column": names, "kind": kinds, **gaps}, dict.fromkeys(gaps, ".2%")),
        }
        return Contents([], [], tables, [])

    def _comparison(self) -> Contents | None:
        if not self.evaluations:
            return None
        binary = {name: own for name, own in self.evaluations.items() if isinstance(own, BinaryReport)}
        pictures: list[Any] = []
        if curves := [(name, own.outline) for name, own in binary.items() if own.outline is not None]:
            pictures.append(charts.roc_chart(curves))
        for name, report in self.evaluations.items():
            pictures += [own._replace(title=f"{own.title}: {name}") for own in report.contents().charts[:1]]
        table = self.performance.renamed({"observed_over_expected": "observed / expected"})
        return Contents([], [], {"Each sample": table}, pictures)


def document(
    model: "Model",
    samples: Mapping[Any, Any],
    roles: Roles,
    scorecard: "Scorecard | None" = None,
    new_as_baseline: bool = False,
    **options: Any,
) -> Document:
    """`options` are `evaluate`'s."""
    if not isinstance(samples, Mapping) or not samples or len(set(map(str, samples))) < len(samples):
        raise InputError('samples must give each sample its own name, as in {"development": a, "later": b}.')
    check_measurable(model, roles)
    evaluations, censuses, binning, labelled = {}, {}, None, False
    for name, X in zip(map(str, samples), map(collected, samples.values()), strict=True):
        with ExitStack() as cleanup, located(f"Sample {name!r}"):
            has_target = callable(X) or (not is_pair(X) and roles.target in (column_names(X) or ()))
            labelled |= has_target or is_pair(X)
            own = roles if has_target else roles._replace(target=None)
            rows = read_scored(X, model, own, cleanup, new_as_baseline)
            names = [*score_names(model), *model.features]
            binning = binning or choose_bins(rows, names, model.spec.schema, model.spec)
            censuses[name] = take_census(rows, binning)
            if report := performance(model, rows, **options):
                evaluations[name] = report
    if not labelled:
        raise InputError(
            f"No sample has {'labels' if roles.target is None else f'a column {roles.target!r}'}. "
            "Name the column of outcomes as the target, or give each sample as (X, y)."
        )
    return Document(model, evaluations, censuses, scorecard)


def _missing(census: Census, name: str) -> float:
    amounts = census.columns[name].amounts
    return float(amounts[-1] / amounts.sum())


def _measures(report: Report) -> dict[str, Any]:
    measures = {"rows": report.rows, "auroc": report.auroc, "gini": report.gini}
    if isinstance(report, BinaryReport):
        measures |= {"ks": report.ks, "observed": report.positives / (report.positives + report.negatives)}
        measures["observed_over_expected"] = getattr(report.calibration, "observed_over_expected", math.nan)
    return measures | {"log_loss": report.log_loss, "brier": report.brier}


def _first_rows(table: Table, groups: Array, whole: str) -> tuple[Table, list[str]]:
    """Only the first rows of each run of equal `groups`, so that many levels do not bury the other terms."""
    places = np.arange(len(table))
    starts = np.maximum.accumulate(np.where(np.append(True, groups[1:] != groups[:-1]), places, 0))
    shown = table.take(places - starts < _ROWS_OF_TERM)
    note = f"Each term shows its first {_ROWS_OF_TERM} rows. All {len(table):,} are in {whole}."
    return shown, [note] * (len(shown) < len(table))


def _coefficients(model: "Model", table: Table, whole_terms: list[Table]) -> Contents:
    labels = model.terms
    term_of = {label: name for name, places in model.spec.places_of.items() for label in labels[places]}
    shown, notes = _first_rows(table, np.array([term_of.get(t, t) for t in table["term"]]), "coefficients()")
    tables = (
        {f"Class {k}": own for k, own in _split(shown, "class").items()} if "class" in shown else {"": shown}
    )
    return Contents(notes, [], tables | dict(zip(["Whole terms"], whole_terms, strict=False)), [])


def _split(table: Table, column: str) -> dict[Any, Table]:
    keys, rest = table[column], table.without(column)
    return {key: rest.take(keys == key) for key in dict.fromkeys(keys.tolist())}


def _effects(model: "Model") -> Contents:
    if model.extents is None:
        return Contents(
            ["This model does not hold its columns' ranges. Fit it again to draw them."], [], {}, []
        )
    names = model.features
    lead = ["The probability along each input, with the others at typical values."]
    lead += ["Bands and bars are 95% intervals."] * (model.errors is not None)
    lead += [f"These are the first {_SHOWN_EFFECTS} of {len(names):,}."] * (len(names) > _SHOWN_EFFECTS)
    if len(model.labels) > len(charts.COLOURS):
        lead.append(f"Only the classes {listing(model.labels[: len(charts.COLOURS)])} are drawn.")
    return Contents([" ".join(lead)], [], {}, [effect_chart(model, name) for name in names[:_SHOWN_EFFECTS]])


def _by_column(table: Table, lead: list[str], whole: str) -> Contents:
    table, notes = _first_rows(table, table["column"], whole)
    return Contents(lead + notes, [], _split(table, "column"), [])


def _bins(model: "Model") -> Contents | None:
    if not binned_terms(model.spec.chosen or ()):
        return None
    bins = model.bins()
    table = Table({name: bins[name] for name in bins.columns}, measure_formats(bins.columns[2:]))
    return _by_column(table, [], "bins()")


def _points(model: "Model", card: "Scorecard | None") -> Contents | None:
    lead = "A row's score is the sum of its points. More points mean less risk."
    if card is None and binned_terms(model.spec.chosen or ()):
        with suppress(InputError):  # some term has no table of points
            card = model.scorecard(**_SCALE)
            lead += " {points} points are odds of {odds} to 1, and {pdo} more double them.".format(**_SCALE)
    return None if card is None else _by_column(card.table, [lead], "the scorecard's table")
