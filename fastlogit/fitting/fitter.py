"""Training data with its options: it poses problems to the solver and turns the solutions into models."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from fastlogit.errors import FastlogitError, InputError, listing
from fastlogit.fitting.failures import Separated, pooling_count, separation_error, solved
from fastlogit.fitting.penalties import Penalties
from fastlogit.fitting.rare_gaps import without_rare_gaps
from fastlogit.fitting.results import data_fields, solution_fields
from fastlogit.inference.covariance import ErrorKind, choose_errors, error_fields
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count, as_flag, as_number, choice
from fastlogit.model.fitted import Model
from fastlogit.progress import progress_bar
from fastlogit.solver.firth import solve_firth
from fastlogit.solver.large_category import large_category
from fastlogit.solver.objective import NotFinite, Objective, Passes
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution
from fastlogit.solver.solve import solve
from fastlogit.solver.stopping import ONLY_SCORED, ROUNDING, Goal, default_tolerance
from fastlogit.terms.spec import INTERCEPT
from fastlogit.training.prepare import DataOptions, prepare
from fastlogit.training.training import Training

_POOLING_TRIALS = 6
_DEAREST_TRIAL = 1e9  # rows times the coefficients outside a large category


@contextmanager
def open_fitter(
    X: Any,
    y: Any,
    data: DataOptions,
    progress: bool = False,
    strata: Any = None,
    penalised: bool = False,
    **options: Any,
) -> Iterator["Fitter"]:
    """Read the data, and while the block runs turn the solver's complaints into the user's terms."""
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        if strata is None:
            training = prepare(
                X, y, data, cleanup, progress, penalised=penalised or bool(options.get("firth"))
            )
        else:
            from fastlogit.training.strata import prepare_strata

            training = prepare_strata(X, y, strata, data, cleanup, progress)
        counter = (
            Passes(cleanup.enter_context(progress_bar(True, "Fitting", "passes"))) if progress else Passes()
        )
        try:
            yield (fitter := Fitter(training, counter, **options))
        except NotFinite:
            raise training.not_finite_error() from None
        except MemoryError:
            coefficients = training.spec.size * training.family.n_scores
            raise InputError(
                f"There is not enough memory to fit {coefficients:,} coefficients. "
                "Drop or pool columns or classes."
            ) from None
        except Separated as separated:
            columns, places = separated.columns, training.spec.fitted
            raise separation_error(
                training,
                columns,
                takes_firth=fitter.takes_firth and not fitter.was_penalised,
                all_penalisable=bool(fitter.penalties.factors[places[training.spec.slopes]].all()),
                min_count=_working_min_count(X, y, data, options, training, columns),
            ) from None


def _working_min_count(
    X: Any, y: Any, data: DataOptions, options: dict[str, Any], training: Training, columns: list[int]
) -> int | None:
    """Found by trial, since a pool of rare levels may be separated in its turn."""
    spec = training.spec
    levels = large_category(spec.coded.values(), spec.size, training.family)
    if training.strata or training.survey.rows * (spec.size - len(levels or ())) > _DEAREST_TRIAL:
        return None
    count = data.get("min_count", 1)
    for _ in range(_POOLING_TRIALS):
        if (needed := pooling_count(training, columns, count)) is None:
            break
        count = needed
        with ExitStack() as cleanup:
            try:
                training = prepare(X, y, data | {"min_count": count}, cleanup)
                Fitter(training, Passes(), **options).solve(0.0)
                return count
            except Separated as separated:
                columns = separated.columns
            except FastlogitError:
                break
    return None


def as_alpha(alpha: Any) -> float:
    return as_number(alpha, "alpha", 0, 1e300)


def split_options(options: dict[str, Any], takes_ordinal: bool = False) -> tuple[Any, dict[str, Any]]:
    """The arguments of `fit` that a series of fits takes, as those about the data and the rest."""
    if "alpha" in options:
        raise InputError("There is a fit for each of alphas=. Pass a list there, or use fit for one alpha.")
    if options.get("ordinal") and not takes_ordinal:
        raise InputError("Only fit, fit_path and select make ordinal models. Call fit for each one instead.")
    data = {name: value for name, value in options.items() if name in DataOptions.__optional_keys__}
    settings = {name: value for name, value in options.items() if name not in data}
    if unknown := sorted(settings.keys() - {"progress", *(Fitter.__init__.__kwdefaults__ or ())}):
        raise TypeError(f"This function has no option {listing(unknown)}. See its help, and that of fit.")
    return data, settings


class Fitter:
    def __init__(
        self,
        training: Training,
        counter: Passes,
        *,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        firth: bool = False,
        covariance: str | None = "auto",
        tol: float | None = None,
        max_iter: int = 1000,
    ) -> None:
        self.training, self.counter, self.firth = training, counter, bool(firth)
        self.penalties = Penalties(training.spec, l1_ratio, penalty_factor, bounds)
        levels = None
        # Centred within strata, a category's columns are no longer indicators.
        self._categories = [] if training.strata else list(training.spec.coded.values())
        if bounds is None and not self.penalties.l1_ratio:  # steps under limits need the whole matrix
            levels = large_category(self._categories, training.spec.size, training.family)
        self.objective = Objective(training.source, training.family, counter, levels=levels)
        self.standardize, self.was_penalised = as_flag(standardize, "standardize"), False
        if self.standardize:
            self.penalties.standardize(*self.objective.moments())
        self.covariance = choice(covariance, "covariance", ("auto", "classical", "robust", None))
        self._tol = None if tol is None else as_number(tol, "tol", 0, 1)
        self._max_iter = as_count(max_iter, "max_iter")
        self._passes_reported = 0
        self.only_scored = False  # as a fold's fits are, whose coefficients nobody sees
        self._data_fields: dict[str, Any] = {}
        self._last_problem: tuple[float, Problem] | None = None
        if training.family.n_scores > 1 and training.survey.has_offset:
            raise InputError(
                f"An offset needs two classes, but y has {listing(training.classes)}. Leave it out."
            )
        small = training.spec.size - len(levels or ()) <= MAX_HESSIAN_SIZE
        if training.spec.reserved and not small:
            raise InputError(
                f"An ordinal fit takes at most {MAX_HESSIAN_SIZE:,} coefficients, and this has "
                f"{training.spec.size:,}. Drop columns, or pool rare levels with min_count=."
            )
        self.takes_firth = training.positive is not None and bounds is None and small and not training.strata
        if firth and not self.takes_firth:
            raise InputError(
                f"firth=True needs two classes, no bounds or strata and at most {MAX_HESSIAN_SIZE:,} terms. "
                "Use alpha=1 in its place."
            )

    def errors(self, alpha: float) -> ErrorKind:
        penalised = self.penalties.penalises(alpha)
        has_lasso = penalised and self.penalties.l1_ratio > 0
        return choose_errors(self.training, self.covariance, penalised, has_lasso, self.objective.levels)

    def problem(self, alpha: float) -> Problem:
        alpha = as_alpha(alpha)
        if self._last_problem is not None and self._last_problem[0] == alpha:
            return self._last_problem[1]
        if alpha and self.firth:
            raise InputError("firth=True is a penalty of its own. Leave out either it or alpha.")
        training, shape, survey = self.training, self.objective.shape, self.training.survey
        penalised, exact = self.penalties.penalises(alpha), self.errors(alpha).name is not None
        # Naming the kind of weight must not change the estimates.
        exact |= training.weight_kind == "unknown" and not penalised and self.covariance is not None
        tolerance = default_tolerance(shape, training.family.n_scores, exact)
        if self._tol is not None:
            tolerance = self._tol if tolerance > ROUNDING else min(self._tol, tolerance)
        elif self.only_scored and penalised and shape.size > MAX_HESSIAN_SIZE:
            tolerance = max(tolerance, ONLY_SCORED)  # without a Hessian, each further digit costs passes
        totals = training.class_totals.tolist()
        penalty, baseline = self.penalties.at(alpha * penalised), None if penalised else training.baseline
        unit = min(1.0, sum(totals) / survey.used_rows)
        problem = Problem(
            self.objective,
            penalty,
            Goal(max(tolerance, 1e-13), unit, self._max_iter, exact, training.class_totals),
            self._start(penalty, baseline),
            baseline,
            max(min(totals) / sum(totals), 1e-30),
            training.centres,
            training.spec.precision(survey.precision),
            self._categories,
            survey.one_signed and not training.spec.scattered,
        )
        self._last_problem = alpha, problem
        return problem

    def _start(self, penalty: Penalty, baseline: int | None) -> Array:
        """The classes' log-odds as intercepts, and slopes as near zero as their bounds allow."""
        training, shape = self.training, self.objective.shape
        start = np.zeros((training.family.n_scores, shape.size))
        if training.spec.intercept:
            start[:, INTERCEPT] = (
                training.family.start(training.class_totals, baseline)
                - training.survey.offset_total / shape.rows
            )
        if own := training.family.own:
            start[:, own] = training.family.own_start(training.class_totals)
        start = penalty.within_bounds(start)
        if baseline is not None:
            start[baseline] = 0
        return start

    def solve(self, alpha: float, previous: Solution | None = None) -> Solution:
        return solved(self.attempt(alpha, previous))

    def attempt(self, alpha: float, previous: Solution | None = None) -> Solution:
        """Whatever its status."""
        problem, self.was_penalised = self.problem(alpha), bool(alpha)
        if self.firth:
            return solve_firth(problem)
        return without_rare_gaps(self.training, problem, solve(problem, previous))

    def error_fields(self, alpha: float, solution: Solution) -> dict[str, Any]:
        return error_fields(self.training, self.problem(alpha), solution, self.errors(alpha))

    def model(self, alpha: float, solution: Solution, **fields: Any) -> Model:
        """`fields` overrule the usual ones."""
        problem = self.problem(alpha)
        passes, self._passes_reported = self.counter.count - self._passes_reported, self.counter.count
        usual: dict[str, Any] = {
            "method": "Firth" if self.firth else "maximum likelihood",
            **self.error_fields(alpha, solution),
            "standardize": self.standardize,
            "n_passes": passes,
            "alpha": float(alpha) * self.penalties.penalises(alpha),
            "l1_ratio": self.penalties.l1_ratio,
            "bounded": self.penalties.bounds is not None,
        }
        self._data_fields = self._data_fields or data_fields(self.training, problem)
        return Model(
            **self._data_fields, **solution_fields(self.training, problem, solution), **usual | fields
        )
