import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests import r_reference


@pytest.fixture(scope="module")
def default():
    return r_reference.rows("default_full")[["default", "student", "balance", "income"]]


def test_odds_ratios(default, ax):
    model = fl.fit(default, "default", pos_label="Yes")
    table = model.coefficients(per={"balance": 1000})
    fl.plot.odds_ratios(model, per={"balance": 1000}, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "student[Yes]",
        "balance per 1,000",
        "income",
    ]
    assert_allclose(ax.lines[-1].get_xdata(), table["odds_ratio"][1:])
    assert_allclose([ends[0, 0] for ends in ax.collections[0].get_segments()], table["odds_ratio_low"][1:])
    ax.clear()
    assert [label.get_text() for label in fl.plot.odds_ratios(model, top=1, ax=ax).get_yticklabels()] == [
        "balance"
    ]


def test_the_curve_of_one_feature_is_the_probability(default, ax):
    X = default[["balance"]].to_numpy()
    model = fl.fit(X, default.default, pos_label="Yes")
    grid, curve = fl.plot.probability_curve(model, X, default.default, ax=ax).lines[0].get_data()
    assert_allclose(curve, model.probability(grid[:, None]))


@pytest.mark.parametrize("frame", [lambda data: data, lambda data: pl.DataFrame(data.to_dict("list"))])
def test_other_features_are_held_at_their_mean(frame, default, ax):
    model = fl.fit(default, "default", features=["income", "balance"], pos_label="Yes")
    grid, curve = (
        fl.plot.probability_curve(model, frame(default), "default", "balance", ax=ax).lines[0].get_data()
    )
    assert_allclose(
        curve, model.probability({"income": np.full(len(grid), default.income.mean()), "balance": grid})
    )
    assert fl.plot.probability_curve(model, frame(default), ax=ax).get_xlabel() == "Log-odds"
    with pytest.raises(fl.InputError, match="numeric columns"):
        fl.plot.probability_curve(model, default, feature="student", ax=ax)


def test_a_curve_for_each_of_three_classes(ax):
    X, y = r_reference.rows("beps")[["europe"]].to_numpy(), r_reference.rows("beps").vote
    model = fl.fit(X, y)
    lines = fl.plot.probability_curve(model, X, y, ax=ax).lines[:3]
    assert_allclose(
        np.transpose([line.get_ydata() for line in lines]), model.probability(lines[0].get_xdata()[:, None])
    )


def test_loss_history(ax):
    X, y = r_reference.dummy_coded("birthwt")
    model = fl.gradient_descent(X, y, steps=20)
    assert_allclose(fl.plot.loss_history(model, ax=ax).lines[0].get_ydata(), model.history)
    with pytest.raises(fl.InputError, match="gradient_descent"):
        fl.plot.loss_history(fl.fit(X, y), ax=ax)


@pytest.mark.parametrize("alphas", [[10, 1, 0.1], [1, 0], [3]])
def test_path(alphas, ax):
    path = fl.fit_path(*r_reference.dummy_coded("birthwt"), alphas=alphas)
    for line in fl.plot.path(path, ax=ax).lines:
        column = int(line.get_label()[1:])
        assert_allclose(line.get_data(), [path.alphas, [model.coef[column] for model in path.models]])
