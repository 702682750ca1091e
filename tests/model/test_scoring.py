from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import fastlogit as fl
from tests.fitting.oracles import problem
from tests.model.kinds import EVENT, FRAME, MATRIX, fitted


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("rows", [0, 1, 7, 100_001])
def test_scores_follow_from_the_coefficients(classes, rows):
    model, X = fl.fit(*problem(classes=classes)), np.random.default_rng(1).normal(size=(rows, 4))
    z = X @ model.coef.T + model.intercept
    assert_allclose(model.log_odds(X), z, atol=1e-13, strict=True)
    assert_allclose(model.probability(X), expit(z) if classes == 2 else softmax(z, axis=1), rtol=1e-12)
    assert_array_equal(model.predict(X), z >= 0 if classes == 2 else z.argmax(axis=1))


def test_a_row_scores_the_same_alone_as_among_others():
    model, X = fitted("array")
    assert [model.probability(row)[0] for row in X] == model.probability(X).tolist()


@pytest.mark.parametrize(
    ("negative", "positive"),
    [(False, True), (0, 1), (-1, 1), (0.0, 1.0), ("no", "yes"), ("well", "ill"), (1, 0)],
)
def test_predict_gives_the_users_labels_and_a_tie_is_positive(negative, positive):
    y = np.where(EVENT, positive, negative)
    model = fl.fit(MATRIX, y, pos_label=positive)
    p = model.probability(MATRIX)
    assert_allclose(p, fitted("array")[0].probability(MATRIX), rtol=1e-8)
    expected = np.where(p >= p[5], positive, negative)
    assert_array_equal(model.predict(MATRIX, threshold=p[5]), expected, strict=True)
    assert_array_equal(model.with_threshold(p[5]).predict(MATRIX), expected)
    assert (model.predict(MATRIX, threshold=np.inf) == negative).all() and model.threshold == 0.5


@pytest.mark.parametrize(
    ("kind", "threshold"), [("array", 50), ("array", np.nan), ("array", "f1"), ("multinomial", 0.5)]
)
def test_bad_thresholds(kind, threshold):
    model, X = fitted(kind)
    for action in (lambda: model.with_threshold(threshold), lambda: model.predict(X, threshold=threshold)):
        with pytest.raises(fl.InputError, match="threshold"):
            action()


def test_an_offset_comes_from_its_column_or_is_passed():
    model, X = fitted("offset_clustered")
    plain = model.intercept + model.coef[0] * X.dose
    assert_allclose(model.log_odds(X), plain + X.exposure)
    assert_allclose(model.log_odds(X[["dose"]], offset=0), plain)
    assert_allclose(model.log_odds(X, offset="grade"), plain + X.grade)
    for rows, offset, message in [
        (X[["dose"]], None, "'exposure'"),
        (X, [1, 2], "120 rows"),
        (X, np.nan, "offset"),
    ]:
        with pytest.raises(fl.InputError, match=message):
            model.probability(rows, offset=offset)


def test_unseen_and_pooled_levels():
    model = fitted("frame")[0]
    rows = pd.concat([FRAME[:1]] * 4).assign(site=["new", model.levels["site"][0], "rare", "rarer"])
    with pytest.raises(fl.InputError, match=r"'site' has 'new'"):
        model.probability(rows)
    new, baseline, rare, rarer = model.probability(rows, unseen="baseline")
    assert new == baseline != rare == rarer
    with pytest.raises(fl.InputError, match="unseen must be"):
        model.probability(rows, unseen="ignore")


@pytest.mark.parametrize("method", ["probability", "log_odds", "predict", "marginal_effects"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.drop(columns="year"), "no column 'year'"),
        (FRAME.assign(dose=FRAME.dose.mask(FRAME.index == 9)), "'dose'.* row 9"),
        (FRAME.assign(dose=np.inf), "'dose'.* infinite"),
        (FRAME.assign(site=FRAME.site.mask(FRAME.index == 9)), "'site'.* row 9"),
    ],
    ids=["absent", "missing number", "infinite", "missing level"],
)
def test_bad_rows(method, rows, message):
    with pytest.raises(fl.InputError, match=message):
        getattr(fitted("frame")[0], method)(rows)


def test_a_model_cannot_be_changed():
    model = fitted("multinomial")[0]
    with pytest.raises(FrozenInstanceError):
        model.threshold = 0.2
    for array in (model.coef, model.intercept, model.classes, model.covariance):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    model.terms.clear()
    model.features.clear()
    assert model.terms == ["intercept", *model.features] == ["intercept", "dose", "year"]
