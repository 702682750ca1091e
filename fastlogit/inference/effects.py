"""Average marginal effects, with errors by the delta method."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, design_of
from fastlogit.inference import delta, distributions, ordinal_delta, responses
from fastlogit.inference.contrasts import compare
from fastlogit.inference.scenarios import Rows, in_memory, read_rows
from fastlogit.inference.tables import remarks, row_names, wald_columns
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.sparse_rows import sparse_rows
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import times_transposed
from fastlogit.table import Table
from fastlogit.terms.category import Category
from fastlogit.terms.number import Number
from fastlogit.terms.term import CodedTerm, Term

_NO_SLOPE = "no slope: some rows lie at the edge of a function's domain. Use contrast()"


class _Effects(NamedTuple):
    """Some rows of the table. `effect` and `se` have a column for each class."""

    names: list[str]
    effect: Array
    se: Array
    df: Array
    notes: Array


def marginal_effects(model: Record, X: Any, sample_weight: Any, offset: Any, level: float) -> Table:
    X, sample_weight, offset = in_memory(model, X, sample_weight, offset)
    rows, spec = read_rows(model, X, sample_weight, offset).as_shares(), model.spec
    classes, references = model.n_probabilities, distributions.References(model)
    if spec.is_matrix:
        places = np.arange(len(spec.fitted))[spec.slopes]
        found = _of_columns(model, references, places, *_linear(model, rows, spec.fitted[places]))
    else:
        found = _by_input(model, rows, references)
    df = np.tile(found.df, classes)
    effect, se = found.effect.T.ravel(), found.se.T.ravel()
    columns = row_names(model, found.names, list(range(classes))) | {"effect": effect}
    return Table(columns | wald_columns(effect, se, level, df) | remarks(df, np.tile(found.notes, classes)))


def _by_input(model: Record, rows: Rows, references: distributions.References) -> _Effects:
    spec, inputs = model.spec, responses.terms_by_input(model.spec)
    plain = [name for name, terms in inputs.items() if len(terms) == 1 and type(terms[0]) is Number]
    places = responses.places_of(spec, [inputs[name][0] for name in plain])
    linear = _of_columns(model, references, places, *_linear(model, rows, spec.fitted[places]))
    found = {name: _Effects(*(part[j : j + 1] for part in linear)) for j, name in enumerate(plain)}  # type: ignore[arg-type]
    curved = {}
    for name, terms in inputs.items():
        if name in found:
            continue
        if len(terms) == 1 and isinstance(terms[0], Category):
            own, levels = responses.places_of(spec, terms), terms[0].levels
            effect, se = compare(
                model, rows, name, [levels[0], *levels[len(levels) - len(own) :]], "difference"
            )
            found[name] = _of_columns(model, references, own, effect[:, 0], se[:, 0])
        elif settings := responses.settings_of(model, name, terms):
            found[name] = _of_settings(model, rows, references, name, settings, terms)
        else:
            curved[name] = terms
    found |= _of_curves(model, rows, references, curved)
    if not found:
        return linear
    names, *arrays = zip(*(found[name] for name in inputs), strict=True)
    return _Effects([name for some in names for name in some], *map(np.concatenate, arrays))


def _of_columns(
    model: Record, references: distributions.References, places: Array, effect: Array, se: Array
) -> _Effects:
    """Effects that each belong to one row of `coefficients()`."""
    unknown, df, labels = references.unknown[places], references.df[places], model.terms
    notes = np.where(unknown | np.isnan(df), references.notes[places], "")
    return _Effects(
        [labels[j] for j in places.tolist()], effect, np.where(unknown[:, None], np.nan, se), df, notes
    )


def _linear(model: Record, rows: Rows, columns: Array) -> tuple[Array, Array]:
    """The effects of numbers that are these design columns and no other, and their errors."""
    coef, classes = model.centred_coef, model.n_probabilities
    if not len(columns):
        return np.zeros((0, classes)), np.zeros((0, classes))
    if model.ordinal:
        return ordinal_delta.linear_effects(model, rows, columns)
    slopes = rows.total(partial(_slopes_by_score, coef), classes)
    effect = np.einsum("kl,lj->jk", slopes, coef[:, columns])
    if model.errors is None:
        return effect, np.full(effect.shape, np.nan)

    def along(direction: Array) -> Array:
        return rows.total(partial(_slope_jacobian, coef, direction[:, None]), classes, classes * coef.size)

    # The Jacobian is linear in the direction, so many columns can share one for each score.
    shared = np.array([along(unit) for unit in np.eye(classes)]) if len(columns) > classes else None

    def jacobians() -> Iterator[Array]:
        for column in columns.tolist():
            direction = coef[:, column]
            jacobian = along(direction) if shared is None else np.einsum("l,lkmj->kmj", direction, shared)
            jacobian[:, :, column] += slopes
            yield jacobian

    return effect, delta.errors(model, jacobians())


def _slopes_by_score(coef: Array, block: Block) -> Array:
    """Of each class's mean probability."""
    p = delta.probabilities(coef, block)
    weighted = p * block.weight
    return np.diag(weighted.sum(axis=1)) - times_transposed(weighted, p)


