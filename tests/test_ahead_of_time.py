"""How the warm-up shares its jobs. That they compile everything is tested in trust/test_builds.py."""

import sys
import time
from contextlib import contextmanager
from functools import partial

import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit import ahead_of_time
from fastlogit.cli import main

HELPER = """
import pathlib, fastlogit.ahead_of_time as ahead
ahead.JOBS[:] = [pathlib.Path({folder!r}, str(job)).touch for job in range(4)]
ahead._serve()
"""


@contextmanager
def compiling_at_once(notify):
    notify()
    yield


@pytest.fixture
def ran(monkeypatch, tmp_path):
    """The jobs that this process has run, of four. A helper's leave a file each."""
    ran = []
    monkeypatch.setattr(ahead_of_time, "JOBS", [partial(ran.append, job) for job in range(4)])
    monkeypatch.setattr(ahead_of_time, "_HELPER", HELPER.format(folder=str(tmp_path)))
    monkeypatch.setattr(ahead_of_time, "on_first_compile", compiling_at_once)
    monkeypatch.setattr(ahead_of_time.threads, "get_threads", lambda: 2)
    return ran


def test_a_helper_takes_jobs_and_this_process_then_loads_them(ran, tmp_path):
    def wait_for_the_helper():
        deadline = time.monotonic() + 300
        while not (tmp_path / "1").exists() and time.monotonic() < deadline:
            time.sleep(0.05)

    ahead_of_time.JOBS[0] = wait_for_the_helper
    fl.warmup()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2", "3"]
    assert ran == [1, 2, 3]


def test_no_job_is_lost_with_a_helper_that_dies(ran, monkeypatch):
    monkeypatch.setattr(ahead_of_time, "_HELPER", "print(flush=True); input()")
    fl.warmup()
    assert sorted(ran) == [0, 1, 2, 3]


def test_the_command_works_where_no_process_can_start(ran, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert CliRunner().invoke(main, ["warmup"]).exit_code == 0
    assert ran == [0, 1, 2, 3]


def test_an_interrupt_stops_the_helpers(ran, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(ahead_of_time, "_HELPER", "import threading; threading.Event().wait()")
    ahead_of_time.JOBS[0] = interrupt
    with pytest.raises(KeyboardInterrupt):
        fl.warmup()  # which would wait for ever for a helper that was left running


def test_the_jobs_reach_both_forms_of_a_category(monkeypatch):
    from fastlogit.ahead_of_time import jobs
    from fastlogit.design import pairs
    from fastlogit.kernels.matrix import indicators

    calls = []
    for module, name in ((pairs, "add_pairs"), (indicators, "mark_levels")):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, name=name, f=original: (calls.append(name), f(*a))[1])
    for classes in (2, 3):
        jobs._fit("frame", classes)
    assert calls == []
    jobs._fit_many_categories()
    assert set(calls) == {"add_pairs", "mark_levels"}
