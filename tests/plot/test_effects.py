import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests import r_reference

BIRTHS = r_reference.rows("birthwt")


def test_a_curve_is_drawn_with_its_band(ax):
    model = fl.fit(BIRTHS, "low ~ spline(age, df=3) + race")
    fl.plot.effect(model, "age", level=0.9, ax=ax)
    x, p = ax.lines[0].get_data()
    expected = model.probability_interval({"age": x, "race": ["white"] * len(x)}, level=0.9)
    assert (x[0], x[-1]) == (14, 45) and "90%" in ax.get_ylabel()
    assert_allclose(p, expected["probability"])
    assert_allclose(ax.collections[0].get_paths()[0].vertices[:, 1].max(), expected["high"].max())


def test_steps_are_flat_and_a_missing_value_stands_beside_them(ax):
    births = BIRTHS.assign(lwt=BIRTHS.lwt.where(BIRTHS.index % 7 > 0))
    fl.plot.effect(fl.fit(births, "low ~ bins(lwt, cuts=[110, 140])"), "lwt", ax=ax)
    x, p = ax.lines[0].get_data()
    assert x[1:-1].tolist() == [110, 110, 140, 140] and ax.get_xticklabels()[-1].get_text() == "(missing)"
    assert_allclose(p[:2], births.low[births.lwt < 110].mean())


def test_levels_have_a_dot_for_each_class_and_only_the_most_extreme_of_many(ax):
    random = np.random.default_rng(0)
    model = fl.fit({"g": [f"${i % 40}$" for i in range(4000)]}, random.integers(3, size=4000))
    fl.plot.effect(model, "g", top=5, ax=ax)
    assert len(ax.lines) == 3 and len(ax.get_yticks()) == 5 and "5 of 40" in ax.get_title()


def test_the_other_plots_take_terms(ax):
    model = fl.fit(BIRTHS, "low ~ spline(age, df=3) + log(lwt) + smoke")
    fl.plot.probability_curve(model, BIRTHS, "low", "age", ax=ax)
    x, p = ax.lines[0].get_data()
    assert_allclose(p[100], fl.sigmoid(model.log_odds(BIRTHS.assign(age=x[100])).mean()))
    fl.plot.odds_ratios(model, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["log(lwt)", "smoke"]
    with pytest.raises(fl.InputError, match=r"plot\.effect"):
        fl.plot.odds_ratios(fl.fit(BIRTHS, "low ~ spline(age, df=3)"))
