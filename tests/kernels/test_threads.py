import os
import threading
import time

import numpy as np
import pytest

import fastlogit as fl
from fastlogit.kernels.runtime import threads


def test_results_are_added_in_task_order_even_if_the_first_ends_last():
    fl.set_threads(3)
    last_done = threading.Event()

    def task(i):
        if i == 0:
            assert last_done.wait(60)
        if i == 9:
            last_done.set()
        return [i]

    assert threads.fold(task, range(10)) == list(range(10))


def test_the_earliest_failure_is_raised_after_every_thread_has_stopped():
    fl.set_threads(3)
    together, ended = threading.Barrier(3, timeout=60), []

    def task(i):
        together.wait()
        time.sleep(0.02 * (2 - i))
        ended.append(i)
        raise ValueError(i)

    with pytest.raises(ValueError, match="0"):
        threads.run(task, range(100))
    assert sorted(ended) == [0, 1, 2]


def test_ctrl_c_waits_for_at_most_the_tasks_under_way():
    fl.set_threads(3)
    together, started = threading.Barrier(3, timeout=60), []

    def task(i):
        started.append(i)
        together.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.2)

    with pytest.raises(KeyboardInterrupt):
        threads.run(task, range(1000))
    assert len(started) == 3


def test_tasks_may_use_the_pool_themselves():
    fl.set_threads(3)
    assert threads.fold(lambda i: threads.fold(lambda j: i * j, range(20)), range(20)) == 190 * 190


def test_helpers_share_the_caller_s_error_state():
    fl.set_threads(2)
    together = threading.Barrier(2, timeout=60)
    with np.errstate(over="ignore"):
        assert threads.run(lambda _: (together.wait(), np.geterr()["over"])[1], range(2)) == ["ignore"] * 2


def test_the_caller_works_alone_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_pool", threads._Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    fl.set_threads(4)
    assert threads.run(abs, range(-3, 1)) == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((None,) * 3, 8),
        (("2", "3", "4"), 2),
        ((None, "3", "4"), 3),
        (("", "x", "4,2"), 4),
        (("99", "1", None), 8),
    ],
)
def test_the_default_is_the_cpus_capped_by_the_environment(monkeypatch, values, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "_quota", lambda: 16)
    for prefix, value in zip(("FASTLOGIT", "NUMBA", "OMP"), values, strict=True):
        monkeypatch.delenv(f"{prefix}_NUM_THREADS", raising=False)
        if value is not None:
            monkeypatch.setenv(f"{prefix}_NUM_THREADS", value)
    assert fl.get_threads() == expected
    fl.set_threads(11)
    assert fl.get_threads() == 11


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_default_respects_a_container_s_quota(monkeypatch, tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    for prefix in ("FASTLOGIT", "NUMBA", "OMP"):
        monkeypatch.delenv(f"{prefix}_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    assert fl.get_threads() == expected


def test_each_task_runs_once_when_threads_race_for_them():
    fl.set_threads(8)
    done = []
    threads.run(done.append, range(200_000))
    assert sorted(done) == list(range(200_000))


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", 10**6])
def test_bad_counts_are_refused(count):
    with pytest.raises(fl.InputError, match="number of threads"):
        fl.set_threads(count)
