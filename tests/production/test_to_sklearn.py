import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import fastlogit as fl
from tests.production.loans import loans

pytestmark = pytest.mark.filterwarnings("error")


def assert_same(model, X):
    saved = pickle.dumps(model.to_sklearn())
    assert b"fastlogit" not in saved
    twin = pickle.loads(saved)
    p, labels = model.probability(X), twin.classes_.tolist()
    own = labels.index(model.pos_label) if p.ndim == 1 else [labels.index(label) for label in model.labels]
    assert_allclose(twin.predict_proba(X)[:, own], p, atol=1e-12)
    assert_array_equal(twin.predict(X), model.predict(X))
    return twin


@pytest.mark.parametrize("options", [{}, {"pos_label": 0}, {"fit_intercept": False}])
def test_numbers_give_a_plain_regression(options):
    X = loans()[["age", "income", "owner"]]
    for own in (X, X.to_numpy(float)):
        assert type(assert_same(fl.fit(own, loans().bad, **options), own)) is LogisticRegression


@pytest.mark.parametrize("formula", ["bad ~ zone + age + C(owner)", "grade ~ age + zone", "bad ~ C(age) - 1"])
def test_categories_give_a_pipeline(formula):
    twin = assert_same(fl.fit(loans(), formula, min_count=45 if "C(age)" in formula else 110), loans())
    with pytest.raises(ValueError, match="unknown categor"):
        twin.predict(loans().assign(zone="new", age=5))


def test_missing_levels_and_columns_of_an_array():
    rows = loans().assign(
        grade=lambda d: d.grade.where(d.age > 25), code=lambda d: (d.age % 3).where(d.owner)
    )
    assert_same(fl.fit(rows, "bad ~ grade + C(code)", missing="indicator"), rows)
    X = np.column_stack([rows.income, rows.age % 4, rows.age])
    assert_same(fl.fit(X, rows.bad, features=["x1", "x2"], categorical=["x1"]), X)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [("bad ~ age + log(income)", {}, r"log\(income\)"), ("bad ~ age", {"offset": "owner"}, "offset")],
)
def test_what_is_not_linear_is_named(formula, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(loans(), formula, **options).to_sklearn()
