"""Each input column's share of a row's log-odds, against the training mean, and the largest shares."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, comes_from
from fastlogit.inputs.features import Features
from fastlogit.inputs.options import as_count
from fastlogit.kernels.inputs.scans import translate
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.kernels.terms.bins import bin_values
from fastlogit.kernels.terms.reasons import take_largest
from fastlogit.model import scoring
from fastlogit.model.binned_rows import warn_of_new_gaps
from fastlogit.model.record import Record
from fastlogit.production.limits import check_log_odds
from fastlogit.table import Table
from fastlogit.terms.encoding import rows_of
from fastlogit.terms.term import CodedTerm, Columns, NumericTerm, ScatteredTerm, Term
from fastlogit.terms.weights import by_choice, design_columns
from fastlogit.terms.woe import Woe

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model

OFFSET = "(offset)"
_BLOCK_NUMBERS, _CACHED_NUMBERS = 500_000, 80_000
_LEAST_BLOCK_ROWS = 1000  # where each term costs a call in Python
_LEAST_REASON = 1e-12  # a smaller contribution is rounding, as that of a constant column is

# Writes a term's centred part of the log-odds, for a span of rows with these columns.
Part = Callable[[slice, Columns, Array], None]
# Writes the contributions of some rows, with a row for each input column.
Fill = Callable[[Array], None]


def contributions(model: "Model", X: Any, offset: Any, unseen: str) -> Table:
    _check(model, X, "A table of contributions")
    shares = model._apply(partial(_shares, model, unseen), X, offset)
    return Table(dict(zip([*model.features, OFFSET], shares.T, strict=False)))


def reasons(model: "Model", X: Any, top: int, unseen: str) -> Table:
    places, names = reason_places(model, X, top, unseen), np.array([*model.features, None], object)
    return Table(
        {name: names.take(own, mode="clip") for name, own in zip(reason_names(top), places.T, strict=True)}
    )


def reason_names(top: int) -> list[str]:
    return [f"reason_{rank + 1}" for rank in range(top)]


def reason_places(model: "Model", X: Any, top: int, unseen: str) -> Array:
    """(rows, top) places among the model's features; their number where a row has no more reasons."""
    _check(model, X, "A table of reasons")
    top = as_count(top, "top")
    # An offset has no training mean to be above, so it is never a reason.
    return model._apply(partial(_largest, model, top, unseen), X, 0 if model.has_offset else None)


def _check(model: Record, X: Any, what: str) -> None:
    check_log_odds(model, what)
    if model.centred_means is None:
        raise InputError(
            f"{what} needs the means of the training rows, which a model file of version 1 does not hold. "
            "Fit the model again on the same rows, and save it."
        )
    if comes_from(X, "dask"):
        raise InputError(f"{what} is made in memory. Pass X.compute(), or one partition at a time.")


def _shares(model: Record, unseen: str, X: Any, offset: Any) -> Array:
    features, offset = scoring.rows_to_score(model, X, offset, unseen)
    width = model.spec.schema.width
    out = np.empty((width + (offset is not None), features.rows))
    if offset is not None:
        out[width] = offset
        if not np.isfinite(offset).all():
            scoring.refuse_rows(model, features, offset)

    _each_block(model, features, lambda span, fill: fill(out[:width, span]))
    return out.T


def _largest(model: Record, top: int, unseen: str, X: Any, offset: Any) -> Array:
    features, _ = scoring.rows_to_score(model, X, offset, unseen)
    width = model.spec.schema.width
    out = np.full((top, features.rows), width, np.int32)

    def keep(span: slice, fill: Fill) -> None:
        fill(shares := np.empty((width, span.stop - span.start)))
        places = np.empty((min(top, width), shares.shape[1]), np.int32)
        take_largest(shares, _LEAST_REASON, np.empty(LANES), places)
        out[:width, span] = places

    _each_block(model, features, keep)
    return out.T


