"""Measure the asv benchmarks at their largest sizes in one process, and print a line of JSON for each case.

asv starts a process and makes the data again for every figure, which takes several times as long.
"""

import json
import re
import signal
import sys
import time
import warnings
from contextlib import contextmanager

import fastlogit as fl
from benchmarks import measure, suites
from benchmarks.twins import numpy_run, twins

LIMIT = 15  # seconds for a first call, beyond which a case is skipped
LONG = 2  # seconds, beyond which the first call is the only sample
BUDGET = 0.2  # seconds of samples


class _OutOfTime(BaseException):
    """Not an Exception, so that no handler on the way swallows it."""


@contextmanager
def _at_most(seconds):
    def interrupt(*_):
        raise _OutOfTime(f"over {seconds} s")

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, measure.passes(result)


def _figures(case, numpy_seconds):
    """For each benchmark of the case's suite, its rows and its samples."""
    call, rows = case.bind(case.ours), case.workload.rows
    measure.settle()
    with _at_most(LIMIT):
        first, passes = _timed(call)
    samples = [first] if first > LONG else []
    while sum(samples) < BUDGET and len(samples) < 100:
        samples.append(_timed(call)[0])
    figures = {"time_fastlogit": (rows, samples)}
    if passes and case.name.startswith("fit."):
        figures["track_passes"] = rows, [passes]
    if case.max_bytes:
        figures["track_allocated"] = rows, [suites.megabytes(call)]
    for twin in twins(case)[-1:]:
        ours = min(samples) if twin.workload == case.workload else suites.seconds_of(twin, twin.ours)
        if (key := (twin.workload, numpy_run(twin))) not in numpy_seconds:
            numpy_seconds[key] = suites.seconds_of(twin, numpy_run(twin))
        figures["track_share_of_numpy_time"] = twin.workload.rows, [ours / numpy_seconds[key]]
    return figures


def main(pattern):
    warnings.simplefilter("ignore")
    cases = [case for case in suites.HEADLINES if re.search(pattern, suites.suite_name(case))]
    workloads, numpy_seconds = [case.workload for case in cases], {}
    if cases:
        fl.warmup()
    for case in sorted(cases, key=lambda case: workloads.index(case.workload)):
        try:
            outcome = {"figures": _figures(case, numpy_seconds)}
        except (Exception, _OutOfTime) as error:  # an earlier commit may lack what the case calls
            outcome = {"skipped": f"{type(error).__name__.lstrip('_')}: {error}"}
        print(json.dumps({"suite": suites.suite_name(case)} | outcome), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
