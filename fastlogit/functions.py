"""The pieces of a logistic regression as plain functions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import block_spans
from fastlogit.design.design import design_of
from fastlogit.design.source import Source
from fastlogit.errors import InputError, listing
from fastlogit.families import Binomial, Multinomial
from fastlogit.inputs.arrays import Array, as_numbers, as_row_values, comes_from, computed_together, position
from fastlogit.inputs.checks import check_aligned, check_finite, check_lengths, check_weights, summarise
from fastlogit.inputs.features import Features, read_features
from fastlogit.inputs.labels import MAX_CLASSES, class_codes, observed_levels, positive_class, positive_rows
from fastlogit.inputs.levels import Coded, factorize, sort_levels
from fastlogit.inputs.missing import check_complete
from fastlogit.kernels import elementwise
from fastlogit.kernels.matrix import passes, products
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.solver.objective import Objective
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.training.batch import read_target

_ONE_THREAD = 1 << 17  # so many values take less time than waking a thread saves


def sigmoid(z: Any, out: Array | None = None) -> Any:
    """1 / (1 + e^−z): from log-odds to a probability."""
    return _map(elementwise.sigmoid, z, "z", out)


def log_sigmoid(z: Any) -> Any:
    """The logarithm of `sigmoid(z)`, accurate in both tails."""
    return _map(elementwise.log_sigmoid, z, "z")


def logit(p: Any) -> Any:
    """ln(p / (1 − p)): from a probability to log-odds."""
    return _map(elementwise.logit, p, "p")


def odds(p: Any) -> Any:
    """p / (1 − p)."""
    return _map(elementwise.odds, p, "p")


def _result_dtype(array: Array) -> Any:
    return array.dtype if array.dtype.kind == "f" else np.float64


def _map(kernel: Callable[..., bool | None], values: Any, name: str, out: Array | None = None) -> Any:
    if type(values) is not np.ndarray and out is None and hasattr(values, "map_blocks"):
        return values.map_blocks(partial(_map, kernel, name=name), dtype=_result_dtype(values))
    array = as_numbers(values, name)
    if out is None and array.ndim == 1 and len(array) <= _ONE_THREAD:
        result = np.empty(len(array), _result_dtype(array))
        verdict = kernel(describe(array), result)
    else:
        result, verdict = _map_on_pool(kernel, array, out)
    if verdict is False:
        index = np.argwhere((array < 0) | (array > 1))[0]
        raise InputError(
            f"{name} must hold probabilities from 0 to 1, but is {array[tuple(index)]} in {position(index)}. "
            "For log-odds, apply sigmoid first."
        )
    if out is None:
        return result if result.ndim else result[()]
    if result is not out:
        out[...] = result
    return out


def _map_on_pool(kernel: Callable[..., bool | None], array: Array, out: Array | None) -> tuple[Array, bool]:
    """The result, in `out` if that can be written directly, and whether the kernel accepted every value."""
    order: Any = "F" if array.ndim > 1 and array.flags.f_contiguous else "C"
    if out is None or not _can_fill(out, array, order):
        out = np.empty(array.shape, _result_dtype(array), order)
    values, flat = array.reshape(-1, order=order), out.reshape(-1, order=order)
    size = SPAN_ROWS if len(flat) <= _ONE_THREAD else min(SPAN_ROWS, len(flat) // 16 * 8 + 8)
    verdicts = threads.run(
        lambda part: kernel(describe(values[part]), flat[part]), threads.spans(len(flat), size)
    )
    return out, False not in verdicts


def _can_fill(out: Any, array: Array, order: str) -> bool:
    """Whether a kernel can write straight into `out`, which must be fit to hold the result in any case."""
    if not (
        isinstance(out, np.ndarray)
        and out.shape == array.shape
        and out.dtype.kind == "f"
        and out.flags.writeable
    ):
        raise InputError(f"out must be a writable float array of shape {array.shape}.")
    in_place = (
        out.ctypes.data == array.ctypes.data and out.strides == array.strides and out.dtype == array.dtype
    )
    plain = type(out) is np.ndarray and out.dtype in (np.float32, np.float64) and out.flags.aligned
    return plain and out.flags[order] and (in_place or not np.may_share_memory(out, array))  # type: ignore[index]


def softmax(Z: Any) -> Array:
    """Probabilities from scores, along the last axis. A row with NaN or +∞ gives NaN."""
    if hasattr(Z, "map_blocks") and Z.ndim and Z.numblocks[-1] == 1:
        return Z.map_blocks(softmax, dtype=_result_dtype(Z))
    array = as_numbers(Z, "Z")
    if not array.ndim or not array.shape[-1]:
        raise InputError(
            f"Z must have a score for each class along its last axis, but has shape {array.shape}."
        )
    matrix, zeros = array.reshape(-1, array.shape[-1]), np.zeros(array.shape[-1])
    out: Array = np.empty(matrix.shape, _result_dtype(array))
    design = design_of(len(matrix), zeros, matrix)
    tile_rows = design.tile_rows(0)

    def fill(rows: slice) -> None:
        numeric, _, _, span = design.cut(rows).kernel_arguments(tile_rows)
        passes.softmax(numeric, span, products.workspace(tile_rows, len(zeros)), out[rows])

    threads.run(fill, block_spans(len(matrix), 6 * len(zeros)))
    return out.reshape(array.shape)


def _linear_model(X: Any, coef: Any, intercept: Any) -> tuple[Features, ModelSpec, Array, bool]:
    """X, its spec, a row of coefficients for each score, and whether `coef` was a single vector."""
    slopes, intercepts = as_numbers(coef, "coef"), as_numbers(intercept, "intercept")
    single = slopes.ndim < 2
    width = slopes.shape[-1] if slopes.ndim else 1
    stacked = np.empty((1 if single else len(slopes), 1 + width))
    if slopes.ndim > 2 or not len(stacked) or intercepts.shape not in ((), (1,), stacked.shape[:1]):
        raise InputError(
            "coef must have shape (p,) with one intercept, or (K, p) with K, "
            f"not {slopes.shape} with {intercepts.shape}."
        )
    stacked[:, 0], stacked[:, 1:] = intercepts, slopes
    features = read_features(X)
    if features.width != width:
        if features.matrix is None or np.ndim(X) != 1 or features.rows != width:
            raise InputError(f"X has {features.width:,} columns but coef has {width:,}: they must match.")
        features = Features(1, features.matrix.T)
    if features.names is not None and hasattr(coef, "iloc"):
        names = [str(name) for name in coef.axes[-1]]
        if names != features.names and set(names) == set(features.names):
            raise InputError("coef names the columns of X in another order. Reorder it with coef[X.columns].")
    return features, ModelSpec(Schema(width), np.zeros(0)), stacked, single


def _explain_not_finite(features: Features, stacked: Array, offset: Array | None = None) -> InputError:
    check_finite(stacked[:, 0], "intercept")
    check_finite(stacked[:, 1:].squeeze(0) if len(stacked) == 1 else stacked[:, 1:], "coef")
    check_complete(features, offset=offset)
    return InputError("X and coef are so large that the log-odds overflow. Check their units.")


def log_odds(X: Any, coef: Any, intercept: Any = 0.0) -> Array:
    """X · coef + intercept, in float64. A `coef` of shape (K, p) gives (n, K). Lazy for a Dask X."""
    if type(X) is not np.ndarray and comes_from(X, "dask") and X.ndim == 2:
        from fastlogit.rows.dask_parts import map_rows

        meta = log_odds(
            np.empty((0, X.shape[1] if hasattr(X, "chunks") else len(X.columns))), coef, intercept
        )
        return map_rows(X, partial(log_odds, coef=coef, intercept=intercept), meta)
    features, spec, stacked, single = _linear_model(X, coef, intercept)
    out, finite = spec.times(features, stacked, None, passes.IDENTITY)
    if not finite:
        raise _explain_not_finite(features, stacked)
    return out[:, 0] if single else out


def _outcome(y: Any, outputs: int, pos_label: Any, classes: Any) -> Array:
    """The share of events for one score, else each row's class number."""
    classes = None if classes is None else np.asarray(classes, object).ravel().tolist()
    if outputs > 1 and pos_label is not None:
        raise InputError("pos_label needs a coef of shape (p,). Order the rows of this one with classes=.")
    if outputs == 1 and classes is not None:
        class_codes(factorize(y, "y", most=MAX_CLASSES), classes)
        pos_label = positive_class(classes, pos_label)
    if outputs == 1:
        shares, summary = read_target(y, labels_only=pos_label is not None)
        if pos_label is None and summary is not None and not isinstance(shares, Coded):
            return shares if np.isfinite(summary.total) else positive_rows(y, pos_label)
        return positive_rows(y, pos_label)
    coded = factorize(y, "y", most=max(outputs, MAX_CLASSES))
    if classes is None and set(coded.levels) <= set(range(outputs)) and not coded.declared:
        classes = range(outputs)
    elif classes is None:
        classes = coded.levels if len(coded.levels) == outputs else observed_levels(coded)
        if coded.declared and classes != sort_levels(classes):
            raise InputError(
                f"y declares the order {listing(classes)}, but the rows of a model's coef are sorted "
                f"by class. Say which order coef has, as with classes={sort_levels(classes)!r}."
            )
        classes = range(outputs) if set(classes) <= set(range(outputs)) else sort_levels(classes)
    if len(classes) != outputs:
        raise InputError(
            f"coef has {outputs} rows, for {len(classes):,} classes. List them in order with classes=."
        )
    return class_codes(coded, list(classes))


