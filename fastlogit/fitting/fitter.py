"""Training data with its options: it poses problems to the solver and turns the solutions into models."""

import inspect
import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.options import as_count, as_number, choice
from fastlogit.data.source import Block
from fastlogit.data.training import DataOptions, Training, prepare
from fastlogit.errors import FastlogitWarning, InputError, SeparationError, listing
from fastlogit.fitting.penalties import Penalties
from fastlogit.fitting.standard_errors import ErrorKind, choose_errors, covariance_of
from fastlogit.model import Model
from fastlogit.progress import progress_bar
from fastlogit.solver.firth import solve_firth
from fastlogit.solver.newton import Goal
from fastlogit.solver.objective import NotFinite, Objective, Passes
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution, default_tolerance
from fastlogit.solver.separation import Separated
from fastlogit.solver.solve import solve


@contextmanager
def open_fitter(
    X: Any, y: Any, data: DataOptions, progress: bool = False, **options: Any
) -> Iterator["Fitter"]:
    """Read the data, and while the block runs turn the solver's complaints into the user's terms."""
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        training = prepare(X, y, data, cleanup, progress)
        counter = (
            Passes(cleanup.enter_context(progress_bar(True, "Fitting", "passes"))) if progress else Passes()
        )
        try:
            yield Fitter(training, counter, **options)
        except NotFinite:
            raise training.not_finite_error() from None
        except Separated as separated:
            raise _separation_error(training, separated.columns) from None


