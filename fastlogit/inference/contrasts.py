"""What changes in the mean probability when every row is given one value of an input, and then another."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError, listing
from fastlogit.inference import delta, distributions, responses
from fastlogit.inference.means import mean_sums, scores_of, sums_shape
from fastlogit.inference.responses import Setting
from fastlogit.inference.scenarios import Rows, in_memory, input_named, read_rows
from fastlogit.inference.shifts import Entries, compare_shifts
from fastlogit.inference.tables import remarks, wald_columns
from fastlogit.inputs.arrays import Array, is_missing
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.features import as_level
from fastlogit.inputs.labels import class_codes, observed_levels
from fastlogit.inputs.levels import factorize
from fastlogit.inputs.options import choice
from fastlogit.model.record import Record
from fastlogit.table import Table
from fastlogit.terms.category import MISSING
from fastlogit.terms.term import Term
from fastlogit.terms.traits import is_gap

SCALES = ("difference", "ratio", "odds_ratio")
_MOST_GROUP_NUMBERS = 1 << 26  # in the Jacobians of all the groups


def contrast(
    model: Record,
    X: Any,
    column: Any,
    values: Any,
    scale: str,
    by: Any,
    weight: Any,
    offset: Any,
    level: float,
) -> Table:
    name, scale = input_named(model, column), choice(scale, "scale", SCALES)
    X, weight, offset, groups = in_memory(model, X, weight, offset, groups=by)
    rows, terms = read_rows(model, X, weight, offset).as_shares(), responses.terms_by_input(model.spec)[name]
    labels: list[Any] = [None]
    if by is not None:
        check_aligned(X=X, by=groups)
        rows, labels = _grouped(model, rows, groups)
    first, *rest = (
        _usual_settings(model, rows, name, terms) if values is None else _settings(model, name, values)
    )
    estimate, se = compare(model, rows, name, [each.value for each in (first, *rest)], scale)
    joint = distributions.References(model).of(responses.places_of(model.spec, terms))
    # The table runs by class, then by group, then by contrast.
    estimate, se = estimate.T.ravel(), se.T.ravel() * joint.error_factor
    in_class, in_group, in_contrast = np.indices((model.n_probabilities, len(labels), len(rest))).reshape(
        3, -1
    )
    se[se == 0] = np.nan  # the model cannot tell the two apart, which is no proof that they are alike
    df = np.full(len(estimate), joint.df)
    wald = wald_columns(estimate, se, level, df)
    low, high = wald["ci_low"], wald["ci_high"]
    if scale != "difference":  # tested as logarithms, which keeps an interval above zero
        with np.errstate(over="ignore"):
            estimate, low, high = np.exp([estimate, low, high])
        se = se * estimate
    results = {"estimate": estimate, "se": se, "ci_low": low, "ci_high": high, "p_value": wald["p_value"]}
    results |= remarks(df, np.full(len(df), joint.note, object))
    names = {"class": model.classes[in_class]} if model.n_probabilities > 1 else {}
    if by is not None:
        heading = by if isinstance(by, str) and by not in (*results, "class", "contrast") else "group"
        names[heading] = np.fromiter(labels, object)[in_group]
    names["contrast"] = np.array([f"{each.label} vs {first.label}" for each in rest], object)[in_contrast]
    return Table(names | results)


def _grouped(model: Record, rows: Rows, by: Any) -> tuple[Rows, list[Any]]:
    """With weights that sum to 1 in each group. Groups without weight are left out."""
    if isinstance(by, str):
        raise InputError(f"by={by!r} names a column, but X has no column names. Pass the values instead.")
    coded = factorize(by, "by")
    check_lengths(X=rows, by=coded.codes)
    labels = observed_levels(coded)
    if len(labels) * model.n_probabilities * model.centred_coef.size > _MOST_GROUP_NUMBERS:
        raise InputError(f"by has {len(labels):,} groups, too many for a model of this size. Pool them.")
    group = class_codes(coded, labels).astype(np.int64)
    totals = np.bincount(group, rows.weight, len(labels))
    weight = rows.weight / np.where(totals > 0, totals, 1)[group]
    group = (np.cumsum(totals > 0) - 1).clip(0)[group]
    labels = [labels[j] for j in np.flatnonzero(totals)]
    return replace(rows, weight=weight, group=group, groups=len(labels)), labels


def _usual_settings(model: Record, rows: Rows, name: str, terms: Sequence[Term]) -> list[Setting]:
    """The levels or steps; 0 and 1 for a flag; or else each row's own value, and one more."""
    if len(settings := responses.settings_of(model, name, terms)) == 1:
        raise InputError(f"Column {name!r} has only one level, so there is nothing to compare.")
    if settings:
        return settings
    x = np.asarray(rows.column(name), float)
    fixed = is_gap(model.spec, name, x)
    extent: Any = [] if model.extents is None else model.extents[model.spec.schema.features.index(name), ::2]
    if np.isin(extent, (0, 1)).all() and (fixed | (x == 0) | (x == 1)).all():
        return [Setting("0", 0.0), Setting("1", 1.0)]
    return [Setting(name, x), Setting(f"{name} + 1", x + ~fixed)]


