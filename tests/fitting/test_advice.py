"""What an error recommends must end in the right model, or in another error that is true."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests.fitting.oracles import firth, optimality_gap, problem, sandwich, stacked

X, Y = problem()
ROWS = np.arange(300)
WHOLE = 500 + ROWS * 37 % 2500


def message(call, *arguments, **options):
    with pytest.raises(fl.FastlogitError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def test_whole_weights_of_unknown_kind_give_the_estimates_and_nothing_more():
    model = fl.fit(X, Y, sample_weight=WHOLE)
    assert_allclose(stacked(model), stacked(fl.fit(X, Y, sample_weight=WHOLE, weight_kind="counts")))
    for table in (model.coefficients(), model.marginal_effects(X)):
        assert np.isnan([table[name] for name in ("se", "p_value", "ci_low")]).all()
    assert np.isnan([model.aic, model.bic]).all()
    assert model.summary().count('weight_kind="counts"') == 1 and "AIC" not in model.summary()


NEED_THE_KIND = {
    "term tests": lambda **o: fl.fit(X, Y, **o).term_tests()["p_value"],
    "likelihood ratio": lambda **o: fl.fit(X, Y, **o).likelihood_ratio_test().p_value,
    "profile": lambda **o: fl.fit(X, Y, **o).profile_intervals(X, Y, **o)["ci_low"],
    "robust": lambda **o: fl.fit(X, Y, covariance="robust", **o).covariance,
    "folds": lambda **o: fl.select(X, Y, alphas=[1], **o).table["log_loss"],
    "share": lambda **o: fl.select(X, Y, alphas=[1], validation=0.3, **o).table["log_loss"],
}


@pytest.mark.parametrize("name", NEED_THE_KIND)
def test_naming_the_kind_of_weight(name):
    call = NEED_THE_KIND[name]
    kinds = re.findall(r'weight_kind="(\w+)"', message(call, sample_weight=WHOLE))
    assert kinds == ["counts", "sampling"]
    for kind in kinds:
        if kind == "sampling" and name in ("likelihood ratio", "profile"):
            assert "sampling weights" in message(call, sample_weight=WHOLE, weight_kind=kind)
        else:
            assert np.isfinite(call(sample_weight=WHOLE, weight_kind=kind)).all()


@pytest.mark.parametrize("start", [1, 2, 4])
def test_the_min_count_of_a_separation_error_works(start):
    # Pooling g's pure level alone leaves a pure pool, and pooling more in g makes one in h.
    g = np.repeat(["a", "b", "pure", "mixed"], [150, 141, 3, 6])
    h = np.repeat(["pure", "mixed", "p", "q"], [5, 12, 100, 183])
    y = (ROWS % 2 == 0) & (g != "pure")
    y[:5] = [1, 1, 1, 1, 1]
    frame = {"x": X[:, 0], "g": g, "h": h}
    try:
        model = fl.fit(frame, y, min_count=start)
    except fl.SeparationError as error:
        (count,) = re.findall(r"min_count=(\d+)", str(error))
        model = fl.fit(frame, y, min_count=int(count))
    assert model.levels["g"] == ["a", "b", "(other)"] and (model.coefficients()["se"] < 2).all()


@pytest.mark.parametrize("options", [{"alpha": 1}, {"firth": True}])
def test_a_pool_with_one_outcome_grows_only_if_it_would_separate(options):
    frame, y = {"g": np.repeat(["rare", "a", "b", "c"], [2, 98, 150, 150])}, np.arange(400) % 3 == 2
    assert fl.fit(frame, y, min_count=5).levels["g"] == ["b", "c", "(other)"]
    assert fl.fit(frame, y, min_count=5, **options).levels["g"] == ["a", "b", "c", "(other)"]


def test_pooling_is_not_advised_where_it_cannot_help():
    leak = {"x": X[:, 0], "g": np.where(Y, "p", "q")}
    text = message(fl.fit, leak, Y)
    assert "min_count" not in text and "exclude=" in text
    assert_allclose(stacked(fl.fit(leak, Y, exclude=["g"])), stacked(fl.fit(X[:, 0], Y)))


def test_firth_and_a_penalty_are_advised_where_they_work():
    y = (X[:, 0] > 0).astype(int)
    text = message(fl.fit, X, y)
    assert "firth=True" in text and "alpha=1" in text
    assert optimality_gap(stacked(fl.fit(X, y, alpha=1)), X, y, 1, 0) < 1e-6
    few = np.column_stack([ROWS[:20] < 4]), ROWS[:20] % 2 * (ROWS[:20] >= 4)
    assert "firth=True" in message(fl.fit, *few)
    assert_allclose(stacked(fl.fit(*few, firth=True))[0], firth(*few)[0], atol=1e-8)
    assert "firth" not in message(fl.fit, X, y, bounds={1: (0, 1)})
    text = message(fl.fit, X, y, alpha=1, penalty_factor={0: 0})
    assert "firth" not in text and "penalty_factor above 0" in text


def test_a_class_of_one_row_is_named():
    totals = np.vstack([X, abs(X).sum(axis=0)]), np.append(Y, Y.sum())
    assert str(Y.sum()) in (text := message(fl.fit, *totals)) and "totals" in text


def test_the_advice_on_errors():
    assert "covariance=None" in message(fl.fit, X, Y, alpha=2, l1_ratio=1, covariance="robust")
    assert optimality_gap(stacked(fl.fit(X, Y, alpha=2, l1_ratio=1, covariance=None)), X, Y, 2, 1) < 1e-6
    assert 'covariance="robust" instead' in message(fl.fit, X, Y, cluster=0 * ROWS)
    model = fl.fit(X, Y, covariance="robust")
    assert_allclose(model.covariance, sandwich(stacked(model), X, Y, np.ones(300), ROWS), rtol=1e-7)
    model = fl.fit(X, Y, cluster=ROWS % 30)
    assert "term_tests()" in message(model.likelihood_ratio_test)
    assert np.isfinite(model.term_tests()["p_value"]).all()
    assert "term_tests()" not in message(fl.fit(X, Y, alpha=1).likelihood_ratio_test)


def test_the_advice_on_firth_and_on_alphas():
    three = problem(classes=3)
    assert "alpha=1" in message(fl.fit, *three, firth=True)
    assert optimality_gap(stacked(fl.fit(*three, alpha=1)), *three, 1, 0) < 1e-6
    assert "alphas=" in message(fl.fit_path, X, Y, alpha=1)
    assert optimality_gap(stacked(fl.fit_path(X, Y, alphas=[1]).models[0]), X, Y, 1, 1) < 1e-6


def test_the_advice_on_held_out_rows():
    options = {"alphas": [1], "cluster": ROWS % 10}
    assert "validation=(X, y)" in message(fl.select, X, Y, validation=0.2, **options)
    chosen = fl.select(X, Y, validation=(X[:50], Y[:50]), **options)
    expected = fl.log_loss(Y[:50], fl.fit(X, Y, alpha=1).probability(X[:50]))
    assert_allclose(chosen.table["log_loss"], expected)
    assert "fewer folds" in message(fl.select, X, Y, alphas=[1], cv=200, metric="auroc")
    assert fl.select(X, Y, alphas=[1], cv=3, metric="auroc").table["auroc"][0] > 0.5


def test_the_advice_on_profiles_and_on_descent():
    model = fl.fit(X, Y, offset=X[:, 0] ** 2)
    assert "offset=" in message(model.profile_intervals, X, Y)
    table = model.profile_intervals(X, Y, offset=X[:, 0] ** 2)
    assert_allclose(table["ci_low"], model.coefficients()["ci_low"], atol=0.03)
    (rate,) = re.findall(r"such as ([\d.]+),", message(fl.gradient_descent, X, Y, learning_rate=30))
    assert_allclose(fl.gradient_descent(X, Y, learning_rate=float(rate)).coef, fl.fit(X, Y).coef, atol=1e-6)
