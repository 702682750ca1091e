"""What must hold for any data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastlogit as fl
from tests.fitting.oracles import optimality_gap, problem, row_gradients, stacked

each_family = pytest.mark.parametrize("classes", [2, 4])
each_penalty = pytest.mark.parametrize(
    "penalty",
    [{}, {"alpha": 3.0}, {"alpha": 6.0, "l1_ratio": 1.0}, {"alpha": 6.0, "l1_ratio": 0.5}],
    ids=["none", "ridge", "lasso", "net"],
)


def assert_same_fit(a, b):
    for column in ("coef", "se"):
        assert_allclose(a.coefficients()[column], b.coefficients()[column], rtol=1e-7, atol=1e-9)
    for name in ("log_likelihood", "null_log_likelihood", "aic", "bic", "spread"):
        assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-9)


@each_family
@each_penalty
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_whole_weights_equal_repeated_rows(classes, penalty, class_weight):
    X, y = problem(classes=classes)
    weight = np.random.default_rng(1).integers(0, 4, len(y))
    options = {"class_weight": class_weight, **penalty}
    repeated = fl.fit(X.repeat(weight, axis=0), y.repeat(weight), **options)
    assert_same_fit(fl.fit(X, y, sample_weight=weight, weight_kind="counts", **options), repeated)


@pytest.mark.parametrize("options", [{}, {"covariance": "robust"}, {"class_weight": {1: 3}}, {"firth": True}])
def test_proportions_equal_their_trials(options):
    random = np.random.default_rng(2)
    x, trials = random.normal(size=30), random.integers(1, 9, 30)
    events = random.binomial(trials, fl.sigmoid(x))
    counts = np.concatenate([events, trials - events])
    each_trial = fl.fit(np.tile(x, 2).repeat(counts), np.repeat([1, 0], 30).repeat(counts), **options)
    assert_same_fit(fl.fit(x, events / trials, sample_weight=trials, **options), each_trial)


@each_family
@each_penalty
def test_sparse_equals_dense(classes, penalty):
    X, y = problem(columns=6, classes=classes)
    X[abs(X) < 0.8] = 0
    dense, model = fl.fit(X, y, **penalty), fl.fit(sparse.csr_array(X), y, **penalty)
    assert_same_fit(model, dense)
    assert_allclose(model.probability(X), dense.probability(sparse.csr_array(X)), rtol=1e-7)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_every_sparse_format_and_index_width(kind, layout, index):
    X, y = problem(rows=80)
    X[abs(X) < 0.8] = 0
    matrix = getattr(sparse, f"{layout}_{kind}")(X)
    for name in {"indices", "indptr"} & vars(matrix).keys():
        setattr(matrix, name, getattr(matrix, name).astype(index))
    if layout == "coo":
        matrix.coords = tuple(axis.astype(index) for axis in matrix.coords)
    model = fl.fit(matrix, y)
    assert_same_fit(model, fl.fit(X, y))
    assert_allclose(model.log_odds(matrix), X @ model.coef + model.intercept, atol=1e-12)


@each_family
@each_penalty
def test_categories_equal_their_dummies(classes, penalty):
    X, y = problem(classes=classes)
    frame = pd.DataFrame({"a": X[:, 0], "g": np.array(list("pqrs"))[np.digitize(X[:, 1], [-0.5, 0.3, 1])]})
    dummies = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    assert_same_fit(fl.fit(frame, y, **penalty), fl.fit(dummies, y, **penalty))


def test_multinomial_with_two_classes_in_effect_equals_binomial():
    """Two copies of one class, each with half its weight, are that class with half its odds."""
    X, y = problem()
    binomial = fl.fit(X, y)
    copies = fl.fit(np.vstack([X, X]), np.append(y, 2 * y), sample_weight=np.full(2 * len(y), 0.5))
    assert_allclose(copies.coef[1:], [binomial.coef] * 2, rtol=1e-8)
    assert_allclose(copies.intercept[1:], binomial.intercept - np.log(2), rtol=1e-8)
    assert_allclose(copies.probability(X)[:, 1:].sum(axis=1), binomial.probability(X), rtol=1e-8)


def test_two_classes_with_a_baseline_are_binomial():
    X, y = problem()
    labels = np.array(["a", "b"])[y]
    assert_same_fit(fl.fit(X, labels, baseline="a"), fl.fit(X, y))
    assert_allclose(stacked(fl.fit(X, labels, baseline="b")), -stacked(fl.fit(X, y)), rtol=1e-9)


def test_the_baseline_class_changes_no_probability():
    X, y = problem(classes=4)
    first, other = fl.fit(X, y), fl.fit(X, y, baseline=2)
    assert_allclose(stacked(other), stacked(first) - stacked(first)[2], atol=1e-9)
    assert set(other.coefficients()["class"]) == {0, 1, 3}


@each_family
@each_penalty
def test_row_order_does_not_matter(classes, penalty):
    X, y = problem(classes=classes)
    order = np.lexsort([X[:, 0], y])
    assert_same_fit(fl.fit(X[order], y[order], **penalty), fl.fit(X, y, **penalty))


@each_family
@pytest.mark.parametrize("covariance", ["classical", "robust"])
def test_units_and_origins_do_not_matter(classes, covariance):
    X, y = problem(classes=classes)
    scale = np.array([1e-7, 1e9, -3, 1])
    raw = (X + np.array([0, 5, 0, 1e6])) * scale
    plain, model = fl.fit(X, y, covariance=covariance), fl.fit(raw, y, covariance=covariance)
    assert_allclose(model.coef * scale, plain.coef, rtol=1e-7)
    assert_allclose(model.probability(raw), plain.probability(X), rtol=1e-7)
    assert_allclose(model.term_tests()["statistic"], plain.term_tests()["statistic"], rtol=1e-7)
    assert_allclose(abs(model.importance()["coef_per_sd"]), abs(plain.importance()["coef_per_sd"]), rtol=1e-7)


def test_the_gradient_is_the_numeric_derivative():
    X, y = problem()
    coef = np.linspace(-1, 1, 5)

    def loss(at):
        return fl.log_loss_from_logits(y, X @ at[1:] + at[0])

    numeric = [(loss(coef + step) - loss(coef - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    gradient = fl.gradient(X, y, coef[1:], coef[0])
    assert_allclose([gradient.intercept, *gradient.coef], numeric, rtol=1e-6)
    assert_allclose(row_gradients(coef[None], X, y).mean(axis=0)[0], numeric, rtol=1e-6)


@each_family
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("shape", [(300, 8), (60, 400)], ids=["tall", "more columns than rows"])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("limited", [False, True], ids=["plain", "factors and bounds"])
def test_optimality_conditions(classes, form, shape, l1_ratio, limited):
    X, y = problem(*shape, classes)
    factors, lower, upper = 1.0, -np.inf, np.inf
    if limited:
        random = np.random.default_rng(3)
        factors = np.append(0, random.uniform(0.2, 3, shape[1] - 1))
        lower = np.append(-np.inf, random.choice([-np.inf, -0.05, 0], shape[1] - 1))
        upper = np.append(np.inf, random.choice([np.inf, 0.1], shape[1] - 1))
    model = fl.fit(form(X), y, alpha=4, l1_ratio=l1_ratio, penalty_factor=factors, bounds=(lower, upper))
    assert optimality_gap(stacked(model), X, y, 4, l1_ratio, factors, lower, upper) < 1e-6
    assert ((lower <= model.coef) & (model.coef <= upper)).all()
    assert l1_ratio < 1 or shape[1] < 100 or np.mean(model.coef == 0) > 0.8


@pytest.mark.parametrize("classes", [3, 4, 5])
@pytest.mark.parametrize(("l1_ratio", "lower"), [(1, -np.inf), (0.5, -np.inf), (0, 0)])
@pytest.mark.parametrize("seed", range(2))
def test_many_classes_under_limits_on_raw_correlated_columns(classes, l1_ratio, lower, seed):
    random = np.random.default_rng(seed)
    X = 0.03 * random.standard_normal((400, 40)) + random.standard_normal((400, 1))
    y = (X[:, :classes] * random.standard_normal(classes) + random.gumbel(size=(400, classes))).argmax(axis=1)
    X *= 10 ** random.uniform(-2, 4, 40)
    model = fl.fit(X, y, alpha=0.05, l1_ratio=l1_ratio, bounds=(lower, None))
    assert optimality_gap(stacked(model), X, y, 0.05, l1_ratio, lower=lower) < 1e-3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(20, 30), (60, 400)])
def test_more_columns_than_rows_needs_a_penalty(form, shape):
    X, y = problem(*shape)
    with pytest.raises((fl.ConvergenceError, fl.SeparationError), match="alpha"):
        fl.fit(form(X), y)
