import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastlogit as fl
from tests.fitting.oracles import problem

HAS_ALPHA = "alpha" in inspect.signature(linear_model.LogisticRegression).parameters


def theirs(alpha=1.0, l1_ratio=0.0, **options):
    strength = {"alpha": alpha} if HAS_ALPHA else {"C": 1 / alpha if alpha else np.inf}
    solver = "saga" if l1_ratio else "newton-cg"
    return linear_model.LogisticRegression(
        **strength, l1_ratio=l1_ratio, solver=solver, tol=1e-10, max_iter=10_000, random_state=0, **options
    )


@parametrize_with_checks([fl.LogisticRegression()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "same"),
    [
        ({}, {}),
        (
            {"C": 0.1, "solver": "lbfgs", "max_iter": 1, "tol": 1, "n_jobs": -1, "warm_start": True},
            {"alpha": 10},
        ),
        ({"C": np.inf}, {"alpha": 0}),
        ({"penalty": None}, {"alpha": 0}),
        ({"penalty": "l1", "C": 0.1, "random_state": 3}, {"alpha": 10, "l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.5, "alpha": 10}, {"alpha": 10, "l1_ratio": 0.5}),
        ({"fit_intercept": False}, {"fit_intercept": False}),
        ({"class_weight": "balanced"}, {"class_weight": "balanced"}),
        ({"class_weight": {"a": 1, "b": 2, "c": 3, "d": 4}}, {"class_weight": {"a": 1, "b": 2, "c": 3}}),
        ({"class_weight": {"b": 3}}, {"class_weight": {"b": 3}}),
    ],
)
def test_it_gives_scikit_learns_answers(classes, ours, same):
    X, y = problem(classes=classes)
    y, weight = np.array(list("cba"))[y], 0.5 + np.arange(300) % 3
    actual, expected = fl.LogisticRegression(**ours).fit(X, y, weight), theirs(**same).fit(X, y, weight)
    assert_array_equal(actual.classes_, expected.classes_, strict=True)
    assert_array_equal(actual.predict(X), expected.predict(X), strict=True)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-6, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(actual, name)(X), getattr(expected, name)(X), atol=1e-5, strict=True)


@pytest.mark.parametrize("load", [load_iris, load_breast_cancer])
@pytest.mark.parametrize("options", [{}, {"C": 1e5}, {"C": 100, "penalty": "l1"}])
def test_separated_raw_data_fits_under_any_penalty(load, options):
    X, y = load(return_X_y=True)
    assert fl.LogisticRegression(**options).fit(X, y).score(X, y) > 0.95


def test_a_tie_goes_to_the_first_class():
    estimator = fl.LogisticRegression(fit_intercept=False).fit([[-1.0], [1.0]], ["a", "b"])
    assert estimator.predict([[0.0]]) == ["a"] and estimator.model_.predict([[0.0]]) == ["b"]


def test_frames_keep_their_names_and_categories():
    X, y = problem()
    frame = pd.DataFrame({"x1": X[:, 0], "g": np.where(X[:, 1] > 0, "p", "q")})
    labels = pd.Series(pd.Categorical(np.array(["no", "yes"])[y], ["yes", "unused", "no"]))
    estimator = fl.LogisticRegression().fit(frame, labels)
    assert estimator.feature_names_in_.tolist() == ["x1", "g"] and estimator.classes_.tolist() == [
        "no",
        "yes",
    ]
    assert_allclose(estimator.predict_proba(frame)[:, 1], fl.fit(frame, y, alpha=1).probability(frame))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("names", [["x1", "x0"], [1, 0]])
def test_columns_go_by_position_as_in_scikit_learn(names):
    X, y = problem(columns=2)
    expected = theirs().fit(X, y).predict_proba(X)
    frame = pd.DataFrame(X, columns=names)
    for fitted_on, scored in [(frame, X), (X, frame), (pd.DataFrame(X), pd.DataFrame(X, columns=[1, 0]))]:
        assert_allclose(fl.LogisticRegression().fit(fitted_on, y).predict_proba(scored), expected, atol=1e-6)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda estimator: make_pipeline(StandardScaler(), estimator),
        lambda estimator: CalibratedClassifierCV(estimator, cv=3),
        lambda estimator: TunedThresholdClassifierCV(estimator, cv=3),
        lambda estimator: RFE(estimator, n_features_to_select=2),
        OneVsRestClassifier,
    ],
    ids=["Pipeline", "CalibratedClassifierCV", "TunedThresholdClassifierCV", "RFE", "OneVsRestClassifier"],
)
def test_inside_meta_estimators(wrap):
    X, y = problem()
    actual, expected = (wrap(estimator).fit(X, y) for estimator in (fl.LogisticRegression(), theirs()))
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert_array_equal(actual.predict(X), expected.predict(X))


def test_a_grid_search_in_several_processes():
    X, y = problem(columns=20)
    options = {"scoring": "neg_log_loss", "cv": 3, "error_score": "raise"}
    search = GridSearchCV(fl.LogisticRegression(), {"C": [0.001, 0.1, 10]}, n_jobs=2, **options).fit(X, y)
    grid = {"alpha": [1000, 10, 0.1]} if HAS_ALPHA else {"C": [0.001, 0.1, 10]}
    expected = GridSearchCV(theirs(), grid, **options).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], rtol=1e-6)


@pytest.mark.parametrize("options", [{"C": 2, "alpha": 3}, {"C": 0}, {"alpha": -1}, {"penalty": "l3"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fl.LogisticRegression(**options).fit(*problem())
