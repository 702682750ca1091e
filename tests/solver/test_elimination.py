"""A fit that eliminates a large category, against the same fit on a dense Hessian and against NumPy."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.special import expit

import fastlogit as fl
from fastlogit.fitting import fitter
from fastlogit.model import covariance
from fastlogit.model.covariance import DenseCovariance, FactoredCovariance


def shops(levels=140, each=24, classes=2, seed=0):
    """Every shop has every class."""
    rng, rows = np.random.default_rng(seed), levels * each
    shop, x = np.arange(rows) % levels, rng.normal(3, 2, rows)
    y = rng.binomial(classes - 1, expit(0.3 * (x - 3) + rng.normal(0, 0.4, levels)[shop]))
    y[: classes * levels] = np.arange(classes * levels) // levels
    names = np.array([f"s{number:05}" for number in range(levels)])
    columns = {"x": x, "day": rng.choice(list("abc"), rows), "shop": names[shop], "z": rng.normal(size=rows)}
    return pd.DataFrame(columns | {"y": y})


def numbers(frame):
    return frame.shop.str[1:].astype(int).to_numpy()


@pytest.fixture
def dense_fit(monkeypatch):
    def fit(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(fitter, "large_category", lambda *_: None)
            return fl.fit(*arguments, **options)

    return fit


def assert_same(model, dense, tolerance=1e-7):
    assert isinstance(model.errors, FactoredCovariance) and isinstance(dense.errors, DenseCovariance)
    assert model.aliased == dense.aliased
    assert_allclose(model.by_term, dense.by_term, atol=tolerance, rtol=tolerance)
    assert_allclose(model.covariance, dense.covariance, atol=tolerance, rtol=10 * tolerance)


def options_for(kind, rows):
    rng = np.random.default_rng(1)
    return {
        "classical": {},
        "robust": {"covariance": "robust"},
        "clustered": {"cluster": rng.integers(0, 300, rows)},
        "sampling": {"sample_weight": rng.uniform(0.2, 3, rows), "weight_kind": "sampling"},
        "counts": {
            "sample_weight": rng.integers(1, 4, rows),
            "weight_kind": "counts",
            "covariance": "robust",
        },
        "balanced": {"class_weight": "balanced"},
        "ridge": {"alpha": 2.0, "covariance": "classical"},
        "robust ridge": {"alpha": 2.0, "covariance": "robust"},
        "no intercept": {"fit_intercept": False},
    }[kind]


KINDS = ["classical", "robust", "clustered", "sampling", "counts", "balanced", "ridge", "robust ridge"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [*KINDS, "no intercept"])
def test_estimates_and_errors_match_the_dense_hessian(dense_fit, kind, classes):
    frame = shops(classes=classes)
    options = options_for(kind, len(frame))
    model, dense = fl.fit(frame, "y", **options), dense_fit(frame, "y", **options)
    assert_same(model, dense)
    assert_allclose(model.term_tests()["statistic"], dense.term_tests()["statistic"], rtol=1e-5)


def test_many_rows_for_each_level_and_an_offset(dense_fit):
    frame = shops(130, 400)
    offset = np.sin(np.arange(len(frame)))
    assert_same(fl.fit(frame, "y", offset=offset), dense_fit(frame, "y", offset=offset), 1e-6)


@pytest.mark.parametrize(
    "formula", ["y ~ shop + day * x", "y ~ day + spline(x) + shop", "y ~ shop + day:z + x"]
)
def test_beside_computed_terms(dense_fit, formula):
    frame, clusters = shops(), np.arange(140 * 24) // 11
    assert_same(fl.fit(frame, formula, cluster=clusters), dense_fit(frame, formula, cluster=clusters))


def test_against_numpy():
    frame, clusters = shops(), np.arange(140 * 24) // 11
    model = fl.fit(frame, "y", cluster=clusters)
    dummies = [pd.get_dummies(frame[name]).to_numpy(float)[:, 1:] for name in ("day", "shop")]
    X = np.column_stack([np.ones(len(frame)), frame.x, *dummies, frame.z])
    p = expit(X @ model.by_term[0])
    gradients = pd.DataFrame(X * (frame.y.to_numpy() - p)[:, None]).groupby(clusters).sum().to_numpy()
    assert np.abs(gradients.sum(axis=0)).max() < 1e-7
    moves = gradients @ np.linalg.inv(X.T @ (X * (p * (1 - p))[:, None]))
    assert_allclose(model.covariance, moves.T @ moves * len(moves) / (len(moves) - 1), atol=1e-8)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("extra", [["area"], ["region"], ["region", "area", "twice"]])
def test_columns_that_the_category_explains(dense_fit, extra, first, classes):
    frame = shops(classes=classes)
    shop = numbers(frame)
    added = pd.DataFrame({"area": np.sqrt(shop), "region": (shop % 7).astype(str), "twice": 2 * frame.x})[
        extra
    ]
    frame = pd.concat([added, frame] if first else [frame, added], axis=1)
    model = fl.fit(frame, "y")
    assert model.aliased
    assert_same(model, dense_fit(frame, "y"), 1e-6)


def test_a_column_that_the_category_nearly_explains(dense_fit):
    frame = shops()
    frame["area"] = numbers(frame) + 1e-3 * np.random.default_rng(2).normal(size=len(frame))
    model, dense = fl.fit(frame, "y", covariance="robust"), dense_fit(frame, "y", covariance="robust")
    assert not model.aliased
    assert_allclose(model.coefficients()["z"], dense.coefficients()["z"], atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_pure_levels_are_named_before_any_step(classes):
    frame = shops(classes=classes)
    frame.loc[frame.shop.isin(["s00000", "s00077"]), "y"] = 1
    with pytest.raises(fl.SeparationError) as caught:
        fl.fit(frame, "y", max_iter=1)
    assert caught.value.terms == ["shop[s00000]", "shop[s00077]"]


def test_separation_by_another_column_within_the_levels():
    frame = shops()
    frame["leak"] = frame.y + numbers(frame) % 5
    with pytest.raises(fl.SeparationError, match="leak"):
        fl.fit(frame, "y")


def test_firth(dense_fit):
    frame = shops(each=6)
    frame.loc[numbers(frame) % 9 == 0, "y"] = 0
    assert_same(fl.fit(frame, "y", firth=True), dense_fit(frame, "y", firth=True), 1e-6)


@pytest.mark.parametrize("clusters", ["nested", "few", "crossed", "within", "rows"])
def test_the_support_of_a_sandwich_is_near_the_dense_one(dense_fit, clusters):
    frame, rng = shops(), np.random.default_rng(3)
    shop, rows = numbers(frame), len(frame)
    options = {
        "nested": {"cluster": shop // 2},
        "few": {"cluster": rng.integers(0, 8, rows)},
        "crossed": {"cluster": rng.integers(0, 60, rows)},
        "within": {"cluster": 4 * shop + rng.integers(0, 4, rows)},
        "rows": {"sample_weight": rng.lognormal(0, 0.7, rows), "weight_kind": "sampling"},
    }[clusters]
    model, dense = fl.fit(frame, "y", **options), dense_fit(frame, "y", **options)
    is_level = np.char.startswith(model.terms, "shop")
    assert model.unmeasured_terms == dense.unmeasured_terms
    assert_allclose(model.supported_df[~is_level], dense.supported_df[~is_level], rtol=1e-6)
    assert_allclose(model.supported_df[is_level], dense.supported_df[is_level], rtol=0.15)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["classical", "robust", "ridge"])
def test_the_factored_covariance_answers_as_its_matrix_does(monkeypatch, kind, classes):
    frame = shops(classes=classes)
    model = fl.fit(frame, "y", **options_for(kind, len(frame)))
    errors, matrix = model.errors, DenseCovariance(model.covariance)
    rows = np.random.default_rng(4).normal(size=(5, len(errors)))
    expected = np.diag(rows @ model.covariance @ rows.T)
    for form in (rows, csr_array(rows)):
        assert_allclose([errors.quadratic(form), matrix.quadratic(form)], [expected, expected])
    coef = model.by_term[model.estimated_scores]
    entries = np.arange(coef.size).reshape(coef.shape)[:, model.spec.places_of["shop"]].ravel()
    by_factor = matrix.wald(entries, coef.ravel())
    monkeypatch.setattr(covariance, "_LARGEST_FACTORED", 0)
    assert_allclose(errors.wald(entries, coef.ravel()), by_factor, rtol=1e-7)


@pytest.mark.parametrize("kind", ["classical", "clustered"])
def test_more_levels_than_a_dense_hessian_could_have(tmp_path, kind):
    frame = shops(6000, 5)
    model = fl.fit(frame, "y", **options_for(kind, len(frame)))
    model.save(path := tmp_path / "model.json")
    assert path.stat().st_size < 500 * 6000
    assert isinstance(json.loads(path.read_text())["model"]["covariance"], dict)
    assert_allclose(fl.load(path).errors.diagonal(), model.errors.diagonal(), rtol=1e-12)
    residuals = frame.y - model.probability(frame)
    assert residuals.groupby(frame.shop).sum().abs().max() < 1e-7


def test_files_and_dask(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    frame = shops().assign(firm=np.arange(140 * 24) // 9).sort_values("shop")
    for number in range(3):
        frame.iloc[1200 * number : 1200 * (number + 1)].to_parquet(
            tmp_path / f"{number}.parquet", index=False
        )
    expected = fl.fit(frame, "y", cluster="firm")
    for data in (sorted(tmp_path.iterdir()), dask.from_pandas(frame.reset_index(drop=True), npartitions=4)):
        model = fl.fit(data, "y", cluster="firm")
        assert_allclose(model.covariance, expected.covariance, atol=1e-8)
        assert_allclose(model.supported_df, expected.supported_df, rtol=1e-6)
