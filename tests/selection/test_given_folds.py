"""Splitters and row numbers as cv=, in `select` and in the estimator."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastlogit as fl

ROWS, ALPHAS = 300, [30.0, 1.0]
GROUPS = np.arange(ROWS) // 10
RESAMPLED = [(np.arange(400) % 170, np.arange(200, ROWS))]


def data(classes=2):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 4))
    return X, (X[:, :classes] + random.gumbel(size=(ROWS, classes))).argmax(axis=1)


def by_hand(X, y, pairs):
    def loss(alpha, train, test):
        model = linear_model.LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-12)
        return metrics.log_loss(y[test], model.fit(X[train], y[train]).predict_proba(X[test]))

    return [np.mean([loss(alpha, *pair) for pair in pairs]) for alpha in ALPHAS]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "cv", [StratifiedKFold(3), TimeSeriesSplit(3), ShuffleSplit(2, random_state=0), GroupKFold(3), RESAMPLED]
)
def test_select_scores_the_folds_it_is_given(classes, cv):
    X, y = data(classes)
    groups = GROUPS if isinstance(cv, GroupKFold) else None
    pairs = cv if isinstance(cv, list) else list(cv.split(X, y, groups))
    found = fl.select(X, y, alphas=ALPHAS, cv=cv, groups=groups)
    np.testing.assert_allclose(found.table["log_loss"], by_hand(X, y, pairs), rtol=1e-7)
    assert found.model.n_rows == ROWS


def test_groups_stay_whole_and_their_column_is_no_feature():
    X, y = data()
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, shop=GROUPS)
    found = fl.select(frame, "y", alphas=ALPHAS, cv=30, groups="shop")
    pairs = list(GroupKFold(30).split(X, y, GROUPS))
    each = [
        [fl.log_loss(y[b], fl.fit(X[a], y[a], alpha=v).probability(X[b])) for a, b in pairs] for v in ALPHAS
    ]
    np.testing.assert_allclose(found.table["log_loss"], np.mean(each, axis=1), rtol=1e-7)
    assert "shop" not in found.model.features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [(np.arange(200), np.arange(150, ROWS))]}, "also fits"),
        ({"cv": [(np.arange(200), [ROWS])]}, "pairs of row numbers"),
        ({"cv": [1, 2]}, "pairs of row numbers"),
        ({"cv": iter([])}, "no folds"),
        ({"cv": KFold(3), "validation": 0.2}, "just one"),
        ({"cv": [(np.arange(205), np.arange(205, ROWS))], "cluster": GROUPS}, "divides a cluster"),
        ({"groups": GROUPS[1:]}, "299 values"),
        ({"groups": "shop"}, "must name a column"),
    ],
)
def test_unsound_folds_are_refused(options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.select(*data(), alphas=ALPHAS, **options)


@parametrize_with_checks([fl.LogisticRegressionCV(Cs=2, cv=3)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "accuracy", "use_legacy_attributes": True},
        {"scoring": "neg_log_loss", "use_legacy_attributes": False, "class_weight": {0: 2}},
        {"scoring": "balanced_accuracy", "use_legacy_attributes": False, "fit_intercept": False},
        {"scoring": "neg_log_loss", "use_legacy_attributes": True, "refit": False},
        {"scoring": "neg_log_loss", "use_legacy_attributes": True, "l1_ratios": [0.2, 0.8], "solver": "saga"},
    ],
    ids=str,
)
def test_the_estimator_agrees_with_scikit_learns(classes, options):
    if "use_legacy_attributes" not in inspect.signature(linear_model.LogisticRegressionCV).parameters:
        pytest.skip("needs another version of scikit-learn")
    options = {
        "Cs": [0.05, 0.3, 10],
        "cv": 3,
        "solver": "newton-cg",
        "tol": 1e-10,
        "max_iter": 5000,
    } | options
    if "alphas" in inspect.signature(linear_model.LogisticRegressionCV).parameters:  # 1.10 and later
        if "class_weight" in options:
            pytest.skip("this scikit-learn weighs the held-out scores by class, and 1.9 did not")
        options = {"l1_ratios": [0.0]} | options  # its default, which has an axis of its own
    ours = fl.LogisticRegressionCV(**options).fit(*data(classes))
    theirs = linear_model.LogisticRegressionCV(**options).fit(*data(classes))
    for name in ("Cs_", "C_", "coef_", "intercept_", "scores_", "coefs_paths_"):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(mine) == list(expected)
            mine, expected = list(mine.values()), list(expected.values())
        assert np.shape(mine) == np.shape(expected), name
        np.testing.assert_allclose(mine, expected, atol=1e-5, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


def test_the_estimator_takes_text_columns_and_groups():
    X, y = data()
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("abc"))[GROUPS % 3])
    options = {"alphas": ALPHAS, "cv": GroupKFold(3)}
    estimator = fl.LogisticRegressionCV(scoring="neg_log_loss", **options).fit(frame, y, groups=GROUPS)
    found = fl.select(frame, y, groups=GROUPS, **options)
    np.testing.assert_allclose(-estimator.scores_[1].mean(axis=0), found.table["log_loss"])
    np.testing.assert_allclose(estimator.predict_proba(frame)[:, 1], found.model.probability(frame))


@pytest.mark.parametrize("groups", [5, np.array(5), iter(range(40))])
def test_groups_that_are_no_column(groups):
    with pytest.raises(fl.InputError, match="a value for each row"):
        fl.select(np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2, groups=groups)
