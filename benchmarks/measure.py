"""Clocks and counters."""

import os
import time
import tracemalloc
from dataclasses import dataclass

from benchmarks.processes import Resident

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the fastest call
    cpu_seconds: float  # the least that any call took, over all threads and child processes
    result: object


def _cpu_clock():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def settle():
    """Wait for idle BLAS and OpenMP threads to stop spinning, as they would slow whatever runs next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def best_of(call, budget):
    """Repeat `call` for `budget` seconds. A call that takes longer than that is timed once."""
    settle()
    seconds = cpu_seconds = float("inf")
    deadline = time.perf_counter() + budget
    while True:
        cpu_start, start = _cpu_clock(), time.perf_counter()
        result = call()
        end = time.perf_counter()
        seconds, cpu_seconds = min(seconds, end - start), min(cpu_seconds, _cpu_clock() - cpu_start)
        if end > deadline:
            return Timing(seconds, cpu_seconds, result)
        del result  # freeing it is not part of the next call


def peak_bytes(call):
    """The most that `call` has allocated at once; for a process, its peak resident memory."""
    tracemalloc.start()
    try:
        result = call()
        return result.peak_bytes if isinstance(result, Resident) else tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def passes(result):
    """The full passes over the rows that a fit made, or None for any other result."""
    return getattr(getattr(result, "model_", result), "n_passes", None)
