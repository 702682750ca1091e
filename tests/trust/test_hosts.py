"""Threads, processes and interpreters that the package does not control."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastlogit as fl
from fastlogit.kernels.runtime import threads
from tests.trust.calls import CALLS, data, numbers
from tests.trust.processes import run


@pytest.fixture(scope="module")
def many_rows():
    return data(300_000)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_identical_bits_for_any_number_of_threads(call, many_rows):
    results = set()
    for count in (1, 2, 7):
        fl.set_threads(count)
        results.add(numbers(call(many_rows)).tobytes())
    assert len(results) == 1


def job(rows=200_000):
    """Large enough for the pool."""
    given = data(rows)
    return numbers([CALLS[name](given) for name in ("fit", "sigmoid", "auroc", "fit, categories")])


def test_many_python_threads():
    fl.set_threads(3)
    sizes = range(200_000, 200_012)
    with ThreadPoolExecutor(12) as pool:
        for result, rows in zip(list(pool.map(job, sizes)), sizes, strict=True):
            assert_array_equal(result, job(rows))


def job_and_pool_size():
    return job(), sum(thread.name == "fastlogit" for thread in threading.enumerate())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning", "ignore:Using fork")
def test_a_forked_child_has_a_pool_of_its_own():
    fl.set_threads(3)
    expected = job()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result, helpers = pool.apply_async(job_and_pool_size).get(120)
    assert_array_equal(result, expected)
    assert helpers == 2


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning", "ignore:Using fork")
@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_joblib(backend):
    given = data(100_000)
    expected = fl.fit(given.X, given.y)
    for model in joblib.Parallel(2, backend=backend)([joblib.delayed(fl.fit)(given.X, given.y)] * 2):
        assert_array_equal(model.probability(given.X), expected.probability(given.X))


@pytest.mark.parametrize("pool_started", [False, True])
def test_calls_at_interpreter_exit(pool_started):
    code = f"""
        import atexit, threading, numpy as np, fastlogit as fl

        def report():
            print(int(fl.sigmoid(np.zeros(1 << 20)).sum()))

        fl.set_threads(3)
        fl.sigmoid(np.zeros(1 << 20 if {pool_started} else 1)).sum()
        threading.Thread(target=lambda: (threading.main_thread().join(), report())).start()
        atexit.register(report)
    """
    assert run(code).split() == ["524288"] * 2


@pytest.fixture
def interruptible():
    """A process that a shell starts in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_stops_a_long_fit_and_the_next_call_works(count, monkeypatch):
    """The signal comes early in the first pass of many blocks, over rows that take no memory."""
    fl.set_threads(count)
    expected, rows = job(), 10**7
    X = np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).random(rows + 999, "f4"), 1000)
    share, interrupted, done_after = threads._share, threading.Event(), []

    def watched(work, blocks):
        def block(index):
            in_main = threading.current_thread() is threading.main_thread()
            if blocks >= 100 and index >= 5 and in_main and not interrupted.is_set():
                interrupted.set()
                signal.raise_signal(signal.SIGINT)
            work(index)
            if interrupted.is_set():
                done_after.append(index)

        share(block, blocks)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threads, "_share", watched)
        fl.fit(X, np.arange(rows) % 3 == 0)
    assert_array_equal(job(), expected)
    assert len(done_after) <= 2 * (count - 1)  # each other thread's block, and one begun as the signal came


def test_no_process_wide_setting_is_changed():
    code = """
        import gc, locale, logging, os, random, signal, sys, warnings
        import numba, numpy as np, scipy.linalg, scipy.optimize, scipy.sparse, scipy.special, scipy.stats

        def settings():
            return (
                dict(os.environ), os.getcwd(), np.geterr(), np.get_printoptions(), list(warnings.filters),
                np.random.get_state()[1].tobytes(), random.getstate(), signal.getsignal(signal.SIGINT),
                gc.isenabled(), sys.getswitchinterval(), sys.getrecursionlimit(), sys.excepthook,
                locale.setlocale(locale.LC_ALL), list(logging.root.handlers), logging.root.level,
                {name: value for name, value in vars(numba.config).items() if name.isupper()},
                (np.array([5e-324]) * 1.0).tobytes(),  # subnormals are not flushed to zero
            )

        before = settings()
        from tests.trust.calls import CALLS, data
        for call in CALLS.values():
            call(data())
        assert settings() == before, [after for was, after in zip(before, settings()) if was != after]
    """
    run(code)


def test_an_array_fit_imports_no_extra():
    code = """
        import sys, fastlogit as fl
        assert "numba" not in sys.modules
        model = fl.fit([0, 0, 1, 1, 1], [0, 1, 0, 1, 1])
        model.summary(), fl.auroc([0, 1], model.probability([0, 1]))
        print({"sklearn", "pandas", "polars", "matplotlib", "pyarrow", "dask", "narwhals"} & {*sys.modules})
    """
    assert run(code) == "set()"
