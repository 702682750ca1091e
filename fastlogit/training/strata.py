"""The rows of a conditional fit: in the order of their strata, without those that have one outcome."""

import math
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import intercept_design
from fastlogit.design.source import Source
from fastlogit.design.strata import within_strata
from fastlogit.errors import InputError, listing
from fastlogit.families.conditional import Conditional, StrataCounts
from fastlogit.inputs.arrays import Array, comes_from, missing_error
from fastlogit.inputs.features import ColumnRules, Features, as_frame, collected, take
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import names_in
from fastlogit.inputs.strata import NO_STRATUM, column_of, stratum_numbers
from fastlogit.kernels.many.ordering import place_rows
from fastlogit.kernels.matrix.strata import FIRST
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.rows.parts import Part
from fastlogit.rows.streams import as_files, is_files
from fastlogit.training.batch import Reading
from fastlogit.training.prepare import DataOptions, prepare, recipe_of
from fastlogit.training.recipe import formula_in
from fastlogit.training.training import Training

_MOST_TERMS = 5_000  # the Hessian is a whole square
_MOST_DECISIONS = 1 << 26  # events times other rows, in one stratum


@dataclass(frozen=True, kw_only=True)
class StrataTraining(Training):
    """The terms are learned from all the rows, as in R. Only `blocks` is without the dropped strata."""

    within: Source
    stratum_means: Array  # their root mean square, by design column

    @property
    def blocks(self) -> Source:
        return self.within

    @property
    def centres(self) -> Array:
        return self.stratum_means


def prepare_strata(
    X: Any, y: Any, strata: Any, options: DataOptions, cleanup: ExitStack, progress: bool
) -> Training:
    if options.get("class_weight") is not None:
        raise InputError("class_weight has no meaning with strata=, which fixes the events. Leave it out.")
    if options.get("ordinal"):
        raise InputError("strata= takes two classes, not ordered ones. Leave out either it or ordinal=.")
    if callable(X) or comes_from(X, "dask"):
        raise InputError("strata= needs the rows in memory. Pass a frame, an array or a file.")
    X = collected(X)
    column = column_of(X, strata)
    if is_files(X):
        X, y, options = _loaded(X, y, strata, options)
    if (frame := as_frame(X)) and column in frame.names:
        options = options | {"exclude": [*names_in(options.get("exclude")), column]}
    # Terms get the contrasts that go with an intercept, since each stratum has one.
    if formula := formula_in(y, X):
        y = copy(formula)
        y.intercept = True
    training = prepare(X, y, options | {"fit_intercept": True}, cleanup, progress)
    _check(training)
    (batch,), (whole,) = training.batches.held, training.rows.parts.held
    numbers = stratum_numbers(X, strata, len(whole.y) + batch.dropped, training.spec.schema.na)
    if numbers.min() == NO_STRATUM and options.get("missing") != "drop":
        raise missing_error("strata", numbers == NO_STRATUM)
    numbers = numbers if batch.kept is None else numbers[batch.kept]
    return _stratified(training, whole, numbers, column)


def _loaded(X: Any, y: Any, strata: Any, options: DataOptions) -> tuple[Any, Any, DataOptions]:
    """The arguments for the same fit to the files' columns in memory."""
    from fastlogit.rows.whole import training_columns

    if not isinstance(strata, str):
        raise InputError("With a file, strata must be the name of one of its columns.")
    formula, na = formula_in(y, X), as_marks(options.get("na"))
    na = as_marks(getattr(X, "na", None)) if na is None else na
    exclude, categorical = [*names_in(options.get("exclude")), strata], names_in(options.get("categorical"))
    features = [name for name in names_in(options.get("features")) if name not in exclude] or None
    reading = Reading(features, exclude, ColumnRules(), False, False)
    if recipe := recipe_of(X, formula, options):
        reading, categorical = recipe.applied_to(reading), [*categorical, *recipe.categorical]
    files, target = as_files(X, ("",) if na == () else na), formula.target if formula else y
    raw = Part(files, target, options.get("sample_weight"), options.get("offset"), options.get("cluster"))
    columns = training_columns(files, raw, strata, reading.features, categorical, reading.exclude)
    return columns, formula or y, options | {"features": features, "exclude": None, "na": na}


def _check(training: Training) -> None:
    if len(training.classes) > 2 or training.survey.proportions:
        found = "holds proportions" if training.survey.proportions else f"has {listing(training.classes)}"
        raise InputError(
            f"strata= needs two classes, but y {found}. Give each alternative or trial a row of its own, "
            "and let y mark the chosen rows or the cases."
        )
    if not 0 < (terms := len(training.spec.fitted) - 1) <= _MOST_TERMS:
        raise InputError(f"strata= takes 1 to {_MOST_TERMS:,} terms, and this model has {terms:,}.")


