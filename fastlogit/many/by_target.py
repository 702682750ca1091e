"""One fit for each of several outcomes, on the same X."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.fitting.fitter import Fitter
from fastlogit.inference.covariance import choose_errors
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import as_frame, collected
from fastlogit.inputs.labels import positive_class
from fastlogit.inputs.levels import Coded, sort_levels
from fastlogit.inputs.located import located
from fastlogit.inputs.options import names_in
from fastlogit.many.fits import Fits
from fastlogit.many.general import Attempt, General, classes_in, weight_option
from fastlogit.many.options import open_whole, split
from fastlogit.many.plan import Plan
from fastlogit.many.results import Results
from fastlogit.many.rows import Rows, kept_rows
from fastlogit.many.shared_rows import Outcome
from fastlogit.many.targets import Target, Targets, open_targets, read_targets
from fastlogit.many.together import Start, Together
from fastlogit.progress import progress_bar
from fastlogit.training.survey import share_labels

_OF_THE_OUTCOME = ("pos_label", "baseline", "class_weight")


def fit_each(X: Any, Y: Any, *, progress: bool = False, **options: Any) -> Fits:
    """One model for each target, as `fit` would give. `options` are its own.

    `Y` is a matrix or a frame with a column for each target, or a list of names of X's columns, or of
    formulas. A missing value in a target drops that row for that fit alone.
    """
    data, settings, alpha = split(options)
    X, data, targets = open_targets(X, Y, data, progress)
    sides: dict[str | None, list[int]] = {}  # the fits with each right-hand side
    for place, formula in enumerate(targets.formulas or [None] * len(targets.labels)):
        sides.setdefault(formula.text.partition("~")[2].strip() if formula else None, []).append(place)
    terms: list[str] = []
    with progress_bar(progress, "Fitting", "fits", len(targets.labels)) as advance:
        results, dropped = Results(len(targets.labels), advance), 0
        for side, places in sides.items():
            own = data | {"exclude": [*names_in(data.get("exclude")), *_not_features(targets, places[0])]}
            of_rows = {name: value for name, value in own.items() if name not in _OF_THE_OUTCOME}
            columns, y = _with_any_outcome(X, side)
            with open_whole(columns, y, of_rows, settings, alpha) as fitter:
                training = fitter.training
                kept, general = (
                    kept_rows(columns, y, of_rows, training),
                    General(training, own, settings, alpha),
                )
                _Fitting(fitter, general, targets, kept, results).run(np.array(places))
            terms += training.spec.fitted_labels
            dropped = max(dropped, training.survey.dropped)
    return results.fits("target", targets.labels, terms, dropped)


def _not_features(targets: Targets, place: int) -> list[str]:
    """The targets among X's columns, unless this fit's formula names them."""
    if not targets.formulas:
        return []
    formula = targets.formulas[place]
    named = {name for factor in formula.factors for name in factor.expression.inputs} if formula else set()
    return [name for name in targets.labels if name not in named or name == targets.labels[place]]


def _with_any_outcome(X: Any, side: str | None) -> tuple[Any, Any]:
    """X is read once, beside a share of one half: with that, every row has both classes."""
    frame = as_frame(X := collected(X))
    halves = np.broadcast_to(0.5, frame.rows if frame else np.shape(X)[0] if np.ndim(X) else 0)
    if side is None or frame is None:
        return X, halves
    name = "y" * (1 + max(map(len, frame.names)))
    return {column: frame[column] for column in frame.names} | {name: halves}, f"{name} ~ {side}"


@dataclass
class _Fitting:
    """The fits that have the same terms."""

    fitter: Fitter
    general: General
    targets: Targets
    kept: Array | None
    results: Results
    plans: dict[Any, Plan] = field(default_factory=dict)  # for each kind of outcome

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.fitter.training)

    def run(self, places: Array) -> None:
        _, data, settings, alpha = self.general
        if plan := Plan.of(self.fitter, alpha, {**data, **settings}, len(places)):
            together = Together(plan, self.rows)
            start = together.null_start(self.fitter, alpha)
            together.over_batches(partial(self._fit_batch, plan, together, start), places)
        self.results.attempt_the_rest(places, self._attempt)

    def _read(self, places: Array) -> list[Target]:
        training = self.fitter.training
        targets = read_targets(self.targets, places, training, self.general.data, self.kept)
        missing = [0 if target.present is None else np.count_nonzero(~target.present) for target in targets]
        self.results.dropped[places] = np.array(missing) + training.survey.dropped
        return targets

    def _own_rows(self, target: Target) -> Rows:
        rows = self.rows._replace(y=target.y)
        return rows if target.present is None else rows.take(np.flatnonzero(target.present))

    def _fit_batch(self, shared: Plan, together: Together, start: Start, places: Array) -> None:
        targets = self._read(places)
        plans = [self._plan_for(shared, target) for target in targets]
        for plan in {id(plan): plan for plan in plans if plan is not None}.values():
            chosen = [k for k, own in enumerate(plans) if own is plan]
            outcomes = [self._outcome(plan, targets[k]) for k in chosen]
            own_rows = [partial(self._own_rows, targets[k]) for k in chosen]
            together.settle(plan, outcomes, own_rows, start, places[chosen], self.results)

    def _plan_for(self, shared: Plan, target: Target) -> Plan | None:
        """None unless the target has two classes, with a known positive one."""
        data, (y, _, kind) = self.general.data, target
        labels = share_labels(y) if not isinstance(y, Coded) else _labels(y)
        if len(labels) != 2 or data.get("baseline") is not None:
            return None
        if (key := (repr(labels), kind)) not in self.plans:
            with suppress(InputError):  # the general route says why
                training, penalised = (
                    replace(self.fitter.training, weight_kind=kind),
                    bool(shared.template.alpha),
                )
                errors = choose_errors(training, self.fitter.covariance, penalised, False, None)
                positive = positive_class(labels, data.get("pos_label"))
                self.plans.setdefault(key, shared.for_outcome(labels, positive, kind, errors))
        return self.plans.get(key)

    def _outcome(self, plan: Plan, target: Target) -> Outcome:
        events, weight = plan.events(target.y), self.rows.weight
        if target.present is not None:
            events = np.where(target.present, events, False)
            weight = target.present if weight is None else weight * target.present
        return Outcome.of(events, weight)

    def _attempt(self, place: int) -> Attempt:
        (target,) = self._read(np.array([place]))
        rows, options = (
            self._own_rows(target),
            {name: self.general.data.get(name) for name in _OF_THE_OUTCOME},
        )
        options["weight_kind"] = weight_option(target.weight_kind)
        if len(labels := classes_in(rows)) == 2 and options["baseline"] is None:
            with located(f"Target {self.targets.labels[place]!r}"):
                positive_class(sort_levels(labels), options["pos_label"])
        return self.general.fit(rows, int(self.results.dropped[place]), options)


def _labels(y: Coded) -> list[Any]:
    return sort_levels(level for level in y.without_unused().levels if level is not None)
