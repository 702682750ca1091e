"""Very large input is right, input past a limit is refused cheaply, and nothing leaks."""

import gc
import sys
import threading
import tracemalloc
from math import log

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastlogit as fl
from tests.trust.calls import CALLS, data


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_more_than_2_to_the_31_rows():
    """Three rows in four agree with x."""
    x, y = np.zeros((2, 2**31 + 2**24), np.int8)
    eighth = len(x) // 8
    x[4 * eighth :], y[3 * eighth : 4 * eighth], y[5 * eighth :] = 1, 1, 1
    counts = fl.confusion(y, x)
    assert (counts.tn, counts.fp, counts.fn, counts.tp) == (3 * eighth, eighth, eighth, 3 * eighth)
    assert counts.mcc == pytest.approx(0.5, rel=1e-15)
    loss = (4 * log(2) + log(1 + np.e) + 3 * log(1 + 1 / np.e)) / 8
    assert fl.log_loss_from_logits(y, x) == pytest.approx(loss, rel=1e-12)
    assert fl.gradient(x, y, [1.0]).loss == pytest.approx(loss, rel=1e-12)
    model = fl.fit(x, y)
    assert model.n_rows == len(x)
    assert_allclose([model.intercept, *model.coef], [-log(3), log(9)], rtol=1e-9)


@pytest.mark.slow
def test_more_than_2_to_the_31_elements_in_a_matrix():
    X = np.zeros((2**22 + 1000, 1024), np.int8)
    X[-1000:] = np.random.default_rng(0).integers(-9, 9, (1000, 1024))
    coef = np.arange(1024.0)
    for matrix in (X, X.reshape(1024, -1).T):
        scores = fl.log_odds(matrix, coef)
        assert_allclose(scores[-1000:], matrix[-1000:] @ coef)
        assert scores[-1000:].any()


@pytest.mark.slow
def test_more_than_2_to_the_53_pairs():
    half = 10**8 + 1
    y, score = np.repeat([False, True], half), np.ones(2 * half, np.float32)
    score[:3], score[-7:] = 0, 0
    wins, ties = 3 * (half - 7), 3 * 7 + (half - 3) * (half - 7)
    assert half * half > 2**53
    assert fl.auroc(y, score) == pytest.approx((2 * wins + ties) / (2 * half * half), rel=2e-16, abs=0)


def test_weights_for_more_than_2_to_the_53_pairs():
    y, score, weights = [1, 0, 1, 0], [0.75, 0.75, 0.25, 0.25], np.array([3, 1, 1, 3]) * 10**17
    assert fl.auroc(y, score, sample_weight=weights) == pytest.approx(3 / 4, rel=1e-15)
    assert fl.confusion(y, score, sample_weight=weights).mcc == pytest.approx(1 / 2, rel=1e-15)


ROWS = 2_000_000
CONTINUOUS, BINARY = np.linspace(-1, 3, ROWS), np.arange(ROWS) % 2


def identifiers():
    return pl.Series(np.arange(ROWS)).cast(pl.String)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fl.fit(BINARY, CONTINUOUS), "over 1,000 different"),
        (lambda: fl.auroc(CONTINUOUS, BINARY), "over 1,000 different"),
        (lambda: fl.gradient(BINARY, CONTINUOUS, [1]), "over 1,000 different"),
        (lambda: fl.fit({"id": CONTINUOUS}, BINARY, categorical="id"), "'id' has over 100,000.*min_count"),
        (lambda: fl.fit(sparse.csr_array((2, 2**33)), [0, 1], alpha=1), "limit is 100,000,000"),
        (lambda: fl.fit(np.eye(2, 6000), [0, 1], alpha=1, covariance="robust"), "limit is 5,000"),
        (lambda: fl.fit(pl.DataFrame({"id": identifiers()}), BINARY), "'id' has over 100,000"),
        (lambda: fl.fit(pa.table({"id": identifiers().to_arrow()}), BINARY), "'id' has over 100,000"),
    ],
)
def test_input_past_a_limit_is_refused_before_it_becomes_python_objects(call, message):
    def refused():
        with pytest.raises(fl.InputError, match=message):
            call()

    fl.set_threads(2)
    assert peak_bytes(refused) < 40 * ROWS


def test_limits_are_exact():
    classes = np.arange(2002) % 1001
    with pytest.raises(fl.InputError, match="over 1,000"):
        fl.fit(np.zeros((2002, 0)), classes)
    assert len(fl.fit(np.zeros((2002, 0)), classes % 1000, alpha=1).classes) == 1000
    shops = pd.Categorical(np.arange(100_001))
    with pytest.raises(fl.InputError, match="100,001 levels"):
        fl.fit({"shop": shops}, BINARY[:100_001], alpha=1)


@pytest.mark.parametrize("name", ["fit, weighted", "fit, categories", "fit, classes", "probability", "auroc"])
def test_memory_grows_no_faster_than_the_rows(name):
    small, large = data(50_000), data(500_000)
    fl.set_threads(1)
    CALLS[name](large)
    assert peak_bytes(lambda: CALLS[name](large)) <= 12 * peak_bytes(lambda: CALLS[name](small)) + 2**16


@pytest.mark.parametrize("rounds", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_calls_leak_nothing(rounds):
    """200 rounds are over ten thousand calls, some of which fail and some of which use the pool."""
    rows, many = data(), np.zeros(100_000)
    fl.set_threads(2)

    def state(rounds):
        for _ in range(rounds):
            for call in CALLS.values():
                call(rows)
            fl.sigmoid(many)
            with pytest.raises(fl.InputError):
                fl.logit(many - 1)
        gc.collect()
        references = sum(map(sys.getrefcount, vars(rows).values()))
        return sys.getallocatedblocks(), references, threading.active_count()

    blocks, references, threads = state(10)
    later = state(rounds)
    assert later[0] - blocks < 1000 and later[1] == references and later[2] <= threads
