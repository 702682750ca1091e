"""Small inputs on which other libraries have gone wrong, with values from closed forms or high precision."""

from math import log

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import sparse

import fastlogit as fl

X, Y = np.array([0.0, 0, 0, 0, 1, 1, 1, 1]), np.array([0, 0, 0, 1, 0, 1, 1, 1])
LABELS, SCORES = np.array([0, 1, 0, 1, 1]), np.array([0.1, 0.3, 0.5, 0.7, 0.9])
MANY_LABELS, MANY_SCORES = (
    np.repeat(values, [60_000, 20_000, 20_000, 60_000]) for values in ([1, 0, 1, 0], [0.75, 0.75, 0.25, 0.25])
)


def matrix(*columns):
    return np.column_stack(columns).astype(float)


def named(*columns):
    return {f"x{j}": np.asarray(column, float) for j, column in enumerate(columns)}


TABLES = {
    "array": matrix,
    "sparse": lambda *columns: sparse.csr_array(matrix(*columns)),
    "pandas": lambda *columns: pd.DataFrame(named(*columns)),
    "polars": lambda *columns: pl.DataFrame(named(*columns)),
    "arrow": lambda *columns: pa.table(named(*columns)),
    "estimator": matrix,
}


class Interface:
    def __init__(self, name):
        self.name, self.table = name, TABLES[name]

    def fit(self, columns, y, sample_weight=None, **options):
        if self.name != "estimator":
            return fl.fit(self.table(*columns), y, sample_weight=sample_weight, **options)
        estimator = fl.LogisticRegression(**{"alpha": 0.0} | options)
        return estimator.fit(self.table(*columns), y, sample_weight=sample_weight).model_


@pytest.fixture(params=TABLES)
def via(request):
    return Interface(request.param)


@pytest.fixture(params=[name for name in TABLES if name != "estimator"])
def native(request):
    """For the arguments and rules that the estimator does not share."""
    return Interface(request.param)


@pytest.fixture(params=[np.asarray, list, pd.Series, pl.Series, pa.array])
def column(request):
    return lambda values: request.param(np.asarray(values).tolist())


def assert_line(model, intercept, slope):
    assert_allclose([model.intercept, *model.coef], [intercept, slope], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (2020, 1), (0, 1e-4), (0, 1e9)])
def test_units_and_origin(via, origin, unit):
    model = via.fit([origin + X * unit], Y)
    assert_line(model, -log(3) - origin * log(9), log(9) / unit)
    assert_allclose(model.probability(via.table([origin, origin + unit])), [0.25, 0.75], rtol=1e-9)


def test_standard_errors_and_no_unasked_penalty(native):
    table = native.fit([X], Y).coefficients()
    assert_allclose(table["se"], [1.1547005383792515, 1.6329931618554521], rtol=1e-9)
    assert table["odds_ratio"][1] == approx(9, rel=1e-9)


def test_rare_events(via):
    assert_line(via.fit([[0, 0, 1, 1]], [0, 1, 0, 1], [1e6, 10, 1e6, 40]), log(1e-5), log(4))


def test_ridge(via):
    assert via.fit([X], Y, alpha=1).coef[0] == approx(0.66872039751273144, rel=1e-9)


def test_the_intercept_is_not_penalised(via):
    assert_line(via.fit([np.zeros(10)], [1] + [0] * 9, alpha=100), log(1 / 9), 0)


def test_scale_of_the_penalty(via):
    assert_line(via.fit([X], Y, alpha=0.25, l1_ratio=1), log(5 / 11), 2 * log(11 / 5))


def test_the_lasso_does_not_stop_early(via):
    model = via.fit([[*X, 0, 0]], [*Y, 0, 0], alpha=100, l1_ratio=1)
    assert model.coef[0] == 0 and model.intercept == approx(log(4 / 6), rel=1e-9)


@pytest.mark.parametrize(("x", "y"), [([1, 2, 3, 4], [0, 0, 1, 1]), ([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1])])
def test_separation(via, x, y):
    with pytest.raises(fl.SeparationError) as caught:
        via.fit([x], y)
    assert caught.value.terms == ["x0"]


def test_firth(native):
    assert_line(native.fit([[0, 0, 0, 0, 1, 1]], [0, 0, 0, 1, 1, 1], firth=True), log(3 / 7), log(35 / 3))


