"""A start changes the way to the answer, and never the answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastlogit as fl


def table(classes=2, rows=3000, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.normal(50, 10, rows), "b": random.normal(size=rows)})
    X["kind"] = random.choice(list("pqrs"), rows)
    signal = (X.a - 50) / 8 - X.b + (X.kind == "q")
    scores = np.outer(signal, np.arange(classes)) + random.gumbel(size=(rows, classes))
    return X, scores.argmax(axis=1)


def scaled(model, factor):
    return replace(model, centred_coef=model.centred_coef * factor)


OPTIONS = [
    {},
    {"alpha": 3},
    {"alpha": 20, "l1_ratio": 1},
    {"fit_intercept": False},
    {"alpha": 1, "bounds": (-0.5, 0.5)},
]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_any_start_gives_the_same_optimum(classes, options):
    X, y = table(classes)
    cold = fl.fit(X, y, **options)
    starts = [
        *(scaled(cold, factor) for factor in (1, 1.5, -1, 1e3, 1e300)),
        fl.fit(*table(3, seed=1)),
        fl.fit(*table(2, seed=1), alpha=100),
        fl.fit(X[["b"]].to_numpy(), y),
        fl.fit(X, np.array(list("wxyz"))[y], alpha=1, **({"pos_label": "x"} if classes == 2 else {})),
    ]
    for start in starts:
        warm = fl.fit(X, y, start=start, **options)
        np.testing.assert_allclose(warm.by_term, cold.by_term, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_terms_and_classes_are_matched_by_name(classes, alpha):
    X, y = table(classes)
    other = {"pos_label": 0} if classes == 2 else {"baseline": 2}
    earlier = fl.fit(X[["kind", "b", "a"]], y, categorical={"kind": list("srqp")}, **other)
    cold, warm = fl.fit(X, y, alpha=alpha), fl.fit(X, y, alpha=alpha, start=earlier)
    assert warm.n_passes <= 4 < cold.n_passes
    np.testing.assert_allclose(warm.by_term, cold.by_term, rtol=1e-6, atol=1e-7)


def test_a_start_saves_passes_on_sparse_rows():
    random = np.random.default_rng(0)
    X = sparse.random(4000, 6000, 0.003, "csr", random_state=0)
    y = X @ random.normal(size=6000) + random.logistic(size=4000) > 0
    cold = fl.fit(X, y, alpha=0.1)
    warm = fl.fit(X, y, alpha=0.1, start=fl.fit(X, y, alpha=0.101))
    assert warm.n_passes < cold.n_passes
    np.testing.assert_allclose(warm.coef, cold.coef, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("column", ["kind", "flag"])
@pytest.mark.parametrize("far", [0, 30, 85, 1000])
def test_separation_is_found_from_far_along_it(classes, column, far):
    X, y = table(classes)
    y[X.kind == "s"] = 1
    X = X if column == "kind" else X.drop(columns="kind").assign(flag=1.0 * (X.kind == "s"))
    start = fl.fit(X, y, alpha=0.01)
    coef, place = (
        start.centred_coef.copy(),
        start.spec.labels.index("kind[s]" if column == "kind" else "flag"),
    )
    coef[classes - 2, [place, 0]] += far, far * start.spec.centres[place]
    with pytest.raises(fl.SeparationError) as cold:
        fl.fit(X, y)
    with pytest.raises(fl.SeparationError) as warm:
        fl.fit(X, y, start=replace(start, centred_coef=coef))
    assert str(warm.value) == str(cold.value)


def test_collinear_columns_and_gaps_are_reported_as_without_a_start():
    X, y = table()
    X["twice"] = 2 * X.b
    start = fl.fit(X, y, alpha=1)
    with pytest.warns(fl.FastlogitWarning, match="twice"):
        np.testing.assert_array_equal(fl.fit(X, y, start=start).coef, fl.fit(X, y).coef)
    X.loc[7, "a"] = np.nan
    with pytest.raises(fl.InputError, match="'a'"):
        fl.fit(X, y, alpha=1, start=start)


def test_a_start_must_be_a_model():
    with pytest.raises(fl.InputError, match="start must be a model"):
        fl.fit(*table(), start=[0, 0, 0])


def test_the_estimator_starts_from_its_last_fit():
    X, y = table(3)
    estimator = fl.LogisticRegression(warm_start=True)
    first = estimator.fit(X, y).n_iter_[0]
    assert estimator.set_params(alpha=1.01).fit(X, y).n_iter_[0] < first
    np.testing.assert_allclose(estimator.predict_proba(X), fl.fit(X, y, alpha=1.01).probability(X), atol=1e-7)
