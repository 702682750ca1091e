import inspect

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import BaggingClassifier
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


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "fit_intercept": False}, {"alpha": 7}])
def test_it_takes_scikit_learns_own_parameters(options):
    X, y = problem()
    expected = theirs(**options).fit(X, y)
    parameters = expected.get_params()
    for actual in (fl.LogisticRegression(**parameters), fl.LogisticRegression().set_params(**parameters)):
        assert_allclose(actual.fit(X, y).coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("levels", [[10, 2, 7], [0.5, -1.0, 4.0], [True, False, True]])
def test_a_category_of_numbers_is_a_number_as_in_scikit_learn(levels):
    X, y = problem()
    values = np.array(levels)[(np.arange(300) + y * (X[:, 2] > 0)) % 3]
    frame = pd.DataFrame({"id": np.arange(300), "g": pd.Categorical(values), "a": X[:, 0], "b": X[:, 1]})
    expected = theirs().fit(frame, y)
    for table in [frame, pa.table(frame)][: 1 if values.dtype == bool else 2]:
        actual = fl.LogisticRegression().fit(table, y)
        assert_allclose(actual.coef_, expected.coef_, atol=1e-6, strict=True)
        assert_allclose(actual.predict_proba(table), expected.predict_proba(frame), atol=1e-6)
    ours, same = (
        RFE(each, n_features_to_select=2).fit(frame, y) for each in (fl.LogisticRegression(), theirs())
    )
    assert_array_equal(ours.ranking_, same.ranking_)


@pytest.mark.parametrize("columns", [{"g": "pqr"}, {"g": "pqr", "h": "p"}])
def test_coef_is_withheld_where_it_would_not_pair_with_the_columns(columns):
    X, y = problem()
    frame = pd.DataFrame(
        {name: np.resize(list(levels), 300) for name, levels in columns.items()} | {"x": X[:, 0]}
    )
    estimator = fl.LogisticRegression().fit(frame, y)
    with pytest.raises(AttributeError, match=r"model_\.coefficients"):
        _ = estimator.coef_
    assert "g[r]" in list(estimator.model_.coefficients()["term"])
    before = estimator.decision_function(frame)
    estimator.intercept_ += 2
    assert_allclose(estimator.decision_function(frame), before + 2)


def test_a_text_column_of_two_levels_has_one_coefficient_that_can_be_changed():
    X, y = problem()
    text, numbers = (pd.DataFrame({"g": np.where(X[:, 1] > 0, *v), "x": X[:, 0]}) for v in ("qp", (1, 0)))
    actual, expected = fl.LogisticRegression(alpha=0).fit(text, y), theirs(0).fit(numbers, y)
    actual.coef_[0, 0] *= 3
    expected.coef_[0, 0] *= 3
    assert_allclose(actual.predict_proba(text), expected.predict_proba(numbers), atol=1e-6)


def assert_same_predictions(actual, expected, X):
    assert_array_equal(actual.predict(X), expected.predict(X), strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(actual, name)(X), getattr(expected, name)(X), atol=1e-5, strict=True)


EDITS = {
    "assign coef_": lambda e: setattr(e, "coef_", e.coef_[:, ::-1] * 2),
    "assign intercept_": lambda e: setattr(e, "intercept_", np.arange(len(e.intercept_)) + 0.5),
    "write into coef_": lambda e: e.coef_.__setitem__((0, 1), 0.0),
    "write into intercept_": lambda e: e.intercept_.__setitem__(0, 1.5),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"fit_intercept": False}])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_changed_coefficients_take_effect(edit, options, classes):
    X, y = problem(classes=classes)
    X = pd.DataFrame(X).add_prefix("column ")
    actual, expected = fl.LogisticRegression(**options).fit(X, y), theirs(**options).fit(X, y)
    edit(actual)
    edit(expected)
    assert_same_predictions(actual, expected, X)
    with pytest.raises(AttributeError, match="set by hand"):
        _ = actual.model_
    assert_same_predictions(actual.fit(X, y), expected.fit(X, y), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_coefficients_can_be_given_without_a_fit(classes):
    X, y = problem(classes=classes)
    actual, expected = fl.LogisticRegression(), theirs().fit(X, y)
    actual.coef_, actual.intercept_, actual.classes_ = expected.coef_, expected.intercept_, expected.classes_
    assert_same_predictions(actual, expected, X)


@pytest.mark.filterwarnings("ignore:.*(line search|Line Search|converge)")
@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"fit_intercept": False}])
@pytest.mark.parametrize(("classes", "weightless"), [(2, [0]), (2, [1]), (3, [0]), (4, [2]), (3, [0, 2])])
def test_a_class_weight_of_zero(classes, weightless, options):
    X, y = problem(classes=classes)
    options = options | {"class_weight": dict.fromkeys(weightless, 0)}
    if options.get("alpha") == 0:  # scikit-learn's slopes drift without end
        expected = np.zeros((len(y), classes))
        kept = ~np.isin(y, weightless)
        present = np.unique(y[kept])
        expected[:, present] = theirs(0).fit(X[kept], y[kept]).predict_proba(X) if len(present) > 1 else 1
    else:
        expected = theirs(**options).fit(X, y).predict_proba(X)
    assert_allclose(fl.LogisticRegression(**options).fit(X, y).predict_proba(X), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*(line search|Line Search|converge)")
@pytest.mark.parametrize("options", [{}, {"alpha": 0.01, "class_weight": {1: 5}}])
def test_bagging_with_bootstrap_samples_of_one_class(options):
    X, y = problem()[0][:40], np.arange(40) == 7
    actual, expected = (
        BaggingClassifier(estimator, n_estimators=12, random_state=0).fit(X, y)
        for estimator in (fl.LogisticRegression(**options), theirs(**options))
    )
    assert any(7 not in rows for rows in actual.estimators_samples_)
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_whole_weights_repeat_their_rows():
    X, y = problem()
    counts = np.arange(300) % 4
    repeated = fl.LogisticRegression(alpha=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(fl.LogisticRegression(alpha=0).fit(X, y, counts).coef_, repeated.coef_)
    counted = fl.LogisticRegression(alpha=0, weight_kind="counts").fit(X, y, counts)
    assert_allclose(counted.model_.coefficients()["se"], repeated.model_.coefficients()["se"], rtol=1e-6)
