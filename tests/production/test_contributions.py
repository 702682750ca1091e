from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastlogit as fl
from fastlogit.production import contributions
from tests.production.loans import GAPS, loans

FORMULAS = [
    "bad",
    "bad ~ spline(age, df=3) * grade + log(income) + util",
    "bad ~ woe(util) + bins(age) + zone:age + I(income / age) + grade * C(owner)",
    "bad ~ grade + util - 1",
]


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(contributions, "_BLOCK_NUMBERS", 1001)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "alpha": 1}])
def test_they_add_up_against_the_training_mean(formula, options, tmp_path):
    rows, weights = loans(), np.random.default_rng(1).uniform(0.5, 2, 3000)
    fl.fit(rows, formula, sample_weight=weights, **GAPS, **options).save(tmp_path / "model.json")
    model = fl.load(tmp_path / "model.json")
    shares, z = model.contributions(rows).to_pandas(), model.log_odds(rows)
    assert list(shares) == model.features
    assert_allclose(shares.sum(axis=1), z - np.average(z, weights=weights), atol=1e-10)
    assert_allclose(weights @ shares / weights.sum(), 0, atol=1e-10)
    order = np.argsort(-shares.to_numpy(), axis=1, kind="stable")
    names = np.where(
        np.take_along_axis(shares.to_numpy(), order, 1) > 0, shares.columns.to_numpy()[order], None
    )
    reasons = model.reasons(rows, top=7)
    for rank in range(7):
        assert_array_equal(reasons[f"reason_{rank + 1}"], names[:, rank] if rank < shares.shape[1] else None)


def test_an_interaction_is_shared_equally_and_ties_go_to_the_first_column():
    rows = loans()
    model = fl.fit(rows, "bad ~ age:income")
    product = rows.age * rows.income
    shares = model.contributions(rows)
    for name in ("age", "income"):
        assert_allclose(shares[name], model.coef[0] * (product - product.mean()) / 2, atol=1e-12)
    assert set(model.reasons(rows, 1)["reason_1"]) == {"age", None}


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_matrices(form):
    X = np.random.default_rng(0).poisson(1, (3000, 4)).astype(np.float32)
    model = fl.fit(form(X), loans().bad)
    expected = (X - X.mean(axis=0, dtype=float)) * model.coef
    assert_allclose(model.contributions(form(X)).to_pandas(), expected, atol=1e-12)
    assert len(model.reasons(form(X[:0]))) == 0


def test_an_offset_has_a_share_but_is_no_reason(tmp_path):
    rows = loans().assign(exposure=lambda d: d.income / 1e5)
    rows.to_parquet(tmp_path / "rows.parquet")
    model = fl.fit(rows, "bad ~ age + grade", offset="exposure")
    shares = model.contributions(tmp_path / "rows.parquet").to_pandas()
    assert np.ptp(shares.sum(axis=1) - model.log_odds(rows)) < 1e-12
    assert set(model.reasons(rows, 1)["reason_1"]) == {"age", "grade", None}


@pytest.mark.parametrize("method", ["contributions", "reasons"])
def test_refusals(method):
    rows = loans()
    explain = getattr(fl.fit(rows, "bad ~ log(income) + grade"), method)
    for change, message in [
        ({"income": 0}, "row 0"),
        ({"income": np.nan}, "missing"),
        ({"grade": "Z"}, "'Z'"),
    ]:
        with pytest.raises(fl.InputError, match=message):
            explain(rows.assign(**change))
    with pytest.raises(fl.InputError, match="two classes"):
        getattr(fl.fit(rows, "grade ~ age"), method)(rows)
    with pytest.raises(fl.InputError, match=r"version 1.*again"):
        getattr(fl.load(Path(__file__).parents[1] / "model/files/array.v1.json"), method)(np.zeros((1, 3)))


def test_each_of_many_fits_has_its_own_means(tmp_path):
    rows = loans()[["age", "zone", "grade", "bad"]]
    fl.fit_by(rows, "bad", by="grade").save(tmp_path / "fits.json")
    shares = fl.load(tmp_path / "fits.json")["C"].contributions(rows[rows.grade == "C"])
    assert_allclose(shares.to_pandas().mean(), 0, atol=1e-12)