def split_options(options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The arguments of `fit` that a series of fits takes, as those about the data and the rest."""
    if "alpha" in options:
        raise InputError("There is a fit for each of alphas=. Pass a list there, or use fit for one alpha.")
    data = {name: value for name, value in options.items() if name in DataOptions.__optional_keys__}
    return data, {name: value for name, value in options.items() if name not in data}


class Fitter:
    def __init__(
        self,
        training: Training,
        counter: Passes,
        *,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        firth: bool = False,
        covariance: str | None = "auto",
        tol: float | None = None,
        max_iter: int = 1000,
    ) -> None:
        self.training, self.counter, self.firth = training, counter, bool(firth)
        self.objective = Objective(training.source, counter)
        self.penalties = Penalties(training.encoding, l1_ratio, penalty_factor, bounds)
        self.covariance = choice(covariance, "covariance", ("auto", "classical", "robust", None))
        self._tol = None if tol is None else as_number(tol, "tol", 0, 1)
        self._max_iter = as_count(max_iter, "max_iter")
        self._passes_reported = 0
        self._last_problem: tuple[float, Problem] | None = None
        if training.positive is None and training.survey.has_offset:
            raise InputError(
                f"An offset needs two classes, but y has {listing(training.classes)}. Leave it out."
            )
        if firth and (
            training.positive is None or bounds is not None or training.encoding.size > MAX_HESSIAN_SIZE
        ):
            raise InputError(
                f"firth=True needs two classes, no bounds and at most {MAX_HESSIAN_SIZE:,} terms. "
                "Use alpha instead."
            )

    def errors(self, alpha: float) -> ErrorKind:
        penalised = self.penalties.penalises(alpha)
        has_limits = self.penalties.bounds is not None or (penalised and self.penalties.l1_ratio > 0)
        return choose_errors(self.training, self.covariance, penalised, has_limits)

    def problem(self, alpha: float) -> Problem:
        alpha = as_number(alpha, "alpha", 0, 1e300)
        if self._last_problem is not None and self._last_problem[0] == alpha:
            return self._last_problem[1]
        if alpha and self.firth:
            raise InputError("firth=True is a penalty of its own. Leave out either it or alpha.")
        training, shape, survey = self.training, self.objective.shape, self.training.survey
        penalised, exact = self.penalties.penalises(alpha), self.errors(alpha).name is not None
        tolerance = default_tolerance(shape, exact)
        if self._tol is not None:
            tolerance = self._tol if tolerance > 1e-9 else min(self._tol, tolerance)
        totals = training.class_totals.tolist()
        penalty, baseline = self.penalties.at(alpha * penalised), None if penalised else training.baseline
        precision = np.zeros(shape.size)
        precision[shape.size - survey.width + len(survey.levels) :] = survey.precision
        problem = Problem(
            self.objective,
            penalty,
            Goal(
                max(tolerance, 1e-13),
                min(1.0, sum(totals) / survey.used_rows),
                self._max_iter,
                exact,
                sum(totals),
            ),
            self._start(penalty, baseline),
            baseline,
            max(min(totals) / sum(totals), 1e-30),
            training.encoding.full_centre,
            precision,
            list(training.encoding.categories.values()),
            survey.one_signed,
        )
        self._last_problem = alpha, problem
        return problem

    def _start(self, penalty: Penalty, baseline: int | None) -> Array:
        """The classes' log-odds as intercepts, and slopes as near zero as their bounds allow."""
        training, shape = self.training, self.objective.shape
        start = np.zeros((shape.outputs, shape.size))
        if training.encoding.intercept:
            log_odds = np.log(training.class_totals / training.class_totals[baseline or 0])
            start[:, 0] = log_odds[-shape.outputs :] - training.survey.offset_total / shape.rows
        start = penalty.within_bounds(start)
        if baseline is not None:
            start[baseline] = 0
        return start

    def solve(self, alpha: float, previous: Solution | None = None) -> Solution:
        problem = self.problem(alpha)
        return solve_firth(problem) if self.firth else solve(problem, previous)

    def model(self, alpha: float, solution: Solution, **facts: Any) -> Model:
        training, survey, problem = self.training, self.training.survey, self.problem(alpha)
        coef, errors = solution.coef, self.errors(alpha)
        if len(coef) > 1 and problem.baseline is None:
            coef = _symmetric(coef, problem)
        labels = training.encoding.labels if solution.basis.aliased else []
        aliased = tuple(labels[place] for place in sorted(solution.basis.aliased))
        if aliased:
            _warn(
                f"Left out, because the columns before explain them exactly (collinear): {listing(aliased)}."
            )
        facts = {
            "method": "Firth" if self.firth else "maximum likelihood",
            "covariance": errors.name and covariance_of(training, problem, solution, errors.name),
            "covariance_kind": errors.name,
            "covariance_note": errors.why_none,
        } | facts
        passes, self._passes_reported = self.counter.count - self._passes_reported, self.counter.count
        return Model(
            training.encoding,
            coef,
            tuple(training.classes),
            pos_label=None if training.positive is None else training.classes[training.positive],
            baseline=None if problem.baseline is None else training.classes[problem.baseline],
            spread=self._standard_deviations,
            log_likelihood=-solution.loss(problem.penalty),
            null_log_likelihood=self._null_log_likelihood,
            n_rows=survey.used_rows,
            n_observations=training.observations(),
            n_dropped=self._dropped,
            n_passes=passes,
            weight_kind=("counts" if training.counts else "sampling") if survey.weighted else None,
            class_weighted=training.class_weights is not None,
            has_offset=survey.has_offset,
            offset_column=training.offset_column,
            alpha=float(alpha) * self.penalties.penalises(alpha),
            l1_ratio=self.penalties.l1_ratio,
            bounded=self.penalties.bounds is not None,
            aliased_terms=aliased,
            n_clusters=None if training.clusters is None else len(training.clusters),
            **facts,
        )

    @cached_property
    def _dropped(self) -> int:
        survey = self.training.survey
        if survey.dropped:
            _warn(f"Dropped {survey.dropped:,} of {survey.dropped + survey.rows:,} rows for missing values.")
        return survey.dropped

    @cached_property
    def _standard_deviations(self) -> Array:
        moments, observations = self.objective.moments(), self.training.observations()
        means, squares = moments[:, self.training.encoding.term_places] / moments[0, 0]
        correction = observations / (observations - 1) if observations > 1 else 1.0
        return np.sqrt(np.maximum(squares - means * means, 0) * correction)

    @cached_property
    def _null_log_likelihood(self) -> float:
        """As in R: of the model with only the intercept, if there is one, and the offset."""
        training, totals = self.training, self.training.class_totals.tolist()
        if not training.survey.has_offset:
            if not training.encoding.intercept:
                return -sum(totals) * math.log(len(totals))
            others = [sum(totals[:k] + totals[k + 1 :]) for k in range(len(totals))]
            return -sum(total * math.log1p(rest / total) for total, rest in zip(totals, others, strict=True))
        assert self._last_problem is not None
        problem = self._last_problem[1]
        objective = Objective(training.source.viewed(_only_intercept, size=1, numeric=0, scattered=0))
        penalty = Penalty(np.zeros(int(training.encoding.intercept), np.int64), np.zeros(1))
        goal = problem.goal._replace(tolerance=1e-6, max_steps=500, exact=False)
        null = replace(problem, objective=objective, penalty=penalty, start=problem.start[:, :1], goal=goal)
        return -solve(null).loss(penalty)


def _symmetric(coef: Array, problem: Problem) -> Array:
    """What all classes share changes no probability. Where the penalty leaves it open, fix it by a rule."""
    shared, (_, ridge, limits) = coef.mean(axis=0), problem.penalty
    if limits is not None:
        # Of an even number of classes, a lasso is content with either of the middle two at zero.
        low, high = np.sort(coef, axis=0)[[(len(coef) - 1) // 2, len(coef) // 2]]
        middle = np.where(shared - low <= high - shared, low, high) * (ridge == 0)
        shared = np.where(limits[0] == 0, shared, middle) * np.isinf(limits[1:]).all(axis=0)
    coef = coef - shared
    coef[:, 0] += np.einsum("kj,j->", coef, problem.centre) / len(coef)  # intercepts sum to zero
    return coef


def _only_intercept(block: Block) -> Block:
    return block._replace(design=block.design.only_intercept())


def _warn(message: str) -> None:
    """Attribute the warning to the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("fastlogit.", "functools")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, FastlogitWarning, stacklevel=level)


def _separation_error(training: Training, columns: list[int]) -> SeparationError:
    encoding = training.encoding
    terms = [encoding.labels[column] for column in sorted(columns)]
    remedies = ["firth=True"] * (training.positive is not None) + ["a penalty such as alpha=1"]
    if any(column in levels for levels in encoding.categories.values() for column in columns):
        remedies.insert(0, "min_count= to pool rare levels")
    return SeparationError(
        f"The data is separated: some rows are predicted perfectly by {listing(terms, 30)}, "
        "so there is no unique finite estimate. "
        f"Drop a column that leaks the outcome, or use {', or '.join(remedies)}.",
        terms,
    )
