"""Mean probabilities at any number of values of an input that is in no term with another.

If every row had one value, its terms would only shift the scores of the model without them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from fastlogit.design.block import Block
from fastlogit.inference import delta, responses
from fastlogit.inference.means import mean_sums, scores_of, sums_shape
from fastlogit.inference.scenarios import Rows
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded, code_dtype
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import times_transposed
from fastlogit.terms.ordered import OrderedSpec
from fastlogit.terms.term import Term
from fastlogit.terms.weights import design_columns

_BATCH_NUMBERS = 1 << 18  # in the results for one batch of values
_MOST_SERIES_NUMBERS = 1 << 24
_LOG_PRECISION = 42  # of the interpolation: e⁻⁴² is below rounding
_LEAST_RADIUS = 1e-3
_DENSE_SHARE = 1 / 4  # of the covariance's entries, from which a Jacobian is faster as a dense array


class Entries(NamedTuple):
    """An input's part of the design, not centred: a row for each of its values."""

    columns: Array
    numbers: Array

    @classmethod
    def at(cls, model: Record, name: str, terms: Sequence[Term], values: Sequence[Any]) -> "Entries":
        count, is_category = len(values), name in model.spec.schema.categories
        codes = np.arange(count, dtype=code_dtype(count))
        given = {name: Coded(codes, list(values)) if is_category else np.array(values, float)}
        columns, numbers = [], []
        for term in terms:
            places, own = responses.entries(term, given, count)
            places = np.arange(len(own))[:, None] if places is None else places
            columns.append(np.broadcast_to(places + design_columns(model.spec, term).start, own.shape))
            numbers.append(own)
        return cls(np.vstack(columns).T, np.vstack(numbers).T)

    def take(self, span: slice) -> "Entries":
        return Entries(self.columns[span], self.numbers[span])


def compare_shifts(
    model: Record, rows: Rows, terms: Sequence[Term], entries: Entries, scale: str
) -> tuple[Array, Array]:
    """Each later value against the first, and the error: by value, group and class."""
    spec, coef = model.spec, model.centred_coef
    own = np.array([column for term in terms for column in design_columns(spec, term)], np.int64)
    others, names = np.delete(np.arange(spec.size), own), {term.name for term in terms}
    rest = replace(spec, chosen=[term for term in spec.terms if term.name not in names])
    end = rest.size - len(rest.reserved)
    rest = replace(rest, centre=spec.centres[others[end - rest.n_numeric : end]])
    shifts = np.einsum("kve,ve->vk", coef[:, entries.columns], entries.numbers)
    shifts -= np.einsum("kj,j->k", coef[:, own], spec.centres[own])
    changes = np.empty((len(shifts), rows.groups, model.n_probabilities))
    errors = np.full(changes.shape, np.nan)
    for span, sums in _AtShifts(model, replace(rows, spec=rest), coef[:, others]).batches(shifts):
        if not span.start:
            first_sums = sums[0].copy()
        sums[(shifts[span] == shifts[0]).all(axis=1)] = first_sums  # to the last bit, as within one bin
        (first, first_jacobian), (means, jacobians) = (delta.on_scale(scale, s) for s in (first_sums, sums))
        changes[span] = means - first
        if model.errors is not None:
            at_values = (entries.take(slice(1)), first_jacobian[None]), (entries.take(span), jacobians)
            errors[span] = _errors(model, others, *at_values).reshape(means.shape)
    return changes[1:], errors[1:]


class _AtShifts:
    """The `mean_sums` for each shift of the scores."""

    def __init__(self, model: Record, rows: Rows, coef: Array) -> None:
        self.model, self.rows, self.coef = model, rows, coef
        self.shape = sums_shape(model, rows.groups, coef.size)

    def batches(self, shifts: Array) -> Iterator[tuple[slice, Array]]:
        middle, radius = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, _LEAST_RADIUS)
        # The sigmoid's nearest poles, at ±iπ, set the rate at which Chebyshev's interpolation converges.
        count, size = math.ceil(_LOG_PRECISION / math.asinh(math.pi / radius)) + 2, math.prod(self.shape)
        series = None
        if len(self.coef) == 1 and 2 * count < len(np.unique(shifts)) and count * size < _MOST_SERIES_NUMBERS:
            nodes = chebyshev.chebpts1(count)
            values = self._exactly(middle + radius * nodes[:, None]).reshape(count, size)
            series = times_transposed(values.T, chebyshev.chebvander(nodes, count - 1).T) * (2 / count)
            series[:, 0] /= 2
        step = max(1, _BATCH_NUMBERS // (size + count))
        for span in (slice(start, start + step) for start in range(0, len(shifts), step)):
            if series is None:
                yield span, self._exactly(shifts[span])
            else:
                basis = chebyshev.chebvander((shifts[span, 0] - middle) / radius, count - 1)
                yield span, times_transposed(basis, series).reshape(-1, *self.shape)

    def _exactly(self, shifts: Array) -> Array:
        distinct, places = np.unique(shifts, axis=0, return_inverse=True)
        of_block = partial(self._of_block, distinct)
        return self.rows.total(of_block, self.shape[1], math.prod(self.shape))[places.ravel()]

    def _of_block(self, shifts: Array, block: Block) -> Array:
        scores = scores_of(self.coef, block)
        return np.array([mean_sums(self.model, self.rows.groups, scores + s[:, None], block) for s in shifts])


def _errors(model: Record, others: Array, first: tuple[Entries, Array], each: tuple[Entries, Array]) -> Array:
    """The Jacobians are by the design columns `others`. One by an entry follows from the intercept's."""
    from scipy.sparse import csr_array

    assert model.errors is not None
    spec, scores, count = model.spec, model.estimated_scores, len(each[1])
    before, after = (
        jacobians.reshape(len(jacobians), -1, len(model.centred_coef), len(others))[:, :, scores]
        for _, jacobians in (first, each)
    )
    change = after - before
    change += change[..., :1] * spec.centres[others]
    if isinstance(spec, OrderedSpec):
        cutpoints = np.searchsorted(others, spec.fitted[: spec.slopes.start])
        change[..., cutpoints] = spec.by_cutpoints(change[..., cutpoints])
    own = after[..., :1] * each[0].numbers[:, None, None]
    of_first = np.broadcast_to(-before[..., :1] * first[0].numbers[:, None, None], own.shape)
    values = np.concatenate([change, own, of_first], axis=-1)
    columns = np.hstack([np.tile(others, (count, 1)), each[0].columns, np.tile(first[0].columns, (count, 1))])
    place_of = np.full(spec.size, -1)
    place_of[spec.fitted] = np.arange(len(spec.fitted))
    places = place_of[columns][:, None, None]
    values *= places >= 0
    places = places.clip(0) + len(spec.fitted) * np.arange(len(scores))[:, None]
    starts = np.arange(0, values.size + 1, values[0, 0].size)
    matrix = csr_array(
        (values.ravel(), np.broadcast_to(places, values.shape).ravel(), starts),
        (len(starts) - 1, len(model.errors)),
    )
    is_dense = values[0, 0].size > _DENSE_SHARE * len(model.errors)
    return np.sqrt(np.abs(model.errors.quadratic(matrix.toarray() if is_dense else matrix)))
