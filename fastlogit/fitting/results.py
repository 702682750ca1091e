"""The fields of a model, from the training data and from a solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import listing, warn
from fastlogit.fitting.descriptions import curve_spread, input_fields
from fastlogit.fitting.failures import solved
from fastlogit.inputs.arrays import Array
from fastlogit.solver.objective import Objective
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem, Solution
from fastlogit.solver.solve import solve
from fastlogit.terms.ordered import with_empty_columns
from fastlogit.training.training import Training


def data_fields(training: Training, problem: Problem) -> dict[str, Any]:
    """What every fit to these rows shares."""
    survey = training.survey
    if survey.dropped:
        warn(f"Dropped {survey.dropped:,} of {survey.dropped + survey.rows:,} rows for missing values.")
    return {
        "spec": training.spec,
        **input_fields(training),
        "labels": tuple(training.classes),
        "pos_label": None if training.positive is None else training.classes[training.positive],
        "spread": _standard_deviations(training, problem.objective),
        "centred_means": None if training.strata else _means(training, problem.objective),
        "null_log_likelihood": _null_log_likelihood(training, problem),
        "n_rows": survey.used_rows,
        "n_observations": training.observations(),
        "n_dropped": survey.dropped,
        "weight_kind": training.weight_kind,
        "class_weighted": training.class_weights is not None,
        "has_offset": survey.has_offset,
        "target": training.target,
        "strata": training.strata,
        "offset_column": training.offset_column,
        "n_clusters": None if training.clusters is None else len(training.clusters),
    }


def solution_fields(training: Training, problem: Problem, solution: Solution) -> dict[str, Any]:
    coef, baseline = solution.coef, problem.baseline
    aliased = tuple(training.spec.labels[place] for place in sorted(solution.basis.aliased))
    if too_rare := [training.spec.labels[place] for place in sorted(solution.too_rare)]:
        warn(
            f"Left out, because their few rows give no finite estimate: {listing(too_rare)}. Such rows are "
            "scored at the column's mean or baseline level. Pass firth=True or a penalty to keep the terms."
        )
    if collinear := [label for label in aliased if label not in too_rare]:
        others = "the strata and " * bool(training.strata) + "the columns before"
        others = (
            f"the absorbed effects and {others}"
            if training.spec.hidden_intercept and not training.strata
            else others
        )
        warn(f"Left out, because {others} explain them exactly (collinear): {listing(collinear)}.")
    if training.family.shift_invariant and baseline is None:
        coef = _symmetric(coef, problem)
    return {
        "centred_coef": coef,
        "baseline": None if baseline is None else training.classes[baseline],
        "log_likelihood": -solution.loss,
        "aliased_terms": aliased,
        "curve_spread": curve_spread(training, coef),
    }


def _means(training: Training, objective: Objective) -> Array:
    """Class weights change the loss, but not what the average row is like."""
    sums = (objective if training.class_weights is None else training.blocks).moments()[0]
    return sums / sums[0]


def _standard_deviations(training: Training, objective: Objective) -> Array:
    moments, observations = objective.moments(), training.observations()
    means, squares = moments.take(training.spec.fitted, axis=1) / moments[0, 0]
    correction = observations / (observations - 1) if observations > 1 else 1.0
    return np.sqrt(np.maximum(squares - means * means, 0) * correction)


def _null_log_likelihood(training: Training, problem: Problem) -> float:
    """As in R: of the model with only the intercept, if there is one, and the offset."""
    family, intercept = training.family, training.spec.intercept
    if training.strata or not training.survey.has_offset:
        return family.null_log_likelihood(training.class_totals, intercept)
    own, start = len(family.own), problem.start[:, [0, *family.own]]
    rows = with_empty_columns(training.with_class_weights(training.rows), own)
    objective = Objective(rows, family.with_own_at(range(1, 1 + own)))
    penalty = Penalty(np.arange(intercept + own), np.zeros(1 + own))
    null = replace(problem, objective=objective, penalty=penalty, start=start, categories=[])
    return -solved(solve(null.with_goal(tolerance=1e-6, max_steps=500, needs_hessian=False))).loss


def _symmetric(coef: Array, problem: Problem) -> Array:
    """What all classes share changes no probability. Where the penalty leaves it open, fix it by a rule."""
    shared, (_, ridge, limits) = coef.mean(axis=0), problem.penalty
    if limits is not None:
        # Of an even number of classes, a lasso is content with either of the middle two at zero.
        low, high = np.sort(coef, axis=0)[[(len(coef) - 1) // 2, len(coef) // 2]]
        middle = np.where(shared - low <= high - shared, low, high) * (ridge == 0)
        shared = np.where(limits.l1 == 0, shared, middle) * problem.penalty.unbounded()
    coef = coef - shared
    coef[:, 0] += np.einsum("kj,j->", coef, problem.centre) / len(coef)  # intercepts sum to zero
    return coef