def _stratified(training: Training, whole: Block, numbers: Array, column: str | None) -> Training:
    unplaced = int(np.count_nonzero(numbers == NO_STRATUM))
    numbers += 1  # zero is for the rows that take no part
    if whole.weight is not None:
        numbers[whole.weight == 0] = 0
    sizes = np.bincount(numbers)
    events, sizes[0] = np.bincount(numbers[whole.y != 0], minlength=len(sizes)), 0
    used = (events > 0) & (events < sizes)
    if not used.any():
        raise InputError("No stratum has both outcomes, so there is nothing to fit. Check strata= and y.")
    dropped, dropped_rows = int(np.count_nonzero(sizes[~used])), int(sizes[~used].sum())
    sizes, events = sizes[used], events[used]
    if (events * (sizes - events)).max() > _MOST_DECISIONS:
        raise InputError(
            f"A stratum of {sizes[(events * (sizes - events)).argmax()]:,} rows has too many events for the "
            "exact likelihood. Strata this large can each have a coefficient: use absorb= instead."
        )
    spec = replace(training.spec, intercept=False, hidden_intercept=True, centre=0 * training.spec.centre)
    starts, rows = np.cumsum(sizes) - sizes, _rows_in_order(numbers, used, sizes)
    assert whole.columns is not None
    features = whole.columns if rows is None else _reordered(whole.columns, rows)
    y = (whole.y if rows is None else whole.y[rows]).astype(np.uint8)
    by_row = whole.weight, whole.offset, whole.group
    weight, offset, group = (values if rows is None else take(values, rows) for values in by_row)
    y[starts] |= FIRST
    weight = None if weight is None else np.array(weight, float)
    _check_shared(weight, y, "sample_weight", "A weight belongs to a whole stratum; zero drops a row.")
    _check_shared(group, y, "cluster", "Each stratum must lie within one cluster.")
    clusters = training.clusters
    if clusters is not None and group is not None:
        present, group = np.unique(group, return_inverse=True)
        clusters = [clusters[place] for place in present.tolist()]
    within, means = within_strata(Block(spec.design(features), y, weight, offset, group))
    weights = np.ones(len(sizes)) if weight is None else weight[starts]
    changes: dict[str, Any] = {
        "spec": spec,
        "family": Conditional(_null_log_likelihood(y, weight, offset, weights, sizes, events)),
        "survey": replace(training.survey, used_rows=len(y), dropped=training.survey.dropped + unplaced),
        "sample_totals": np.array([(weights * (sizes - events)).sum(), (weights * events).sum()]),
        "clusters": clusters,
        "strata": StrataCounts(column, len(sizes), dropped, dropped_rows),
    }
    changes["survey"].rows -= unplaced
    changes["survey"].one_signed = False  # once centred
    own = {entry.name: getattr(training, entry.name) for entry in fields(training)}
    return StrataTraining(**own | changes, within=within, stratum_means=means)


def _rows_in_order(numbers: Array, used: Array, sizes: Array) -> Array | None:
    """Those of the `used` strata, one stratum after another. None if that is all the rows as they lie."""
    total = int(sizes.sum())
    if total == len(numbers) and (numbers[1:] >= numbers[:-1]).all():
        return None
    places = np.where(used, np.cumsum(used) - 1, len(sizes)).astype(np.int32)
    rows = np.empty(len(numbers), np.int64)
    place_rows(places[numbers], np.append(0, np.cumsum(sizes)), rows)
    return rows[:total]


def _reordered(features: Features, rows: Array) -> Features:
    """`Features.take`, on the pool."""
    if features.columns is not None:
        columns = threads.run(lambda column: take(column, rows), list(features.columns.values()))
        return features._replace(rows=len(rows), columns=dict(zip(features.columns, columns, strict=True)))
    if (matrix := features.matrix) is None or not matrix.flags.c_contiguous:
        return features.take(rows)
    out = np.empty((len(rows), features.width), matrix.dtype)
    threads.run(
        lambda span: matrix.take(rows[span], 0, out[span], "clip"), threads.spans(len(rows), SPAN_ROWS)
    )
    return Features(len(rows), out)


def _check_shared(values: Array | None, y: Array, name: str, remedy: str) -> None:
    if values is not None and ((values[1:] != values[:-1]) & (y[1:] < FIRST)).any():
        raise InputError(f"{name} differs between the rows of a stratum. {remedy}")


def _null_log_likelihood(
    y: Array, weight: Array | None, offset: Array | None, weights: Array, sizes: Array, events: Array
) -> float:
    """With no offset, each choice of a stratum's events is as likely as any other."""
    if offset is not None:
        block = Block(intercept_design(len(y)), y, weight)
        return -Conditional(math.nan).loss_and_residuals(np.array(offset[:, None], float), block)[0]
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, sizes.max() + 1))))
    return -float(
        (weights * (log_factorial[sizes] - log_factorial[events] - log_factorial[sizes - events])).sum()
    )
