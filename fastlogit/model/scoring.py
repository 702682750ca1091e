"""A model's scores for new rows."""

import math
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_row_values, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.features import Features, as_frame, collected
from fastlogit.inputs.marks import number_in
from fastlogit.inputs.missing import check_complete, has_missing_level
from fastlogit.inputs.options import as_number, choice
from fastlogit.kernels.matrix.passes import IDENTITY, SOFTMAX
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.model.binned_rows import warn_of_new_gaps
from fastlogit.model.record import Record
from fastlogit.terms.domains import Domains
from fastlogit.terms.one_row import RowScorer
from fastlogit.terms.unseen import replace_unseen

UNSEEN = ("error", "baseline", "other")
_ROW_SCORERS: WeakKeyDictionary[Record, RowScorer] = WeakKeyDictionary()


def read_rows(model: Record, X: Any, offset: Any) -> tuple[Features, Array | None]:
    """For results that the spec alone decides."""
    model.refuse_absorbed("This result needs the effects' own errors, so it")
    return _read_rows(model, X, offset)


def _read_rows(model: Record, X: Any, offset: Any) -> tuple[Features, Array | None]:
    if offset is None and not model.has_offset:
        features = model.spec.schema.read(X)
    else:
        X, offset = computed_together(collected(X), offset)
        features = model.spec.schema.read(X)
        offset = _read_offset(model, X, offset, features.rows)
    if model.spec.schema.categories and has_missing_level(features):
        check_complete(features, model.spec.schema.gapped)
    return features, offset


def _read_offset(model: Record, X: Any, offset: Any, rows: int) -> Array | None:
    frame = as_frame(X)
    model.check_takes_offset()
    if offset is None and frame is not None and model.offset_column in frame.names:
        offset = model.offset_column
    if offset is None or (isinstance(offset, str) and frame is None):
        source = f"give X its column {model.offset_column!r}, or " * (model.offset_column is not None)
        raise InputError(f"This model was fitted with an offset: {source}pass offset= (0 for none).")
    check_aligned(X=X, offset=offset)
    values = as_row_values(frame[offset] if frame and isinstance(offset, str) else offset, "offset", rows)
    check_lengths(X=range(rows), offset=values)
    return values


def scores(model: Record, probability: bool, unseen: str, X: Any, offset: Any = None) -> Array:
    if probability and model.strata is not None:
        model.refuse_strata("A row's own probability")
    if not probability and model.ordinal:  # the intercept is the first cutpoint's
        return _score(model, model.centred_coef, IDENTITY, unseen, X, offset) + model.cutpoints[0]
    may_be_row = model.spec.chosen is not None and offset is None and unseen in UNSEEN
    if may_be_row and math.isfinite(z := _log_odds_of_row(model, X)):
        return np.array([math.exp(min(z, 0)) / (1 + math.exp(-abs(z))) if probability else z])
    return _score(
        model, model.centred_coef, model.family.link if probability else IDENTITY, unseen, X, offset
    )


def _log_odds_of_row(model: Record, X: Any) -> float:
    """Of a dict of plain values, or one row of an array. It is not finite if the usual way must be taken."""
    schema = model.spec.schema
    if type(X) is not dict:
        if type(X) is not np.ndarray or schema.names or X.shape not in ((schema.width,), (1, schema.width)):
            return math.nan
        X = dict(zip(schema.features, X.ravel().tolist(), strict=True))
    if (scorer := _ROW_SCORERS.get(model)) is None:
        numbers_as_marks = any(number_in(mark) is not None for mark in schema.na)
        if (
            len(model.labels) > 2
            or model.has_offset
            or model.absorbed
            or numbers_as_marks
            or not schema.width
        ):
            return math.nan
        scorer = _ROW_SCORERS[model] = RowScorer(model.spec, model.centred_coef[0])
    return scorer.log_odds(X)


def probability_by_class(model: Record, X: Any) -> Array:
    """A column for each class even if there are two: the negative one, then the positive."""
    coef = model.centred_coef
    return _score(model, np.vstack([0 * coef, coef]) if len(coef) == 1 else coef, SOFTMAX, "error", X, None)


def _score(model: Record, coef: Array, link: int, unseen: str, X: Any, offset: Any) -> Array:
    if absorbed := model.absorbed:
        X = collected(X)
        total, limit = absorbed.of_rows(X, choice(unseen, "unseen", UNSEEN), model.spec.schema.na)
    features, offset = rows_to_score(model, X, offset, unseen)
    if absorbed:
        offset = total if offset is None else total + offset
    out, finite = model.spec.times(features, coef, offset, link)
    if not finite:
        refuse_rows(model, features, offset)
    if absorbed:
        out[limit > 0], out[limit < 0] = (np.inf, -np.inf) if link == IDENTITY else (1, 0)
    if model.spec.chosen is not None:
        warn_of_new_gaps(model.spec, features)
    return out[:, 0] if out.shape[1] == 1 else out


def rows_to_score(model: Record, X: Any, offset: Any, unseen: str) -> tuple[Features, Array | None]:
    features, offset = _read_rows(model, X, offset)
    if unseen != "error":
        features = replace_unseen(model.spec.schema, features, choice(unseen, "unseen", UNSEEN))
    return features, offset


def refuse_rows(model: Record, features: Features, offset: Array | None) -> NoReturn:
    """Say why some score is not finite."""
    check_complete(features, model.spec.schema.gapped, offset=offset)
    if model.spec.is_computed:
        Domains.of(model.spec.terms).check(model.spec.columns_of(features), features.rows)
    raise InputError("X has values so large that the log-odds overflow. Check its units.")


def predictions(model: Record, threshold: float | None, unseen: str, X: Any, offset: Any = None) -> Array:
    binary = len(model.labels) == 2
    cut = model.threshold if threshold is None else as_threshold(model, threshold)
    values, classes = scores(model, binary or model.ordinal, unseen, X, offset), model.classes
    classes = classes[::-1] if binary and model.labels[0] == model.pos_label else classes
    out = np.empty(len(values), classes.dtype)

    def decide(rows: slice) -> None:
        places = (values[rows] >= cut).view(np.uint8) if binary else values[rows].argmax(axis=1)
        classes.take(places, out=out[rows], mode="clip")

    threads.run(decide, threads.spans(len(out), SPAN_ROWS // 4))
    return out


def as_threshold(model: Record, threshold: Any) -> float:
    """A probability; or infinity, the end of a curve, at which nothing is positive."""
    model.refuse_strata("A threshold")
    if len(model.labels) > 2:
        raise InputError("A threshold needs two classes. With more, predict gives the most probable one.")
    if isinstance(threshold, float | np.floating) and threshold == np.inf:
        return np.inf
    return as_number(threshold, "threshold", 0, 1)
