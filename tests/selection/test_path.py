import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastlogit as fl
from tests.fitting.oracles import optimality_gap, problem, stacked
from tests.r_reference import answers, dummy_coded, rows


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_model_is_the_fit_at_its_alpha(classes, l1_ratio, form):
    X, y = problem(classes=classes)
    alphas = [3, 0, 100, 3, 0.2]
    path = fl.fit_path(form(X), y, alphas=alphas, l1_ratio=l1_ratio)
    assert path.alphas.tolist() == [model.alpha for model in path.models] == alphas
    for alpha, model in zip(alphas, path.models, strict=True):
        alone = fl.fit(X, y, alpha=alpha, l1_ratio=l1_ratio)
        assert_allclose(stacked(model), stacked(alone), atol=1e-8)
        assert model.log_likelihood == pytest.approx(alone.log_likelihood, rel=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", [(300, 6), (40, 300)])
@pytest.mark.parametrize("free", [0, 1])
def test_the_default_grid_starts_where_the_first_coefficient_leaves_zero(classes, shape, free):
    X, y = problem(*shape, classes)
    factors = 1.0 * (np.arange(shape[1]) >= free)
    path = fl.fit_path(X, y, n_alphas=8, penalty_factor=factors, standardize=False)
    assert len(path.models) == 8 and (np.diff(path.alphas) < 0).all()
    assert not path.coefs[0, ..., free:].any()
    assert (
        fl.fit(X, y, alpha=0.999 * path.alphas[0], l1_ratio=1, penalty_factor=factors).coef[..., free:].any()
    )
    for alpha, model in zip(path.alphas, path.models, strict=True):
        assert optimality_gap(stacked(model), X, y, alpha, 1, factors) < 1e-6


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_default_grid_reaches_every_raw_column(l1_ratio):
    options = {"pos_label": "Yes", "features": ["balance", "income", "student"]}
    path = fl.fit_path(rows("default_full"), "default", l1_ratio=l1_ratio, standardize=False, **options)
    unpenalised = np.array(list(answers("default_full")["coef"].values())[1:])
    assert abs(path.coefs[0, 0]) < 0.01 * unpenalised[0]
    assert path.coefs[-1, 2] == pytest.approx(unpenalised[2], rel=0.1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_standardize_is_the_fit_to_scaled_columns_in_the_users_units(classes, l1_ratio, form):
    X, y = problem(classes=classes)
    weight = 1 + np.arange(300) % 3
    X = X * [1e4, 1, 1e-3, 1]
    sd = X.repeat(weight, axis=0).std(axis=0)
    options = {"alpha": 8, "l1_ratio": l1_ratio, "sample_weight": weight}
    model = fl.fit(form(np.column_stack([X, np.full(300, 0.1)])), y, standardize=True, **options)
    assert_allclose(model.coef[..., :4] * sd, fl.fit(X / sd, y, **options).coef, atol=1e-7)
    assert_allclose(model.coef[..., 4], 0, atol=1e-7)
    assert model.standardize and "standardised" in model.summary()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_default_path_does_not_depend_on_units(l1_ratio):
    X, y = problem()
    units = np.array([1e5, 1, 1e-4, 3])
    plain, raw = (fl.fit_path(columns, y, l1_ratio=l1_ratio, n_alphas=6) for columns in (X, X * units))
    assert_allclose(raw.alphas, plain.alphas, rtol=1e-8)
    assert_allclose(raw.coefs * units, plain.coefs, atol=1e-7)
    assert l1_ratio == 0 or (not raw.coefs[0].any() and raw.coefs[1].any())
    assert not fl.fit_path(X, y, alphas=[1]).models[0].standardize


def test_glmnets_lasso():
    fits = [fit for fit in answers("birthwt")["penalised"] if fit["l1_ratio"] == 1]
    path = fl.fit_path(*dummy_coded("birthwt"), alphas=[189 * fit["lambda"] for fit in fits])
    assert_allclose(path.coefs, [list(fit["coef"].values())[1:] for fit in fits], rtol=1e-7)


def test_warm_starts_save_passes():
    X, y = problem()
    path = fl.fit_path(X, y)
    cold = sum(fl.fit(X, y, alpha=alpha, l1_ratio=1).n_passes for alpha in path.alphas)
    assert sum(model.n_passes for model in path.models) < 0.7 * cold


def test_progress(capsys):
    fl.fit_path(*problem(), n_alphas=3, progress=True)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"alphas": []},
        {"alphas": [-1]},
        {"alphas": [np.nan]},
        {"alphas": [[1]]},
        {"n_alphas": 0},
        {"penalty_factor": 0},
        {"alpha": 1},
    ],
)
def test_refusals(options):
    with pytest.raises(fl.InputError, match="alpha"):
        fl.fit_path(*problem(), **options)
