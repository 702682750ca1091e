import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl
from tests.production.loans import GAPS, loans


def by_hand(table, column, value):
    """Read a value's points off the printed table."""
    own = table[table.column == column]
    text = "(missing)" if pd.isna(value) else value if isinstance(value, str) else f"{value:.17g}"
    for label, points in zip(own.bin, own.points, strict=True):
        if text in label.split(", "):
            return points
    for label, points in zip(own.bin, own.points, strict=True):
        if ", " in label and float(label[1:-1].split(", ")[0]) <= value < float(label[1:-1].split(", ")[1]):
            return points
    raise LookupError(value)


@pytest.mark.parametrize("transform", ["woe", "bins"])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_table_adds_up_to_the_scaled_log_odds(transform, intercept):
    rows = loans()
    model = fl.fit(rows, "bad", transform=transform, fit_intercept=intercept, **GAPS)
    card = model.scorecard(points=500, odds=30, pdo=40)
    points, table = card.points(rows), card.table.to_pandas()
    assert points.dtype == table.points.dtype == np.int64
    exact = 500 + 40 / math.log(2) * (-model.log_odds(rows) - math.log(30))
    assert np.abs(points - exact).max() <= len(model.features) / 2
    for i, row in enumerate(rows.head(40).to_dict("records")):
        assert points[i] == sum(by_hand(table, name, row[name]) for name in model.features)
        assert card.points(row) == [points[i]]


def test_levels_cells_files_and_a_saved_model(tmp_path):
    rows = loans()
    model = fl.fit(rows, "bad ~ grade * bins(age, cuts=[40]) + zone", min_count=60)
    model.save(tmp_path / "model.json")
    rows.to_parquet(tmp_path / "rows.parquet")
    points = model.scorecard(0, 1, 1e6 * math.log(2)).points(rows)
    assert_allclose(-points / 1e6, model.log_odds(rows), atol=3e-6)
    card = fl.load(tmp_path / "model.json").scorecard(0, 1, 1e6 * math.log(2))
    assert_array_equal(card.points(tmp_path / "rows.parquet"), points)


def test_new_values_are_treated_as_in_scoring():
    rows = loans()
    card = fl.fit(rows, "bad ~ woe(age) + grade").scorecard()
    table = card.table.to_pandas()
    with pytest.raises(fl.InputError, match="'Z'"):
        card.points({"age": 30, "grade": "Z"})
    with pytest.warns(fl.FastlogitWarning):
        points = card.points({"age": [np.nan], "grade": ["Z"]}, unseen="baseline")
    assert points == by_hand(table, "age", np.nan) + by_hand(table, "grade", "A")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("bad ~ woe(age) + log(income)", {}, r"log\(income\)"),
        ("bad ~ grade + age", {}, "'age'"),
        ("bad ~ grade", {"offset": "owner"}, "offset 'owner'"),
        ("grade ~ bins(age, cuts=[40])", {}, "two classes"),
    ],
)
def test_what_has_no_table_is_named(formula, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(loans(), formula, **options).scorecard()


@pytest.mark.parametrize("scale", [{"pdo": 0}, {"odds": -1}, {"points": math.inf}, {"pdo": "20"}])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(fl.InputError, match=next(iter(scale))):
        fl.fit(loans(), "bad ~ grade").scorecard(**scale)
