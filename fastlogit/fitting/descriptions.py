"""What a model keeps of its training rows, so that it can describe its terms without them."""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.terms.extents import training_extents
from fastlogit.terms.traits import curves
from fastlogit.training.training import Training

_CURVE_ROWS = 1 << 15  # from twice as many on, a sample gives the spread of a curve


def input_fields(training: Training) -> dict[str, Any]:
    survey, spec = training.survey, training.spec
    if survey.sparse_entries is not None:
        return {}
    level_weights = {name: tally.weights for name, tally in survey.levels.items()}
    return {
        "extents": training_extents(spec, training.rows.parts, level_weights),
        "learned_from_y": _learned_from_y(training),
    }


def _learned_from_y(training: Training) -> tuple[str, ...]:
    """Steps at the user's cuts are an ordinary category, but their weights of evidence are not."""
    if training.learner is None or (recipe := training.learner.recipe) is None:
        return ()
    factors = [factor for product in recipe.terms(training.spec.schema.features) for factor in product]
    columns = [
        factor.column
        for factor in factors
        if factor.function == "woe"
        or (factor.function == "bins" and dict(factor.options).get("cuts") is None)
    ]
    return tuple(dict.fromkeys(columns))


def curve_spread(training: Training, coef: Array) -> Array | None:
    """For each of the spec's curves and each score: the standard deviation of its part of the score."""
    spec = training.spec
    if not (terms := curves(spec)):
        return None
    parts = np.zeros((len(terms), *coef.shape))
    for part, term in zip(parts, terms, strict=True):
        part[:, spec.fitted_of[term.name]] = coef[:, spec.fitted_of[term.name]]
    of_block = partial(_power_sums, parts.reshape(-1, spec.size))
    sums = training.source.sampled(max(1, training.survey.used_rows // _CURVE_ROWS)).total(of_block)
    weight, total, squares = sums if sums[0].all() else training.source.total(of_block)
    correction = (count := training.observations()) / max(count - 1, 1)
    return np.sqrt(np.maximum(squares / weight - (total / weight) ** 2, 0) * correction).reshape(
        len(terms), -1
    )


def _power_sums(coef: Array, block: Block) -> Array:
    values, weight = block.design.times(coef), block.weight_column()[:, 0]
    total, squares = np.einsum("i,ij->j", weight, values), np.einsum("i,ij,ij->j", weight, values, values)
    return np.array([np.full(len(coef), weight.sum(dtype=float)), total, squares])
