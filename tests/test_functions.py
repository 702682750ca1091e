import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import fastlogit as fl

EXACT = {
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "log_sigmoid": lambda z: min(z, 0) - mpmath.log1p(mpmath.exp(-abs(z))),
    "logit": lambda p: mpmath.log(p / (1 - p)),
    "odds": lambda p: p / (1 - p),
}


def arguments(name, dtype, count):
    """Bit patterns from the whole range, and values around every place where the formulas change."""
    random, info, bits = np.random.default_rng(0), np.finfo(dtype), f"u{np.dtype(dtype).itemsize}"

    def below(top):
        return random.integers(1, int(dtype(top).view(bits)), count).astype(bits).view(dtype)

    if name in ("logit", "odds"):
        gaps = 2.0 ** random.uniform(-info.nmant - 1, -1, count)
        edges = [info.smallest_subnormal, info.tiny, 2.0**-900, 0.5, 1 - info.epsneg]
        p = np.concatenate([below(1), random.random(count), 1 - gaps, 0.5 + gaps, 0.5 - gaps, edges]).astype(
            dtype
        )
        return p[(p > 0) & (p < 1)]
    underflow = -np.log(float(info.smallest_subnormal))
    halves = (random.integers(0, 60, count) + 0.5) * np.log(2)
    sizes = [below(info.max), *(random.uniform(0, top, count) for top in (3, 40, underflow + 2)), halves]
    z = np.concatenate([*sizes, np.linspace(underflow - 40, underflow + 2, 200), [0, info.max]]).astype(dtype)
    return np.concatenate([z, -z])


def worst_ulps(name, dtype, count):
    values = arguments(name, dtype, count)
    results = getattr(fl, name)(values)
    assert results.dtype == dtype
    worst = 0.0
    with mpmath.workprec(160), np.errstate(over="ignore"):
        for value, result in zip(values.tolist(), results.tolist(), strict=True):
            exact = EXACT[name](mpmath.mpf(value))
            spacing = float(np.spacing(np.nextafter(abs(dtype(float(exact))), dtype(0))))
            error = float(abs(result - exact) / spacing)
            assert error == error, value
            worst = max(worst, error)
    return worst


@pytest.mark.parametrize("count", [400, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXACT)
def test_within_4_ulp_of_mpmath(name, dtype, count):
    assert worst_ulps(name, dtype, count) <= 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_limits_and_nan(dtype):
    z, p = np.array([-np.inf, -0.0, np.inf, np.nan], dtype), np.array([0, -0.0, 0.5, 1, np.nan], dtype)
    assert_array_equal(fl.sigmoid(z), [0, 0.5, 1, np.nan])
    assert_array_equal(fl.log_sigmoid(z), np.array([-np.inf, -np.log(2), 0, np.nan], dtype))
    assert_array_equal(fl.logit(p), [-np.inf, -np.inf, 0, np.inf, np.nan])
    assert_array_equal(fl.odds(p), [0, 0, 1, np.inf, np.nan])


@pytest.mark.parametrize("length", [*range(19), 65_536, 65_537, 600_001])
def test_every_length_is_filled_and_nothing_beyond(length):
    z, room = np.linspace(-9, 9, length), np.full(length + 16, 7.0)
    fl.sigmoid(z, out=room[8 : 8 + length])
    assert_allclose(room[8 : 8 + length], special.expit(z), rtol=1e-15)
    assert (room[:8] == 7).all() and (room[8 + length :] == 7).all()


def test_shapes_are_kept():
    assert isinstance(fl.sigmoid(0), float) and fl.odds(0.7) == pytest.approx(7 / 3)
    cube = np.random.default_rng(0).normal(size=(3, 4, 5))
    for z in (cube, cube.T, cube.transpose(1, 0, 2), cube[::-1, ::2], cube[:0], np.broadcast_to(1.0, (2, 3))):
        assert_allclose(fl.sigmoid(z), special.expit(z), rtol=1e-15, strict=True)


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a, a),
        lambda a: (a[:-1], a[1:]),
        lambda a: (a, a[::-1]),
        lambda a: (a[::2], a[::2]),
        lambda a: (a.reshape(8, 8), a.reshape(8, 8).T),
        lambda a: (a, np.empty(64, ">f8")),
        lambda a: (a, np.empty(64, np.float32)),
        lambda a: (a[0], np.empty(())),
    ],
)
def test_out_may_overlap_or_have_any_layout(views):
    z, out = views(np.linspace(-3, 3, 64))
    expected = special.expit(z).astype(out.dtype)
    assert fl.sigmoid(z, out=out) is out
    assert_allclose(out, expected, rtol=1e-15)


@pytest.mark.parametrize("out", [np.empty(2), np.empty(3, int), [0.0] * 3, np.broadcast_to(0.0, 3)])
def test_unfit_out_is_refused(out):
    with pytest.raises(fl.InputError, match="out must be"):
        fl.sigmoid([1, 2, 3], out=out)


@pytest.mark.parametrize("function", [fl.logit, fl.odds])
@pytest.mark.parametrize("bad", [-1e-300, 1 + 2**-52, np.inf, -np.inf])
def test_values_that_are_no_probabilities_are_refused(function, bad):
    p = np.full(100_000, np.nan)
    p[77_777] = bad
    with pytest.raises(fl.InputError, match="row 77777"):
        function(p)