def test_probabilities_that_round_to_0_and_1_are_not_separation(via):
    model = via.fit([[*X, -1000, 1000]], [*Y, 0, 1])
    assert_line(model, -log(3), log(9))
    assert_array_equal(model.probability(via.table([-1000, 1000])), [0, 1])


def test_collinear_columns(via):
    with pytest.warns(fl.FastlogitWarning, match="x1"):
        model = via.fit([X, 1 - X], Y)
    assert list(model.aliased) == ["x1"] and model.coef[1] == 0
    assert_allclose(model.probability(via.table([0, 1], [1, 0])), [0.25, 0.75], rtol=1e-9)


def test_an_offset_neither_overshoots_nor_is_forgotten(native):
    model = native.fit([X], Y, offset=np.full(8, 10))
    assert_line(model, -10 - log(3), log(9))
    assert_line(native.fit([X], Y, offset=10), -10 - log(3), log(9))
    with pytest.raises(fl.InputError, match="offset"):
        model.predict(native.table(X))


def test_weights_are_repeats(via):
    kind = {} if via.name == "estimator" else {"weight_kind": "counts"}
    model = via.fit([X], Y, [3, 1, 2, 1, 1, 2, 1, 1], **kind)
    assert_line(model, -log(6), log(24))
    if via.name != "estimator":
        assert_allclose(model.coefficients()["se"], [1.0801234497346434, 1.5545631755148025], rtol=1e-9)


def test_one_class_left(via):
    if via.name == "estimator":  # bagging may draw such a sample
        assert via.fit([X], Y, 1 - Y).probability(via.table(X)).max() < 1e-3
        return
    with pytest.raises(fl.InputError, match="one class"):
        via.fit([X], Y, 1 - Y)


@pytest.mark.parametrize("labels", [np.array([1, 2]), np.array(["no", "yes"])])
def test_which_class(native, column, labels):
    with pytest.raises(fl.InputError, match="pos_label"):
        native.fit([X], column(labels[Y]))
    with pytest.raises(fl.InputError, match="pos_label"):
        fl.auroc(column(labels[LABELS]), SCORES)
    assert_line(native.fit([X], column(labels[Y]), pos_label=labels[1]), -log(3), log(9))
    assert_line(native.fit([X], column(labels[Y]), pos_label=labels[0]), log(3), -log(9))
    assert fl.auroc(column(labels[LABELS]), SCORES, pos_label=labels[1]) == approx(5 / 6)


@pytest.fixture(params=["pandas", "polars", "arrow", "estimator"])
def scorer(request):
    """Fits columns, and returns a function from columns to probabilities."""
    frame = {"polars": pl.DataFrame, "arrow": pa.table}.get(request.param, pd.DataFrame)

    def fit(columns):
        if request.param != "estimator":
            model = fl.fit(frame(columns), Y)
            return lambda new: model.probability(frame(new))
        estimator = fl.LogisticRegression(alpha=0.0).fit(frame(columns), Y)
        return lambda new: estimator.predict_proba(frame(new))[:, 1]

    fit.name = request.param
    return fit


def test_column_order(scorer):
    columns = {"a": X, "b": [0.0, 1, 2, 1, 1, 0, 2, 2]}
    score, swapped = scorer(columns), dict(reversed(columns.items()))
    if scorer.name == "estimator":  # scikit-learn's own rule
        with pytest.raises(ValueError, match="same order"):
            score(swapped)
    else:
        assert_array_equal(score(swapped), score(columns))


def test_absent_or_new_level(scorer):
    score = scorer({"x": list("uuuuvvvv")})
    assert score({"x": ["v"]})[0] == approx(0.75)
    with pytest.raises(fl.InputError, match="'x' has 'w'"):
        score({"x": ["w"]})


@pytest.mark.parametrize(
    "nullable",
    [
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pd.Series(y, dtype="Int64").astype("boolean"),
        lambda y: pd.Series(y, dtype="int8[pyarrow]"),
        lambda y: pa.array(y, pa.int8()),
        lambda y: pl.Series(y).cast(pl.Boolean),
        lambda y: pd.Series([None if v is None else bool(v) for v in y], dtype=object),
    ],
)
def test_nullable_columns(nullable):
    assert fl.auroc(nullable(LABELS.tolist()), SCORES) == approx(5 / 6)
    assert_line(fl.fit(X, nullable(Y.tolist())), -log(3), log(9))
    for function, given in ((fl.auroc, SCORES), (lambda y, x: fl.fit(x, y), SCORES)):
        with pytest.raises(fl.InputError, match=r"y has 1 missing.*row 2"):
            function(nullable([0, 1, None, 1, 1]), given)


