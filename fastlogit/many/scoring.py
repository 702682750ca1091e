"""The probabilities that many fits give new rows."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.errors import FastlogitWarning, InputError, listing, warn
from fastlogit.functions import sigmoid
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_lengths
from fastlogit.inputs.features import Features, as_frame, collected
from fastlogit.inputs.levels import translate
from fastlogit.inputs.missing import check_complete
from fastlogit.inputs.options import choice
from fastlogit.kernels.matrix.passes import SIGMOID
from fastlogit.kernels.runtime import threads
from fastlogit.many.general import OK
from fastlogit.many.keys import NO_GROUP, key_names, read_groups, rows_by_group
from fastlogit.many.record import FitsRecord
from fastlogit.many.rows import as_input, joined, take_features
from fastlogit.many.stack import ABSENT, Stack, level_columns, own_scores
from fastlogit.model.fitted import Model
from fastlogit.model.scoring import UNSEEN, read_rows, refuse_rows
from fastlogit.rows.streams import as_files, is_files, score_files

_ROWS_IN_TASK = 1 << 15


def probability(fits: FitsRecord, X: Any, by: Any, offset: Any, unseen: str, unseen_group: str) -> Array:
    choice(unseen, "unseen", UNSEEN)
    choice(unseen_group, "unseen_group", ("error", "nan"))
    if not fits.examples:
        raise InputError("Every fit failed, so there is no model to score with. See .status.")
    if fits.kind != "group" and by is not None:
        raise InputError(f"These fits are by {fits.kind}, so each scores every row. Leave by= out.")
    by = list(fits.by) if by is None and fits.by else by
    score = partial(_score, fits, by=by, offset=offset, unseen=unseen, unseen_group=unseen_group)
    with warnings.catch_warnings(record=True, action="always", category=FastlogitWarning) as remarks:
        if is_files(X):
            column = (
                offset
                if isinstance(offset, str)
                else fits.examples[0].offset_column
                if offset is None
                else None
            )
            files = as_files(X, fits.examples[0].spec.schema.na)
            out = score_files(files, known_values(fits, key_names(by)), column, score)
        else:
            out = score(X)
    if remarks:
        warn(f"{remarks[0].message}{f' So it was for {len(remarks) - 1:,} more fits.' * (len(remarks) > 1)}")
    return out


def known_values(fits: FitsRecord, keys: list[str]) -> dict[str, list[Any] | None]:
    """For each column that some fit reads: the values of a category, or None for numbers."""
    found: dict[str, dict[Any, None] | None] = {}
    for model in fits.examples:
        for name, values in model.spec.schema.known_values.items():
            found[name] = None if values is None else (found.get(name) or {}) | dict.fromkeys(values)
    known = {name: None if values is None else list(values) for name, values in found.items()}
    return known | {name: key.levels for name, key in zip(keys, fits.keys, strict=False)}


def _score(fits: FitsRecord, X: Any, by: Any, offset: Any, unseen: str, unseen_group: str) -> Array:
    X, by, offset = computed_together(collected(X), by, offset)
    if fits.kind != "group":
        return _of_every_fit(fits, X, offset, unseen)
    example = fits.examples[0]
    features, offset = read_rows(example, X, offset)
    features, (codes, place_of) = joined(features), _places(fits, X, by, unseen_group)
    check_lengths(X=range(features.rows), by=codes)
    out = np.empty((features.rows, len(fits.classes)) if fits.classes else features.rows)
    scored = np.zeros(features.rows, bool)
    if fits.stacks and features.sparse is None:
        (stack,), home_of = fits.stacks, np.append(fits.homes[:, 1], -1).astype(np.int32)[place_of]
        score = partial(_score_stacked, stack, translate(codes, home_of), features, offset, out, scored)
        threads.run(score, threads.spans(features.rows, _ROWS_IN_TASK))
    if scored.all():  # a finite score has shown that its row is complete
        return out
    check_complete(features, example.spec.schema.gapped, offset=offset)
    out[~scored], places = np.nan, translate(codes, place_of)
    left = np.flatnonzero(~scored & (places != NO_GROUP))
    order, edges = rows_by_group(places[left], len(fits))
    for place in np.flatnonzero(np.diff(edges)).tolist():
        rows = left[order[edges[place] : edges[place + 1]]]
        own_offset = None if offset is None else offset[rows]
        out[rows] = _of_one_fit(fits, place, as_input(take_features(features, rows)), own_offset, unseen)
    return out


def _places(fits: FitsRecord, X: Any, by: Any, unseen_group: str) -> tuple[Array, Array]:
    """Each row's code, and for each code the place of its fit, if that succeeded. `NO_GROUP` comes last."""
    frame = as_frame(X)
    names = (
        list(fits.by)
        if isinstance(by, list) and by == list(fits.by)
        else key_names(by, frame.names if frame else ())
    )
    labels, codes = read_groups(X, by, names, fits.examples[0].spec.schema.na)
    places = list(map(fits.place_of, labels))
    remedy = 'Correct the data, or pass unseen_group="nan" to give those rows NaN.'
    if unseen_group == "error" and None in places:
        unknown = [label for label, place in zip(labels, places, strict=True) if place is None]
        raise InputError(f"There is no fit for the groups {listing(unknown)}. {remedy}")
    if unseen_group == "error" and codes.min(initial=0) == NO_GROUP:
        raise InputError(f"The group of row {np.argmax(codes == NO_GROUP)} is missing. {remedy}")
    table = np.array([NO_GROUP if place is None else place for place in [*places, None]], np.int32)
    table[fits.codes[table] != OK] = NO_GROUP
    return codes, table