def _each_block(model: Record, features: Features, use: Callable[[slice, Fill], None]) -> None:
    """For each span of rows, hand over what writes its contributions."""
    spec, width = model.spec, max(1, model.spec.schema.width)
    if spec.is_matrix and features.columns is None:
        write, rows = _of_matrix(model, features), max(1, _CACHED_NUMBERS // width)
    else:
        write, rows = _of_terms(model, features), max(_LEAST_BLOCK_ROWS, _BLOCK_NUMBERS // width)

    def fill(span: slice, shares: Array) -> None:
        with np.errstate(all="ignore"):
            write(span, shares)
            if not np.isfinite(shares.sum(axis=0)).all():
                scoring.refuse_rows(model, features, None)

    if features.rows:
        threads.run(lambda span: use(span, partial(fill, span)), threads.spans(features.rows, rows))
    if spec.chosen is not None:
        warn_of_new_gaps(spec, features)


def _of_matrix(model: Record, features: Features) -> Callable[[slice, Array], None]:
    assert model.centred_means is not None
    centres, means, coef = (
        values[1:, None] for values in (model.spec.centres, model.centred_means, model.centred_coef[0])
    )
    matrix: Any = features.matrix if features.sparse is None else features.sparse.to_scipy()

    def write(span: slice, shares: Array) -> None:
        values = matrix[span] if features.sparse is None else matrix[span].toarray()
        np.subtract(values.T, centres, out=shares)
        shares -= means
        shares *= coef

    return write


def _of_terms(model: Record, features: Features) -> Callable[[slice, Array], None]:
    spec, columns = model.spec, model.spec.columns_of(features)
    for category in spec.schema.categories.values():
        category.codes(columns, refuse_unseen=True)
    place_of = {name: place for place, name in enumerate(spec.schema.features)}
    parts = [(_part(model, term, columns), [place_of[name] for name in term.inputs]) for term in spec.terms]

    def write(span: slice, shares: Array) -> None:
        own, rows = rows_of(columns, span), span.stop - span.start
        values, empty = np.empty(rows), set(place_of.values())
        for fill, places in parts:
            if len(places) == 1 and places[0] in empty:  # most columns have one term, and need no sum
                fill(span, own, shares[places[0]])
            else:
                fill(span, own, values)
                for place in places:
                    shares[place] = values if place in empty else shares[place] + values
            empty.difference_update(places)
        shares[list(empty)] = 0

    return write


def _part(model: Record, term: Term, columns: Columns) -> Part:
    """What each of the term's inputs gets: an equal share."""
    assert model.centred_means is not None
    own = design_columns(model.spec, term)
    coef, centres = model.centred_coef[0, own] / len(term.inputs), model.spec.centres[own, None]
    mean = (coef * model.centred_means[own]).sum()
    if isinstance(term, Woe):
        by_bin = by_choice(term, coef) - (coef * centres[:, 0]).sum() - mean
        if term.category is not None:
            return _looked_up(*term.bins_of(columns), by_bin)
        cuts, special = np.array(term.cuts, float), np.array(term.special, float)
        return lambda _, block, out: bin_values(describe(block[term.inputs[0]]), cuts, special, by_bin, out)
    if isinstance(term, CodedTerm):
        return _looked_up(*term.codes(columns, refuse_unseen=True), coef - mean)

    def fill(_: slice, block: Columns, out: Array) -> None:
        if isinstance(term, ScatteredTerm):
            places, values = term.entries(block, len(out))
            np.einsum("ji,ji->i", coef[places], values, out=out)
        else:
            assert isinstance(term, NumericTerm)
            values = term.computed(block, len(out))
            values -= centres
            np.einsum("j,ji->i", coef, values, out=out)
        out -= mean

    return fill


def _looked_up(codes: Array, table: Array, values: Array) -> Part:
    by_code = values[table]
    return lambda span, _, out: translate(codes[span], by_code, out)