def _settings(model: Record, name: str, values: Any) -> list[Setting]:
    listed = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | set | frozenset)
    if not listed or len(given := [None if is_missing(v) else as_level(v) for v in values]) < 2:
        raise InputError(
            f"values must list two or more values of {name!r}, the first to compare with, not {values!r}."
        )
    if category := model.spec.schema.categories.get(name):
        given = [MISSING if value is None else value for value in given]
        category.check_known(given, "Choose values among those.")
    elif not all(value is None or (isinstance(value, Real) and math.isfinite(value)) for value in given):
        raise InputError(f"Column {name!r} holds numbers, so values must be finite numbers, not {values!r}.")
    return [Setting(MISSING if value is None else str(value), value) for value in given]


def compare(model: Record, rows: Rows, name: str, values: Sequence[Any], scale: str) -> tuple[Array, Array]:
    """Each later value against the first, and the error: by value, group and class. Ratios are logarithms."""
    terms = responses.terms_by_input(model.spec)[name]
    only_shifts = all(len(term.inputs) == 1 for term in terms) and not np.ndim(values[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        if model.spec.is_matrix or not only_shifts:  # a sparse matrix has no design of some of its terms
            return _pass_by_pass(model, rows, name, terms, values, scale)
        entries = Entries.at(model, name, terms, values)
        if len(faulty := np.flatnonzero(~np.isfinite(entries.numbers).all(axis=1))):
            raise _outside_domain(name, terms, values[faulty[0]])
        return compare_shifts(model, rows, terms, entries, scale)


def _pass_by_pass(
    model: Record, rows: Rows, name: str, terms: Sequence[Term], values: Sequence[Any], scale: str
) -> tuple[Array, Array]:
    shape = sums_shape(model, rows.groups, model.centred_coef.size)
    estimates = np.empty((len(values) - 1, rows.groups, model.n_probabilities))

    def at(value: Any) -> tuple[Array, Array]:
        def of_block(block: Block) -> Array:
            if not np.isfinite(scores := scores_of(model.centred_coef, block)).all():
                raise _outside_domain(name, terms, value)
            return mean_sums(model, rows.groups, scores, block)

        return delta.on_scale(
            scale, rows.with_column(name, value).total(of_block, shape[1], math.prod(shape))
        )

    def jacobians() -> Iterator[Array]:
        first, first_jacobian = at(values[0])
        for estimate, value in zip(estimates, values[1:], strict=True):
            mean, jacobian = at(value)
            estimate[:] = mean - first
            yield from jacobian - first_jacobian

    return estimates, delta.errors(model, jacobians()).reshape(estimates.shape)


def _outside_domain(name: str, terms: Sequence[Term], value: Any) -> InputError:
    given = "one higher" if np.ndim(value) else "missing" if value is None else repr(value)
    return InputError(
        f"{listing([term.name for term in terms])} cannot be computed where {name!r} is {given}. "
        "Pass other values=."
    )
