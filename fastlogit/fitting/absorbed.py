"""A fit with absorbed effects, from its rows to its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import InputError, SeparationError, listing, warn
from fastlogit.fitting.failures import solved
from fastlogit.fitting.fitter import Fitter
from fastlogit.fitting.results import data_fields, solution_fields
from fastlogit.inference.absorbed_errors import absorbed_error_fields
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.model.absorbed import Absorbed, Effects
from fastlogit.model.fitted import Model
from fastlogit.solver.absorbed import solve_absorbed
from fastlogit.solver.absorbed_objective import AbsorbedObjective
from fastlogit.solver.objective import Passes
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Status
from fastlogit.terms.spec import INTERCEPT
from fastlogit.training.grouping import Grouping, Pruned, count_clusters, without_pure_groups
from fastlogit.training.training import Training

_MOST_CROSS = 1 << 29  # groups times design columns


def check_options(options: dict[str, Any]) -> None:
    for name in ("firth", "l1_ratio", "bounds"):
        if options[name] is not None and (name == "bounds" or options[name]):
            raise InputError(
                f"absorb= does not go with {name}=. Leave that out (alpha= alone gives a ridge), "
                "or make the category an ordinary term, with categorical=."
            )


def absorbed_model(
    training: Training, grouping: Grouping, names: list[str], counter: Passes, alpha: float, options: Any
) -> Model:
    """`names` are the absorbed columns in the user's order."""
    _check(training, grouping)
    pruned = without_pure_groups(training, grouping)
    used = pruned.outcomes.sum(axis=1) > 0
    clusters = count_clusters(pruned.training.rows, grouping, used)
    whole = replace(pruned.training, clusters=clusters)
    training = replace(whole, spec=replace(whole.spec, intercept=False, hidden_intercept=True))
    fitter = Fitter(training, counter, **options)
    problem, errors = fitter.problem(alpha), fitter.errors(alpha)
    objective = AbsorbedObjective(training.source, training.family, counter, grouping.ranges[: len(names)])
    fit = solve_absorbed(problem, objective, _start(pruned, grouping))
    if fit.solution.status is Status.SEPARATED:
        terms = [training.spec.labels[column] for column in fit.solution.separated]
        raise SeparationError(
            f"The data is separated: within the groups of {listing(names)}, some rows are predicted "
            f"perfectly by {listing(terms, 30)}, so there is no unique finite estimate. Drop a column that "
            "leaks the outcome, with exclude=, or use a penalty such as alpha=1.",
            terms,
        )
    solution, count = solved(fit.solution), grouping.effects
    if fit.unbounded:
        warn(
            f"Together, the effects of {listing(names)} predict some rows perfectly. Those rows do not count "
            "towards the coefficients, and their groups' effects are only very large."
        )
    effects, coef = np.split(solution.coef[0].copy(), [count])
    # The design is centred. With this in its intercept, its scores are those of the user's columns.
    coef[INTERCEPT] = dot(coef, training.spec.centres)
    basis = solution.basis._replace(aliased=[entry - count for entry in solution.basis.aliased])
    categories = _by_category(effects, -coef[INTERCEPT], pruned, grouping, names)
    # The null model has an intercept, as fixest's does.
    null = Fitter(whole, counter, covariance=None).problem(0.0) if whole.survey.has_offset else problem
    fields = data_fields(whole, replace(null, objective=problem.objective))
    fields |= {"spread": fields["spread"][whole.spec.slopes], "centred_means": None}
    fields["spec"] = training.spec
    if errors.name is None:
        fields["covariance_note"] = errors.why_none
    else:
        fields |= absorbed_error_fields(training, grouping, fit, used, errors.name)
    return Model(
        **fields,
        **solution_fields(training, problem, replace(solution, coef=coef[None], basis=basis)),
        absorbed=Absorbed(categories, pruned.dropped_rows),
        two_way=len(grouping.clustered) == 2,
        standardize=fitter.standardize,
        n_passes=counter.count,
        alpha=float(alpha) * fitter.penalties.penalises(alpha),
    )


def _check(training: Training, grouping: Grouping) -> None:
    spec = training.spec
    if training.positive is None:
        raise InputError(
            f"absorb= needs two classes, but y has {listing(training.classes)}. "
            "Make the category an ordinary term, with categorical=."
        )
    if not spec.intercept:
        raise InputError("Absorbed effects take the intercept's place. Leave out fit_intercept=False or - 1.")
    if spec.size > (most := min(MAX_HESSIAN_SIZE, _MOST_CROSS // grouping.effects)):
        raise InputError(
            f"Beside {grouping.effects:,} absorbed groups there can be {most:,} coefficients, and this model "
            f"has {spec.size:,}. Absorb its largest category, and take that out of the terms."
        )


def _start(pruned: Pruned, grouping: Grouping) -> Array:
    """The log-odds of each group of the largest category, drawn a little towards even."""
    training, effects = pruned.training, np.zeros(grouping.effects)
    half = training.sample_totals.sum() / training.survey.used_rows / 2
    others, events = grouping.by_column(pruned.outcomes)[0].T + half
    effects[: len(events)] = np.log(events / others) - training.survey.offset_total / training.survey.rows
    return effects


def _by_category(
    effects: Array, constant: float, pruned: Pruned, grouping: Grouping, names: list[str]
) -> dict[str, Effects]:
    """The first of `names` carries the constant, and the others average zero over the rows."""
    found = {}
    for name in reversed(names):
        column = grouping.names.index(name)
        own = slice(grouping.ranges[column].start, grouping.ranges[column].stop)
        weights, dropped_in = pruned.outcomes[own].sum(axis=1), pruned.dropped_in[own]
        mean = dot(effects[own], weights) / float(weights.sum())
        constant += mean
        kept_mean = float(constant) if name == names[0] else 0.0
        values = np.where(weights > 0, effects[own] + (kept_mean - mean), 0.0)
        seen = (weights > 0) | (dropped_in != 0)
        found[name] = Effects(grouping.levels[column][seen], values[seen], dropped_in[seen], kept_mean)
    return {name: found[name] for name in names}
