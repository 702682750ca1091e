"""One thread pool, in which the caller works too.

Tasks never depend on the number of threads and results are combined in task order, so every
thread count gives the same bits.
"""

import operator
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from fastlogit.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 1024
_chosen: int | None = None


def set_threads(n: int | None) -> None:
    """Use `n` threads from now on; `None` restores the default."""
    global _chosen
    if n is not None and (not isinstance(n, Integral) or not 1 <= n <= MAX_THREADS):
        raise InputError(f"The number of threads must be a whole number from 1 to {MAX_THREADS}, not {n!r}.")
    _chosen = None if n is None else int(n)


def get_threads() -> int:
    """The number of threads in use: by default, the CPUs that this process may run on."""
    if _chosen is not None:
        return _chosen
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for name in ("FASTLOGIT_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        cap = os.environ.get(name, "").partition(",")[0].strip()
        if cap.isdecimal() and int(cap) > 0:
            return min(cpus, int(cap))
    return cpus


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastlogit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of `size`. An empty range gives one empty slice."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def run(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[function(task) for task in tasks]`, on the pool."""
    results: list[Any] = [None] * len(tasks)

    def store(index: int) -> None:
        results[index] = function(tasks[index])

    _share(store, len(tasks))
    return results


def fold(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    add: Callable[[Result, Result], Result] = operator.iadd,
) -> Result:
    """Add up `function(task)` in task order, holding only the results that came early."""
    if len(tasks) == 1:
        return function(tasks[0])
    early: dict[int, Result] = {}
    total: Any = None
    added = 0
    lock = threading.Lock()

    def accumulate(index: int) -> None:
        nonlocal total, added
        early[index] = function(tasks[index])
        with lock:
            while added in early:
                total = add(total, early.pop(added)) if added else early.pop(added)
                added += 1

    _share(accumulate, len(tasks))
    return total


def _share(work: Callable[[int], None], count: int) -> None:
    """Call `work(i)` for each i below `count`. Of several failures, the first task's is raised."""
    waiting = iter(range(count))
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        for index in waiting:
            try:
                work(index)
            except Exception as error:
                failures[index] = error
            if failures:
                return

    helpers: list[Future[None]] = []
    try:
        with suppress(RuntimeError):  # the interpreter is exiting, or may start no more threads
            for _ in range(min(get_threads(), count) - 1 if count > 1 else 0):
                helpers.append(_pool().submit(drain))
        drain()
    except BaseException as interrupt:
        failures[-1] = interrupt
    for future in helpers:
        if not future.cancel():
            future.result()
    if failures:
        raise failures[min(failures)]
