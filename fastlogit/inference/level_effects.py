"""The marginal effects of a category that is a term by itself, however many levels it has.

If every row had one level, its coefficient would only shift the intercept of the model without the category.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from fastlogit.design.block import Block
from fastlogit.design.design import intercept_design
from fastlogit.inference import delta
from fastlogit.inference.scenarios import Rows
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.passes import SIGMOID
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import times_transposed

_BATCH_NUMBERS = 1 << 18  # in the results for one batch of levels
_LOG_PRECISION = 42  # of the interpolation: e⁻⁴² is below rounding


def level_effects(model: Record, rows: Rows, name: str, scale: str = "difference") -> tuple[Array, Array]:
    """The change from the first level to each, and its standard error: a row for each level."""
    spec, coef, levels = model.spec, model.centred_coef, model.spec.coded[name]
    others = np.delete(np.arange(spec.size), levels)
    without = replace(spec, chosen=[term for term in spec.terms if term.name != name])
    at_shifts = _AtShifts(replace(rows, spec=without), coef[:, others], model.errors is not None)
    effects, errors = np.empty((len(levels), len(coef))), np.full((len(levels), len(coef)), np.nan)
    for span, results in at_shifts.batches(coef[:, levels].T):
        mean = results[..., 0]
        with np.errstate(divide="ignore", invalid="ignore"):
            results[..., 0], results[..., 1:] = delta.on_scale(scale, mean, 1 - mean, results[..., 1:])
        if not span.start:
            first = results[0]
        effects[span] = results[..., 0] - first[:, 0]
        if at_shifts.with_jacobians:
            errors[span] = _errors(model, others, levels[0], levels[span], first[:, 1:], results[..., 1:])
    return effects, errors


class _AtShifts:
    """For each shift and class: the mean probability, then its flattened Jacobian."""

    def __init__(self, rows: Rows, coef: Array, with_jacobians: bool) -> None:
        self.rows, self.coef, self.with_jacobians = rows, coef, with_jacobians
        self.shape = len(coef), 1 + coef.size * with_jacobians

    def batches(self, shifts: Array) -> Iterator[tuple[slice, Array]]:
        middle, radius = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, 1e-3)
        # The sigmoid's nearest poles, at ±iπ, set the rate at which Chebyshev's interpolation converges.
        count = math.ceil(_LOG_PRECISION / math.asinh(math.pi / radius)) + 2
        series = None
        if len(self.coef) == 1 and 2 * count < len(shifts):
            nodes = chebyshev.chebpts1(count)
            values = self._exactly(middle + radius * nodes[:, None])[:, 0]
            series = times_transposed(values.T, chebyshev.chebvander(nodes, count - 1).T) * (2 / count)
            series[:, 0] /= 2
        step = max(1, _BATCH_NUMBERS // (math.prod(self.shape) + count))
        for span in (slice(start, start + step) for start in range(0, len(shifts), step)):
            if series is None:
                yield span, self._exactly(shifts[span])
            else:
                basis = chebyshev.chebvander((shifts[span, 0] - middle) / radius, count - 1)
                yield span, times_transposed(basis, series)[:, None]

    def _exactly(self, shifts: Array) -> Array:
        size = math.prod(self.shape)
        return self.rows.total(partial(self._of_block, shifts), len(self.coef), size)

    def _of_block(self, shifts: Array, block: Block) -> Array:
        scores = np.ascontiguousarray(block.design.times(self.coef, block.offset).T)
        constant, out = intercept_design(len(block.y)), np.empty((len(shifts), *self.shape))
        for result, shift in zip(out, shifts[:, :, None], strict=True):
            if len(scores) == 1:
                p = constant.times(shift, scores[0], SIGMOID).T
            else:  # the kernel takes only one offset for all classes
                moved = scores + shift
                p = np.exp(moved - moved.max(axis=0))
                p /= p.sum(axis=0)
            result[:, 0] = np.einsum("ki,i->k", p, np.asarray(block.weight))
            if self.with_jacobians:
                result[:, 1:] = delta.probability_jacobian(block.design, p, block.weight).reshape(len(p), -1)
        return out


def _errors(model: Record, others: Array, baseline: int, levels: range, first: Array, each: Array) -> Array:
    """Of all the category's coefficients, a level's effect depends on its own and on the first."""
    from scipy.sparse import csr_array

    assert model.errors is not None
    spec, scores, classes = model.spec, model.estimated_scores, len(first)
    first = first.reshape(classes, classes, -1)[:, scores]
    each = each.reshape(len(each), classes, classes, -1)[:, :, scores]
    change = each - first
    change += change[..., :1] * spec.centres[others]
    values = np.concatenate(
        [change, each[..., :1], np.broadcast_to(-first[..., :1], each[..., :1].shape)], -1
    )
    columns = np.column_stack([np.tile(others, (len(levels), 1)), levels, np.full(len(levels), baseline)])
    place_of = np.full(spec.size, -1)
    place_of[spec.fitted] = np.arange(len(spec.fitted))
    places = place_of[columns][:, None, None]
    values *= places >= 0
    entries = places.clip(0) + len(spec.fitted) * np.arange(len(scores))[:, None]
    starts = np.arange(0, values.size + 1, values[0, 0].size)
    matrix = csr_array(
        (values.ravel(), np.broadcast_to(entries, values.shape).ravel(), starts),
        (len(starts) - 1, len(model.errors)),
    )
    dense = len(model.errors) < 4 * values[0, 0].size
    variances = model.errors.quadratic(matrix.toarray() if dense else matrix)
    return np.sqrt(np.abs(variances)).reshape(-1, classes)