class Gradient(NamedTuple):
    """The derivatives of the mean log loss, and that loss."""

    coef: Array
    intercept: Any
    loss: float


def gradient(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = 0.0,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    pos_label: Any = None,
    classes: Any = None,
) -> Gradient:
    """The gradient of the mean log loss. For a `coef` of shape (K, p), `classes` orders its rows."""
    X, y, sample_weight, offset = computed_together(X, y, sample_weight, offset)
    check_aligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
    features, spec, stacked, single = _linear_model(X, coef, intercept)
    outcome = _outcome(y, len(stacked), pos_label, classes)
    weight = as_row_values(sample_weight, "sample_weight", features.rows)
    shift = as_row_values(offset, "offset", features.rows)
    rows = check_lengths(X=range(features.rows), y=outcome, sample_weight=weight, offset=shift)
    if shift is not None and len(stacked) > 1:
        raise InputError("An offset needs two classes, and so a coef of shape (p,). Leave it out.")
    if shift is not None and not np.isfinite(summarise(shift).total):
        check_finite(shift, "offset")
    if not (total := rows if weight is None else check_weights(weight).total):
        raise InputError("The mean loss needs at least one row with a weight above zero.")
    source = Source.of(Block(spec.design(features), outcome, weight, shift))
    # Two rows of coefficients are a softmax too.
    point = Objective(source, Multinomial(len(stacked)) if len(stacked) > 1 else Binomial()).at(
        stacked.ravel()
    )
    if not (math.isfinite(point.loss) and np.isfinite(point.gradient).all()):
        raise _explain_not_finite(features, stacked, shift)
    mean = point.gradient.reshape(stacked.shape) / total
    return (
        Gradient(mean[0, 1:], float(mean[0, 0]), point.loss / total)
        if single
        else Gradient(mean[:, 1:], mean[:, 0], point.loss / total)
    )
