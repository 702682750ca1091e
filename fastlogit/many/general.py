"""One fit among many by the general solver, with a status in place of an error."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import ConvergenceError, FastlogitWarning, InputError, listing
from fastlogit.fitting.fitter import open_fitter
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.many.rows import Rows, as_input
from fastlogit.model.fitted import Model
from fastlogit.solver.problem import Status
from fastlogit.terms.category import MISSING
from fastlogit.training.training import Training

OK, SEPARATED, ONE_CLASS, COLLINEAR, NOT_CONVERGED, UNUSABLE = range(6)
STATUSES = ("ok", "separated", "one class", "collinear", "not converged", "unusable")
UNDECIDED = -1

_OF_SOLUTION = {
    Status.SEPARATED: SEPARATED,
    Status.DIVERGING: SEPARATED,
    Status.COLLINEAR: COLLINEAR,
    Status.TOO_WIDE: COLLINEAR,
}


class Attempt(NamedTuple):
    status: int
    model: Model | None = None
    reason: str = ""  # why the rows are unusable


def attempt_fit(X: Any, y: Any, data: Any, settings: dict[str, Any], alpha: float = 0.0) -> Attempt:
    """`fit`, with a status for each error, and no warnings."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=FastlogitWarning),
            open_fitter(X, y, data, penalised=alpha > 0, **settings) as fitter,
        ):
            solution = fitter.attempt(alpha)
            if solution.status is not Status.OK:
                return Attempt(_OF_SOLUTION.get(solution.status, NOT_CONVERGED))
            return Attempt(OK, fitter.model(alpha, solution))
    except ConvergenceError:
        return Attempt(NOT_CONVERGED)
    except InputError as error:
        return Attempt(UNUSABLE, reason=str(error))


def weight_option(kind: str | None) -> str:
    """The `weight_kind=` that gives another fit this kind."""
    return kind if kind in ("counts", "sampling") else "auto"


def failures(status: Array, labels: Sequence[Any]) -> str:
    """A sentence on the fits that failed, or nothing."""
    failed = {name: np.flatnonzero(status == code) for code, name in enumerate(STATUSES) if code != OK}
    kinds = [
        f"{len(places):,} {name} ({listing([labels[place] for place in places.tolist()], 3)})"
        for name, places in failed.items()
        if len(places)
    ]
    count = sum(map(len, failed.values()))
    return f"{count:,} of {len(status):,} fits failed, and have NaN: {', '.join(kinds)}." if kinds else ""


class General(NamedTuple):
    """What the whole data settled, so that each fit reads its columns alike."""

    training: Training
    data: Mapping[str, Any]  # as the user gave them
    settings: Mapping[str, Any]
    alpha: float

    def fit(self, rows: Rows, dropped: int = 0, outcome: Mapping[str, Any] | None = None) -> Attempt:
        """`outcome` has the options about y, if it is not the whole data's."""
        if len(classes := classes_in(rows)) < 2:
            return Attempt(ONE_CLASS)
        y: Any
        X, y, data = as_input(rows.features), rows.y, self._data(rows)
        if isinstance(y, Coded):
            # The whole data's classes have been checked, and a few rows could make a class look stray.
            y = y.without_unused_missing()._replace(declared=y.declared or outcome is None)
        data |= self._of_outcome(classes, data) if outcome is None else outcome
        if (recipe := self.training.learner and self.training.learner.recipe) and recipe.formula:
            unused = dict.fromkeys(recipe.removed, np.broadcast_to(0.0, rows.features.rows))
            named = {recipe.formula.target: y}
            X, y = (X if isinstance(X, dict) else {"": X}) | unused | named, recipe.formula.text
        found = attempt_fit(X, y, data, self._settings(rows), self.alpha)
        if (model := found.model) is None:
            return found
        schema = replace(model.spec.schema, array_width=self.training.spec.schema.array_width)
        facts: Any = {
            "n_dropped": dropped,
            "offset_column": self.training.offset_column,
            "target": self.training.target,
        }
        return Attempt(OK, replace(model, spec=replace(model.spec, schema=schema), **facts))

    def _data(self, rows: Rows) -> Any:
        training, schema = self.training, self.training.spec.schema
        # The whole data's order, since a few rows would not show a declared one.
        orders = {name: self._order(name) for name in training.survey.levels}
        recipe = training.learner and training.learner.recipe
        return dict(self.data) | {
            "features": schema.names,
            "exclude": None,
            "categorical": orders or None,
            "sample_weight": rows.weight,
            "offset": rows.offset,
            "cluster": rows.cluster,
            "weight_kind": weight_option(training.weight_kind),
            "na": list(schema.na),
            "special": recipe and recipe.special,
            "pos_label": None if training.positive is None else training.classes[training.positive],
            "baseline": None if training.baseline is None else training.classes[training.baseline],
        }

    def _order(self, name: str) -> list[Any] | None:
        given, tally = self.data.get("categorical"), self.training.survey.levels[name]
        for key, order in given.items() if isinstance(given, Mapping) else ():
            if order is not None and name in (str(key), f"x{key}"):
                return list(order)
        return [level for level in tally.weights if level not in (None, MISSING)] if tally.declared else None

    def _of_outcome(self, classes: list[Any], data: dict[str, Any]) -> dict[str, Any]:
        """The options that name classes, for rows that may lack some of the whole data's."""
        if self.training.positive is not None:
            return {}
        order = [data["baseline"], *self.training.survey.classes.present()]
        options = {"baseline": next(label for label in order if label in classes)}
        if isinstance(weights := data.get("class_weight"), Mapping):
            options["class_weight"] = {label: weights[label] for label in classes if label in weights}
        return options

    def _settings(self, rows: Rows) -> dict[str, Any]:
        """A bound or a penalty factor may name a level that these rows lack, or have as their baseline."""
        spec, settings = self.training.spec, dict(self.settings)
        by_name = [key for key in ("bounds", "penalty_factor") if isinstance(settings.get(key), Mapping)]
        for name, category in spec.schema.categories.items() if by_name else ():
            column = rows.features.by_name()[name]
            places = map(category.place_of, _levels_with_weight(column, rows))
            fitted = sorted({place or 0 for place in places})[name in spec.baselines :]
            lacking = set(category.labels) - {category.labels[place] for place in fitted}
            for key in by_name:
                settings[key] = {term: v for term, v in settings[key].items() if term not in lacking}
        return settings


def _levels_with_weight(column: Coded, rows: Rows) -> list[Any]:
    totals = column.totals(rows.weight).tolist() if len(column.codes) else []
    return [level for level, total in zip(column.levels, totals, strict=False) if total > 0]


def classes_in(rows: Rows) -> list[Any]:
    if isinstance(rows.y, Coded):
        return _levels_with_weight(rows.y, rows)
    shares = rows.y if rows.weight is None else rows.y[rows.weight > 0]
    return [label for label in (0, 1) if np.any(shares != 1 - label)]
