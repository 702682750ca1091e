"""The rules that hold for every metric."""

import dataclasses
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl
from fastlogit.kernels.runtime.compile import KERNELS
from tests.metrics.oracles import scored

NAMES = (
    "auroc auroc_interval average_precision best_threshold brier calibration confusion evaluate gains ks "
    "log_loss log_loss_from_logits pr_curve roc_curve"
)
WITH_INTERVALS = ["auroc_interval", "evaluate", "compare_auroc", "calibration", "confusion", "best_threshold"]


def counting(name):
    """The metric, taking weights as counts."""
    return partial(getattr(fl, name), **{"weight_kind": "counts"} if name in WITH_INTERVALS else {})


METRICS = {name: counting(name) for name in NAMES.split()} | {
    "compare_auroc": lambda y, p, **options: counting("compare_auroc")(y, p, p, **options).auroc_b,
    "auroc_by_group": lambda y, p, **options: fl.auroc_by_group(
        y, p, np.zeros(np.shape(p)[:1], int), **options
    ),
}
Y, P = scored(61)
P = (P * 62 + 1).round() / 64  # exact in float16
W = np.random.default_rng(1).integers(0, 4, 61)


@pytest.fixture(params=METRICS)
def metric(request):
    return METRICS[request.param]


def numbers(result):
    """Every number in a result, bar a report's count of rows and its label."""
    if hasattr(result, "to_dict"):
        result = result.to_dict()
    elif dataclasses.is_dataclass(result):
        result = dataclasses.asdict(result)
    if isinstance(result, dict):
        result = [value for name, value in result.items() if name not in ("rows", "pos_label")]
    if isinstance(result, list):
        return [number for item in result for number in numbers(item)]
    return [] if isinstance(result, str) else [np.nan if result is None else result]


def read_only_and_unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


FORMS = [
    np.ndarray.tolist,
    read_only_and_unaligned,
    lambda a: a[:, None],
    lambda a: np.repeat(a[::-1], 2)[::-2],
    lambda a: a.astype(a.dtype.newbyteorder()),
    lambda a: a.astype(object),
    *(lambda a, dtype=dtype: a.astype(dtype) for dtype in (np.float16, np.float32, np.longdouble)),
    np.ma.array,
    pd.Series,
    pd.DataFrame,
    pd.array,
    lambda a: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(a))),
    pl.Series,
    pa.array,
    lambda a: pa.chunked_array([a[:9], a[9:]]),
    lambda a: da.from_array(a, 20),
]


def test_every_form_of_input(metric):
    plain, weighted = numbers(metric(Y, P)), numbers(metric(Y, P, sample_weight=W))
    for form in FORMS:
        assert_array_equal(numbers(metric(form(Y), form(P))), plain)
        assert_array_equal(numbers(metric(form(Y * 1), form(P), sample_weight=form(W))), weighted)
    assert max(len(kernel.signatures) for kernel in KERNELS if ".metrics." in kernel.py_func.__module__) <= 2


def test_every_form_of_label(metric):
    expected, text = numbers(metric(Y, P)), np.where(Y, "a", "b")
    cases = [(Y.astype(code), None) for code in "bBhHiIlLf"]
    cases += [(2 * Y - 1, None), (2 - Y, 1), (~Y, False), (1 - Y, 0), (Y + 2**60, 2**60 + 1), (Y / 4, 0.25)]
    cases += [(form(text), "a") for form in (np.array, list, pd.Series, pd.Categorical, pl.Series, pa.array)]
    cases += [((Y * np.uint8(255)).view(bool), None), (np.array([f" {t}" for t in text], object), " a")]
    for y, pos_label in cases:
        assert_array_equal(numbers(metric(y, P, pos_label=pos_label)), expected)


def test_whole_weights_equal_repeats(metric):
    assert_allclose(
        numbers(metric(Y, P, sample_weight=W)), numbers(metric(Y.repeat(W), P.repeat(W))), rtol=1e-10
    )


@pytest.mark.parametrize("scale", [2.0**-1070, 1e-200, 1e200, 1e305])
def test_the_unit_of_the_weights_does_not_matter(scale):
    def measures(weights):
        report = fl.evaluate(Y, P, sample_weight=weights)
        ranked = report.auroc, report.average_precision, report.ks, report.best_f1.f1, report.best_youden.mcc
        calibration = report.calibration.slope, report.calibration.ece
        return (
            *ranked,
            report.log_loss,
            report.brier,
            report.confusion.mcc,
            *calibration,
            *report.gains["lift"],
        )

    assert_allclose(measures(W * scale), measures(W), rtol=1e-10)
    lopsided = W * np.where(Y, scale, 1.0)
    assert fl.auroc(Y, P, sample_weight=lopsided) == pytest.approx(fl.auroc(Y, P, sample_weight=W), rel=1e-13)


@pytest.mark.parametrize("weighted", [False, True])
def test_any_number_of_threads_gives_the_same_bits(weighted):
    y, p = scored(540_000, decimals=6)
    rng = np.random.default_rng(1)
    options = {"sample_weight": rng.random(len(y)) if weighted else None}
    other, labels, matrix = rng.random(len(y)), rng.integers(0, 3, len(y)), rng.dirichlet([1, 1, 1], len(y))
    results = []
    try:
        for threads in (1, 2, 7):
            fl.set_threads(threads)
            found = fl.evaluate(y, p, **options), fl.compare_auroc(y, p, other, **options)
            results.append(numbers([*found, fl.evaluate(labels, matrix, **options)]))
    finally:
        fl.set_threads(None)
    assert results[0] == results[1] == results[2]


