import math

import mpmath
import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored

SIZES = [1, 7, 8, 511, 512, 1031]


def close(expected, rel=1e-12):
    return pytest.approx(float(expected), rel=rel, abs=0)


def exact_mean(y, probabilities, weights):
    with mpmath.workdps(400):
        losses = [
            -(share * mpmath.log(p) if share else 0)
            - ((1 - mpmath.mpf(share)) * mpmath.log(1 - p) if share < 1 else 0)
            for share, p in zip(y.tolist(), probabilities(), strict=True)
        ]
        weights = np.ones(len(y)) if weights is None else weights
        return mpmath.fdot(losses, weights.tolist()) / mpmath.fsum(weights.tolist())


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["ordinary", "nearly perfect", "very wrong", "proportions"])
def test_binary_losses_match_high_precision(n, weighted, kind):
    rng = np.random.default_rng(n)
    y, z = rng.integers(0, 2, n).astype(float), rng.normal(0, 3, n)
    if kind == "proportions":
        y = rng.random(n)
    elif kind != "ordinary":
        z = (2 * y - 1) * (46 + z) * (1 if kind == "nearly perfect" else -0.5)
    p, weights = expit(z), rng.random(n) if weighted else None
    expected = exact_mean(y, lambda: [1 / (1 + mpmath.exp(-v)) for v in z.tolist()], weights)
    assert fl.log_loss_from_logits(y, z, sample_weight=weights) == close(expected)
    expected = exact_mean(y, lambda: map(mpmath.mpf, p.tolist()), weights)
    assert fl.log_loss(y, p, sample_weight=weights) == close(expected)
    expected = np.average(y * (1 - p) ** 2 + (1 - y) * p**2, weights=weights)
    assert fl.brier(y, p, sample_weight=weights) == close(expected)


def test_nothing_is_clipped_unless_asked():
    assert fl.log_loss([1, 0], [1e-30, 0.5]) == close(34.885349985190658)
    assert fl.log_loss([1, 0], [0, 0.5]) == math.inf
    assert fl.log_loss([1, 0] * 512, [0, 0.5] * 512) == math.inf
    assert fl.log_loss([1, 0], [0, 1], clip=1e-30) == close(-math.log(1e-30))
    assert fl.log_loss([1, 0], [1, 0], clip=1e-30) == close(1e-30)
    assert fl.log_loss([1, 0], [0, 0.5], sample_weight=[0, 1]) == close(math.log(2))
    assert fl.log_loss([1] * 8, [5e-324] * 8) == close(-math.log(5e-324))


def test_one_class_and_infinite_logits():
    assert fl.log_loss([0, 0, 0], [0.2, 0.5, 0.7]) == close(0.70675451206669702)
    assert fl.log_loss_from_logits([1, 0] * 4, [math.inf, -math.inf] * 4) == 0
    assert fl.log_loss_from_logits([0, 0], [math.inf, 0]) == math.inf
    assert fl.log_loss_from_logits([0, 1], [[math.inf, 0, 0], [-math.inf, 0, 0]], classes=[0, 1, 2]) == close(
        math.log(2) / 2
    )


@pytest.mark.parametrize("width", [2, 3, 8, 9, 41])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda a: a[::-1].copy()[::-1]])
def test_class_losses(width, layout):
    rng = np.random.default_rng(width)
    y, Z, weights = rng.permutation(1003) % width, rng.normal(0, 3, (1003, width)), rng.random(1003)
    expected = -np.average(log_softmax(Z, axis=1)[np.arange(1003), y], weights=weights)
    P = layout(softmax(Z, axis=1))
    assert fl.log_loss_from_logits(y, layout(Z - 1000), sample_weight=weights) == close(expected)
    assert fl.log_loss(y, P, sample_weight=weights) == close(expected)
    assert fl.log_loss(y, P[:, ::-1], sample_weight=weights, classes=range(width)[::-1]) == close(expected)
    assert fl.brier(y, P) == close(
        ((P - np.eye(width)[y]) ** 2).sum(axis=1).mean() / (2 if width == 2 else 1)
    )


def test_tiny_softmax_loss_keeps_its_digits():
    assert fl.log_loss_from_logits([0, 1, 2], 47 * np.eye(3)) == close(2 * math.exp(-47))


def test_many_rows():
    y, p = scored(600_001)
    expected = math.fsum(-np.log(np.where(y, p, 1 - p))) / len(y)
    assert fl.log_loss(y, p) == close(expected)
    assert fl.log_loss_from_logits(y, np.log(p / (1 - p))) == close(expected)


@pytest.mark.parametrize("case", ["default_full", "birthwt"])
def test_against_r(case):
    expected, y, p = r_fit(case)
    assert fl.brier(y, p, pos_label=expected["positive"]) == close(expected["brier"], 1e-9)
    assert -len(y) * fl.log_loss(y, p, pos_label=expected["positive"]) == close(
        expected["log_likelihood"], 1e-9
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fl.log_loss([0, 1], [-2.0, 3.0]), "probabilities from 0 to 1, but row 0 is -2"),
        (lambda: fl.brier([0, 1], [0.5, 1.5]), "row 1 is 1.5"),
        (lambda: fl.log_loss([0, 1, 2], np.full((3, 3), 0.5)), "row 0 sums to 1.5"),
        (lambda: fl.log_loss([1, 2], np.full((2, 3), 1 / 3)), "classes="),
        (lambda: fl.log_loss([1, 5], np.full((2, 3), 1 / 3), classes=[1, 2, 3]), "y has 5"),
        (lambda: fl.log_loss([0, 1, 2], [0.5] * 3), "two classes"),
        (lambda: fl.log_loss([0.5, 1.5], [0.5] * 2), "proportions from 0 to 1"),
        (lambda: fl.log_loss([0.5, math.nan], [0.5] * 2), "missing value, the first in row 1"),
        (lambda: fl.log_loss([0, 1], [0.5] * 2, clip=0.7), "clip"),
        (lambda: fl.log_loss_from_logits([0, 1], [[0, 1], [0, math.nan]]), "row 1, column 1"),
        (lambda: fl.log_loss_from_logits([0, 1], [[0, 1], [-math.inf] * 2]), "no softmax in row 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fl.InputError, match=message):
        call()