def _slope_jacobian(coef: Array, direction: Array, block: Block) -> Array:
    return delta.slope_jacobian(block.design, delta.probabilities(coef, block), block.weight, direction)


def _of_settings(
    model: Record,
    rows: Rows,
    references: distributions.References,
    name: str,
    settings: Sequence[responses.Setting],
    terms: Sequence[Term],
) -> _Effects:
    """The change from the first level or step to each of the others."""
    effect, se = compare(model, rows, name, [setting.value for setting in settings], "difference")
    joint, count = references.of(responses.places_of(model.spec, terms)), len(settings) - 1
    return _Effects(
        [f"{name}[{own.label}]" if np.isnan(own.start) else name + own.label for own in settings[1:]],
        effect[:, 0],
        se[:, 0] * joint.error_factor,
        np.full(count, joint.df),
        np.full(count, joint.note, object),
    )


class _Curve(NamedTuple):
    name: str
    terms: list[tuple[Term, range]]  # those that can have a slope, with their design columns
    nudge: responses.Nudge


def _of_curves(
    model: Record, rows: Rows, references: distributions.References, inputs: dict[str, list[Term]]
) -> dict[str, _Effects]:
    """The mean slopes of numbers that go through any terms, in one pass."""
    if not inputs:
        return {}
    spec, coef, curves = model.spec, model.centred_coef, []
    for name, terms in inputs.items():
        sloped = [(t, spec.fitted_of[t.name]) for t in terms if t.width and not isinstance(t, CodedTerm)]
        span = 0.0 if model.extents is None else np.ptp(model.extents[spec.schema.features.index(name)])
        curves.append(_Curve(name, sloped, responses.Nudge.of(rows.column(name), span)))
    shape = len(curves), model.n_probabilities, 1 + coef.size
    of_block = (
        partial(_ordinal_sums, model, curves) if model.ordinal else partial(_curve_sums, coef, curves, shape)
    )
    with np.errstate(invalid="ignore"):
        sums = rows.total(of_block, shape[1], int(np.prod(shape)))
    effects, jacobians = sums[..., 0], sums[..., 1:]
    se = delta.errors(model, jacobians)
    found = {}
    for (name, terms), effect, error in zip(inputs.items(), effects[:, None], se[:, None], strict=True):
        joint = references.of(responses.places_of(spec, terms))
        note = np.array([_NO_SLOPE if np.isnan(effect).any() else joint.note], object)
        found[name] = _Effects([name], effect, error * joint.error_factor, np.array([joint.df]), note)
    return found


def _curve_sums(coef: Array, curves: list[_Curve], shape: tuple[int, int, int], block: Block) -> Array:
    """For each curve and class: the effect, then its flattened Jacobian."""
    assert block.columns is not None
    p, out = delta.probabilities(coef, block), np.zeros(shape)
    for curve, result in zip(curves, out, strict=True):
        direction, jacobian = np.zeros(p.shape), np.zeros((len(p), *coef.shape))
        for term, columns in curve.terms:
            slopes = responses.slopes(term, block.columns.by_name(), curve.name, curve.nudge)
            moving, own = _design_of_slopes(*slopes, len(columns)), coef[:, columns.start : columns.stop]
            direction += moving.times(np.pad(own, [(0, 0), (1, 0)])).T  # the intercept has no slope
            direct = delta.probability_jacobian(moving, p, block.weight)[:, :, 1:]
            jacobian[:, :, columns.start : columns.stop] = direct
            result[:, 0] += np.einsum("kmj,mj->k", direct, own)
        result[:, 1:] = (jacobian + delta.slope_jacobian(block.design, p, block.weight, direction)).reshape(
            len(p), -1
        )
    return out


def _ordinal_sums(model: Record, curves: list[_Curve], block: Block) -> Array:
    """`_curve_sums` for ordered classes."""

    def moving(curve: _Curve) -> Iterator[tuple[Design, range]]:
        assert block.columns is not None
        for term, columns in curve.terms:
            slopes = responses.slopes(term, block.columns.by_name(), curve.name, curve.nudge)
            yield _design_of_slopes(*slopes, len(columns)), columns

    return np.array([ordinal_delta.slope_sums(model, block, list(moving(curve))) for curve in curves])


def _design_of_slopes(places: Array | None, values: Array, width: int) -> Design:
    count, rows = values.shape
    if places is None:
        return design_of(rows, np.zeros(count), values.T)
    from scipy.sparse import csr_array

    columns = np.broadcast_to(places, values.shape).T.ravel()
    matrix = csr_array((values.T.ravel(), columns, count * np.arange(rows + 1)), (rows, width))
    return design_of(rows, np.zeros(0), sparse=sparse_rows(matrix))
