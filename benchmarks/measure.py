"""Clocks and counters."""

import itertools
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


@dataclass(frozen=True)
class Reported:
    """What a peer returns if it keeps its own time, as an outside program does to leave out its start-up."""

    seconds: float
    result: object


def _clocks():
    """CPU time over all threads and child processes, and the part of it spent in the operating system."""
    times = os.times()
    return (
        time.process_time() + times.children_user + times.children_system,
        times.system + times.children_system,
    )


def settle():
    """Wait for idle BLAS and OpenMP threads to stop spinning, as they would slow whatever runs next."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def best_of(call, budget, *, rough=False, once=False):
    """Repeat `call` for `budget` seconds.

    A longer call is timed once, unless much of its time went to the operating system: a virtual machine can
    take many times longer to hand over memory that has lain idle. A `rough` timing leaves that share
    out of the CPU time instead, and `once` takes it as it is.
    """
    settle()
    seconds = cpu_seconds = float("inf")
    deadline = time.perf_counter() + budget
    for calls in itertools.count(1):
        (cpu_start, system_start), start = _clocks(), time.perf_counter()
        result = call()
        end, (cpu_end, system_end) = time.perf_counter(), _clocks()
        taken, result = (
            (result.seconds, result.result) if isinstance(result, Reported) else (end - start, result)
        )
        seconds, cpu_seconds = min(seconds, taken), min(cpu_seconds, cpu_end - cpu_start)
        system = system_end - system_start if calls == 1 else 0
        if end > deadline and rough:
            return Timing(seconds, max(cpu_seconds - system, cpu_seconds / 10), result)
        if end > deadline and (once or system <= 0.15 * cpu_seconds):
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
