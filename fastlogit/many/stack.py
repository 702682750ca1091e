"""Fits of two classes that differ only in their numbers, held as arrays with a row for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlogit.design.design import design_of
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.kernels.many.scores import own_products
from fastlogit.kernels.matrix.products import workspace
from fastlogit.model.covariance import DenseCovariance
from fastlogit.model.fitted import Model
from fastlogit.terms.spec import INTERCEPT, ModelSpec

# The role of a design column in one fit. A baseline is fixed, as is an intercept that is not fitted.
FREE, ALIASED, FIXED, ABSENT = range(4)


class Stack(NamedTuple):
    template: Model  # what the fits share. Its spec has the levels of them all, and numbers the columns
    places: Array  # of these fits among all
    roles: Array
    centres: Array  # of the numeric columns
    coef: Array  # on the centred columns
    means: Array  # of the centred columns
    spread: Array
    covariance: Array  # on the user's scale; with no rows or columns if there are no errors
    log_likelihood: Array
    null_log_likelihood: Array
    n_rows: Array
    n_observations: Array
    n_passes: Array

    @classmethod
    def joined(cls, stacks: Sequence["Stack"]) -> "Stack":
        return cls(stacks[0].template, *map(np.concatenate, list(zip(*stacks, strict=True))[1:]))

    def model(self, row: int, dropped: int) -> Model:
        roles, spec = self.roles[row], self.template.spec
        kept = np.flatnonzero(roles != ABSENT)
        own = replace(spec if len(kept) == spec.size else _with_levels(spec, roles), centre=self.centres[row])
        fitted, errors = kept[own.fitted], None
        if self.template.errors is not None:
            matrix, aliased = self.covariance[row][np.ix_(fitted, fitted)], roles[fitted] == ALIASED
            matrix[aliased] = matrix[:, aliased] = np.nan
            errors = DenseCovariance(matrix)
        return replace(
            self.template,
            spec=own,
            centred_coef=self.coef[row, kept][None],
            centred_means=self.means[row, kept],
            spread=self.spread[row, fitted],
            errors=errors,
            aliased_terms=tuple(spec.labels[column] for column in np.flatnonzero(roles == ALIASED)),
            log_likelihood=float(self.log_likelihood[row]),
            null_log_likelihood=float(self.null_log_likelihood[row]),
            n_rows=int(self.n_rows[row]),
            n_observations=float(self.n_observations[row]),
            n_passes=int(self.n_passes[row]),
            n_dropped=dropped,
        )

    def estimates(self) -> tuple[Array, Array]:
        """The coefficients and errors of the template's terms. They are NaN where a fit has no such term."""
        spec, coef, se = self.template.spec, self.coef.copy(), np.full(self.coef.shape, np.nan)
        coef[:, INTERCEPT] -= np.einsum("fj,fj->f", coef[:, spec.size - spec.n_numeric :], self.centres)
        if self.template.errors is not None:
            se = np.where(self.roles == FREE, np.sqrt(np.einsum("fjj->fj", self.covariance)), np.nan)
        return np.where(self.roles <= ALIASED, coef, np.nan)[:, spec.fitted], se[:, spec.fitted]


def _with_levels(spec: ModelSpec, roles: Array) -> ModelSpec:
    """Without the absent ones."""
    categories = dict(spec.schema.categories)
    for name, columns in spec.coded.items():
        levels = zip(categories[name].levels, roles[columns], strict=True)
        categories[name] = replace(categories[name], levels=[level for level, r in levels if r != ABSENT])
    chosen = spec.chosen and [categories.get(term.name, term) for term in spec.chosen]
    return replace(spec, schema=replace(spec.schema, categories=categories), chosen=chosen)


def level_columns(spec: ModelSpec, features: Features, span: slice) -> list[Array]:
    """For each category, the design column of each row in the span; -1 for a level that the spec lacks."""
    found = []
    for name, columns in spec.coded.items():
        coded = features.by_name()[name]
        places = map(spec.schema.categories[name].place_of, coded.levels)
        found.append(np.array([-1 if p is None else columns[p] for p in places], np.int64)[coded.codes[span]])
    return found


def own_scores(
    spec: ModelSpec, features: Features, span: slice, fits: Array, centres: Array, coef: Array
) -> Array:
    """X·b for a span of rows, each with the centre and the coefficients of its entry in `fits`."""
    numbers = []
    if features.matrix is None:
        columns = spec.columns_of(features)
        numbers = [columns[term.name] for term in spec.terms if term.name not in spec.coded]
    design = design_of(features.rows, np.zeros(spec.n_numeric), features.matrix, numbers).cut(span)
    numeric, _, _, tiles = design.kernel_arguments(design.tile_rows(1))
    scores, work = np.empty(len(fits)), workspace(tiles.tile_rows, 1 + spec.n_numeric)
    own_products(numeric, tiles, fits, centres, coef, work, scores)
    for places in level_columns(spec, features, span):
        scores += coef[fits, places]
    return scores