def _score_stacked(
    stack: Stack,
    homes: Array,
    features: Features,
    offset: Array | None,
    out: Array,
    scored: Array,
    span: slice,
) -> None:
    """Mark the rows that need no model of their own as `scored`. `homes` has each one's row in the stack."""
    spec, plain, homes = stack.template.spec, homes[span] >= 0, np.maximum(homes[span], 0, dtype=np.int64)
    scores = own_scores(spec, features, span, homes, stack.centres, stack.coef)
    if offset is not None:
        with np.errstate(all="ignore"):
            scores += offset[span]
    plain &= np.isfinite(scores)
    for columns in level_columns(spec, features, span):
        plain &= (columns >= 0) & (stack.roles[homes, columns] != ABSENT)
    sigmoid(scores, out=out[span])
    scored[span] = plain


def _of_one_fit(fits: FitsRecord, place: int, X: Any, offset: Any, unseen: str) -> Array:
    model = fits.model_at(place)
    if isinstance(X, dict) and model.spec.schema.names is None:  # an array's columns go by position
        X = np.column_stack(list(X.values()))
    try:
        p = model.probability(X, offset=offset, unseen=unseen)
    except InputError as error:
        raise InputError(f"In the fit for {fits.names[place]!r}: {error}") from None
    return _by_class(fits, model, p) if fits.classes else p


def _by_class(fits: FitsRecord, model: Model, p: Array) -> Array:
    """A class that the fit did not have gets no probability."""
    if p.ndim == 1:
        p = np.column_stack([p if label == model.pos_label else 1 - p for label in model.labels])
    out = np.zeros((len(p), len(fits.classes)))
    out[:, [fits.classes.index(label) for label in model.labels]] = p
    return out


def _of_every_fit(fits: FitsRecord, X: Any, offset: Any, unseen: str) -> Array:
    found: dict[int, Array] = {}
    for stack in () if fits.classes else fits.stacks:
        with suppress(InputError):  # each fit's own model says what is wrong, or what `unseen` does
            places, p = _of_stack(stack, X, offset)
            if np.array_equal(places, np.arange(len(fits))):
                return p
            found |= zip(places.tolist(), p.T, strict=True)
    out = None
    for place in np.flatnonzero(fits.codes == OK).tolist():
        p = found[place] if place in found else _of_one_fit(fits, place, X, offset, unseen)
        out = np.full((len(fits), *p.shape), np.nan) if out is None else out
        out[place] = p
    assert out is not None
    return out.swapaxes(0, 1)


def _of_stack(stack: Stack, X: Any, offset: Any) -> tuple[Array, Array]:
    """The places of the fits that share one design, and their probabilities from one read of X."""
    features, offset = read_rows(stack.template, X, offset)
    alike = (stack.centres == stack.centres[0]).all(axis=1) & (stack.roles != ABSENT).all(axis=1)
    if not alike.any():
        return stack.places[:0], np.zeros((features.rows, 0))
    spec = replace(stack.template.spec, centre=stack.centres[0])
    p, finite = spec.times(features, stack.coef[alike], offset, SIGMOID)
    if not finite:
        refuse_rows(stack.template, features, offset)
    return stack.places[alike], p