def spoiled(array, value, row=37):
    array = array.astype(float)
    array[row] = value
    return array


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        (Y, spoiled(P, np.nan), {}, "NaN.* row 37"),
        (Y, spoiled(P, -np.nan, 60).astype(np.float32), {}, "NaN.* row 60"),
        (Y, spoiled(P, np.nan), {"sample_weight": W}, "NaN.* row 37"),
        (Y, pl.Series([None, *P[1:]]), {}, "NaN.* row 0"),
        (Y, np.ma.masked_invalid(spoiled(P, np.nan)), {}, "masked.* row 37"),
        (Y, P.astype(str), {}, "real numbers"),
        (Y, P.astype(complex), {}, "real numbers"),
        (Y, P.reshape(-1, 1, 1), {}, "shape"),
        (spoiled(Y, np.nan), P, {}, "y has 1 missing value, the first in row 37"),
        (pd.array([None, *Y[1:]], "boolean"), P, {}, "y has 1 missing value, the first in row 0"),
        (spoiled(Y, 2), P, {}, "two classes"),
        (spoiled(Y, -1), P, {}, "two classes"),
        (Y + 1, P, {}, "labels 1 and 2.*pos_label"),
        (np.where(Y, "a", "b"), P, {}, "pos_label"),
        (np.array([*np.where(Y, "yes", "no")[1:], "yet"]), P, {"pos_label": "yes"}, "two classes"),
        (np.where(Y, "a", None), P, {"pos_label": "a"}, "missing"),
        (Y * 1, P, {"pos_label": 2}, "not a label"),
        (Y[1:], P, {}, "equally long"),
        (Y[:0], P[:0], {}, "empty"),
        (pd.Series(Y), pd.Series(P)[::-1], {}, "indexes"),
        (Y, P, {"sample_weight": W[1:]}, "equally long"),
        (Y, P, {"sample_weight": spoiled(W, -1)}, "negative in row 37"),
        (Y, P, {"sample_weight": spoiled(W, np.nan)}, "sample_weight .* row 37"),
        (Y, P, {"sample_weight": spoiled(W, np.inf)}, "infinite in row 37"),
        (Y, P, {"sample_weight": 0 * W}, "Every sample_weight is 0"),
        (Y, P, {"sample_weight": W * 5e307}, "overflows"),
    ],
)
def test_bad_input_is_named(y, p, options, message):
    for metric in METRICS.values():
        with pytest.raises(fl.InputError, match=message):
            metric(y, p, **options)


@pytest.mark.parametrize("name", ["auroc", "log_loss", "confusion"])
def test_a_bad_value_in_a_late_span_is_found(name):
    y, p = scored(600_000)
    with pytest.raises(fl.InputError, match="row 599000"):
        METRICS[name](y, spoiled(p, np.nan, 599_000))
    with pytest.raises(fl.InputError, match="two classes"):
        METRICS[name](np.where(np.arange(len(y)) < 2**19, y, 2 * y - 1), p)


@pytest.mark.parametrize("name", [*NAMES.split(), "compare_auroc", "auroc_by_group"])
def test_lazy_columns_are_computed_once(name):
    computed = []

    def note(part):
        computed.append(part.name)
        return part

    table = pd.DataFrame({"y": np.where(Y, "a", "b"), "p": P, "w": W, "other": W % 2})
    frame = dd.from_pandas(table, npartitions=1)
    lazy = {column: frame[column].map_partitions(note, meta=frame[column]._meta) for column in table}
    used = ["y", "p", "other"] if name in ("compare_auroc", "auroc_by_group") else ["y", "p"]
    found, expected = (
        counting(name)(*(source[column] for column in used), sample_weight=source["w"], pos_label="a")
        for source in (lazy, table)
    )
    assert_array_equal(numbers(found), numbers(expected))
    assert sorted(computed) == sorted([*used, "w"])


@pytest.mark.parametrize("name", [*NAMES.split(), "compare_auroc", "auroc_by_group", "confusion_matrix"])
def test_lazy_columns_pair_up_when_each_computation_has_its_own_order(name):
    table = pd.DataFrame(
        {"y": Y, "p": Y ^ (W == 1) if name == "confusion_matrix" else P, "w": W, "other": W % 2}
    )
    random = np.random.default_rng(0)
    frame = dd.from_delayed(
        [dask.delayed(lambda: table.iloc[random.permutation(len(table))].reset_index(drop=True))()],
        meta=table,
    )
    used = ["y", "p", "other"] if name in ("compare_auroc", "auroc_by_group") else ["y", "p"]
    found, expected = (
        counting(name)(*(source[column] for column in used), sample_weight=source["w"])
        for source in (frame, table)
    )
    assert_allclose(numbers(found), numbers(expected), rtol=1e-9)


def test_the_advice_of_each_error_works():
    text, z = np.where(Y, "a", "b"), fl.logit(P)
    cases = [
        (fl.auroc, (text, P), {}, "pos_label=", {"pos_label": "a"}, fl.auroc(Y, P)),
        (
            fl.best_threshold,
            (Y, P),
            {"cost_fp": 1},
            "cost_fn=",
            {"cost_fn": 1},
            fl.best_threshold(Y, P, "accuracy"),
        ),
        (fl.brier, (Y + 1.5, P), {}, "pos_label=", {"pos_label": 2.5}, fl.brier(Y, P)),
    ]
    for metric, columns, options, advice, added, expected in cases:
        with pytest.raises(fl.InputError, match=advice):
            metric(*columns, **options)
        assert metric(*columns, **options, **added) == expected
    with pytest.raises(fl.InputError, match="log_loss_from_logits"):
        fl.log_loss(Y, z)
    assert fl.log_loss_from_logits(Y, z) == pytest.approx(fl.log_loss(Y, P))