def test_tails_and_cancellation():
    assert fl.log_sigmoid(-800) == -800
    assert_allclose(fl.sigmoid(-50), 1.9287498479639178e-22, rtol=1e-15)
    assert_allclose(fl.softmax([-1000, -1001, -1002])[0], 0.66524095577482189, rtol=1e-15)
    assert_allclose(fl.logit(0.5000000003), 1.2000000992884452e-9, rtol=1e-15)


def test_ranking_values(column):
    y, score = column(LABELS), column(SCORES)
    assert fl.average_precision(y, score) == approx(11 / 12)
    assert fl.auroc_interval(y, score).se ** 2 == approx(1 / 18)
    assert fl.auroc(y, column(-SCORES)) == approx(1 / 6)


def test_narrow_counters():
    scores = MANY_SCORES.astype(np.float16)
    assert fl.auroc(MANY_LABELS, scores) == 3 / 4
    assert fl.average_precision(MANY_LABELS, scores) == approx(11 / 16, rel=1e-15)
    assert fl.confusion(MANY_LABELS, scores).mcc == approx(1 / 2, rel=1e-15)


def test_more_float32_rows_than_float32_can_count():
    y, p = (np.tile(values.astype(np.float32), 106) for values in (MANY_LABELS, MANY_SCORES))
    assert len(y) > 2**24
    assert fl.auroc(y, p) == 3 / 4 and fl.confusion(y, p).tp == 106 * 60_000
    assert fl.log_loss(y, p) == approx(-0.75 * log(0.75) - 0.25 * log(0.25), rel=1e-12)
    assert_allclose(fl.fit(p, y).coef, 2 * log(9), rtol=1e-8)


def test_ties(column):
    y, score = column([1, 0, 1, 0, 0, 1]), column([0.8, 0.8, 0.5, 0.5, 0.5, 0.2])
    assert fl.auroc(y, score) == approx(7 / 18)
    assert fl.average_precision(y, score) == approx(7 / 15)
    assert fl.best_threshold(y, score, by="accuracy").accuracy == 1 / 2


def test_near_ties_logits_and_infinities(column):
    y = column([0, 1, 0, 1])
    assert fl.auroc(y, column([1e-300, 2e-300, 1, np.nextafter(1, 2)])) == 3 / 4
    assert fl.auroc(column([0, 0, 1, 1]), column([40, 41, 42, 43])) == 1
    assert fl.auroc(y, column([-np.inf, 0.2, np.inf, np.inf])) == 5 / 8
    with pytest.raises(fl.InputError, match="row 1"):
        fl.auroc(y, column([0.1, np.nan, 0.3, 0.4]))


def test_one_class(column):
    y, p = column([0, 0, 0]), column([0.2, 0.5, 0.7])
    with pytest.raises(fl.InputError):
        fl.auroc(y, p)
    assert fl.log_loss(y, p) == approx(0.70675451206669702, rel=1e-14)
    counts = fl.confusion(y, p)
    assert (counts.tn, counts.fp, counts.fn, counts.tp) == (1, 2, 0, 0)


def test_zero_and_negative_weights(column, via):
    curve = fl.roc_curve(column(LABELS), column(SCORES), sample_weight=column([1, 1, 0, 1, 1]))
    assert 0.5 not in curve["threshold"] and 0.3 in curve["threshold"]
    with pytest.raises(fl.InputError, match="negative in row 2"):
        fl.roc_curve(LABELS, SCORES, sample_weight=column([1, 1, -1, 1, 1]))
    with pytest.raises(ValueError, match=r"[Nn]egative"):
        via.fit([SCORES], LABELS, column([1, 1, -1, 1, 1]))


def test_no_hidden_clipping(column):
    assert fl.log_loss(column([1, 0]), column([1e-30, 0.5])) == approx(34.885349985190658, rel=1e-14)
    assert fl.log_loss(column([1, 0]), column([0, 0.5])) == np.inf


def test_end_points(column):
    curve = fl.roc_curve(column([0, 1, 1, 0]), column([0.2, 1, 0.6, 1]))
    assert_array_equal([curve["fpr"], curve["tpr"]], [[0, 0.5, 0.5, 1], [0, 0.5, 1, 1]])


def test_model_size(via, tmp_path):
    sizes = []
    for repeats in (1, 5000):
        via.fit([np.tile(X, repeats)], np.tile(Y, repeats)).save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < sizes[0] + 60