@pytest.mark.parametrize("shape", [(1,), (5,), (0, 3), (7, 1), (301, 9), (2, 3, 4), (3, 5000), (40_000, 3)])
def test_softmax(shape):
    Z = np.random.default_rng(0).normal(1e4, 100, shape)
    assert_allclose(fl.softmax(Z), special.softmax(Z, axis=-1) if Z.size else Z, rtol=1e-13, atol=1e-320)
    single = fl.softmax(Z.astype(np.float32))
    assert_array_equal(single, fl.softmax(Z.astype(np.float32).astype(float)).astype(np.float32), strict=True)


def test_softmax_of_infinite_and_missing_scores():
    p = fl.softmax([[-np.inf, 0, 0], [1e308, -1e308, 0], [np.inf, 0, 1], [np.nan, 0, 1], [0, 1, np.nan]])
    assert_array_equal(p, [[0, 0.5, 0.5], [1, 0, 0], *[[np.nan] * 3] * 3])


def problem(rows, columns, classes):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < 0.7)
    shape = (columns,) if classes == 1 else (classes, columns)
    y = random.integers(0, max(2, classes), rows)
    return X, y, random.normal(size=shape) / 3, random.normal(size=shape[:-1]), random.exponential(size=rows)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "size", [(1, 1, 1), (9, 3, 1), (257, 17, 1), (33, 9, 2), (515, 4, 5), (30_001, 9, 1)]
)
def test_gradient_is_the_numeric_derivative(form, size):
    X, y, coef, intercept, weight = problem(*size)
    offset = np.sin(np.arange(len(y))) if coef.ndim == 1 else None

    def loss(stacked):
        """Written for complex numbers, whose imaginary step gives a derivative without cancellation."""
        z = X @ stacked[..., 1:].T + stacked[..., 0]
        z = z if offset is None else np.column_stack([0 * z, z + offset])
        return np.average(np.log(np.exp(z).sum(axis=1)) - z[np.arange(len(y)), y], weights=weight)

    stacked = np.concatenate([intercept[..., None], coef], axis=-1)
    steps = np.eye(stacked.size).reshape(-1, *stacked.shape)
    numeric = np.reshape([loss(stacked + 1e-30j * step).imag * 1e30 for step in steps], stacked.shape)
    result = fl.gradient(form(X), y, coef, intercept, sample_weight=weight, offset=offset)
    assert_allclose(result.coef, numeric[..., 1:], atol=1e-14)
    assert_allclose(result.intercept, numeric[..., 0], atol=1e-14)
    assert result.loss == pytest.approx(loss(stacked), rel=1e-13)
    assert_allclose(fl.log_odds(form(X), coef, intercept), X @ coef.T + intercept, atol=1e-14, strict=True)


def test_a_tiny_loss_keeps_its_digits():
    result = fl.gradient([-46.0, 47.0], [0, 1], [1.0])
    assert result.loss == pytest.approx((np.exp(-46) + np.exp(-47)) / 2, rel=1e-13, abs=0)
    assert result.coef[0] == pytest.approx(-(46 * np.exp(-46) + 47 * np.exp(-47)) / 2, rel=1e-13, abs=0)


def test_gradient_takes_labels_and_proportions():
    X, y, coef, _, _ = problem(50, 3, 1)
    expected = fl.gradient(X, y, coef).coef
    for labels, options in (
        (2 * y - 1, {}),
        (1 - y, {"pos_label": 0}),
        (np.where(y, "a", "b"), {"pos_label": "a"}),
    ):
        assert_allclose(fl.gradient(X, labels, coef, **options).coef, expected)
    assert_allclose(
        fl.gradient(X, np.full(50, 0.5), coef).coef, (expected + fl.gradient(X, 1 - y, coef).coef) / 2
    )
    X, y, coef, _, _ = problem(50, 3, 3)
    names = np.array(["c", "a", "b"])
    assert_allclose(fl.gradient(X, names[y], coef, classes=names).coef, fl.gradient(X, y, coef).coef)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": [[1, 2], [3, np.nan]]}, "'x1' of X has 1 missing"),
        ({"X": [[1, 2], [np.inf, 0]], "coef": [0, 1]}, "'x0' of X has 1 infinite"),
        ({"X": [[1e300, 2], [3, 4]], "coef": [1e300, 1]}, "overflow"),
        ({"X": np.empty((0, 2)), "y": []}, "at least one row"),
        ({"coef": [1, 2, 3]}, "2 columns but coef has 3"),
        ({"coef": [1, np.nan]}, "coef is missing"),
        ({"intercept": np.inf}, "intercept is infinite"),
        ({"intercept": [1, 2]}, "one intercept"),
        ({"y": [1]}, "equally long"),
        ({"y": [1, 2]}, "pos_label"),
        ({"y": [1, np.nan]}, "y has 1 missing"),
        ({"classes": ["a", "b"]}, "not among the classes"),
        ({"coef": np.eye(2), "pos_label": 0}, "classes="),
        ({"sample_weight": [1, -1]}, "negative in row 1"),
        ({"sample_weight": [0, 0]}, "at least one row"),
        ({"offset": [0, np.inf]}, "offset is infinite in row 1"),
        (
            {"X": pd.DataFrame({"a": [1, 2], "b": [3, 5]}), "coef": pd.Series({"b": 1, "a": 2})},
            "another order",
        ),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(fl.InputError, match=message):
        fl.gradient(**{"X": [[1, 2], [3, 4]], "y": [0, 1], "coef": [1, 2]} | changes)
