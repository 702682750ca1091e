"""One thread pool, in which the caller works too.

Tasks never depend on the number of threads and results are combined in task order, so every
thread count gives the same bits.
"""

import math
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from numbers import Integral
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from fastlogit.errors import InputError

SPAN_ROWS = 1 << 18  # of one column, in a task


Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 1024
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = [("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")]  # cgroup versions 2 and 1
_chosen: int | None = None


def set_threads(n: int | None) -> None:
    """Use `n` threads from now on; `None` restores the default."""
    global _chosen
    if n is not None and (not isinstance(n, Integral) or not 1 <= n <= MAX_THREADS):
        raise InputError(f"The number of threads must be a whole number from 1 to {MAX_THREADS}, not {n!r}.")
    _chosen = None if n is None else int(n)


@cache
def _quota() -> int:
    """The CPUs that a container's quota pays for. joblib knows them too, but cannot be imported at exit."""
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in names).split())
            if quota > 0:
                return math.ceil(quota / period)
    return MAX_THREADS


def get_threads() -> int:
    """The number of threads in use: by default, the CPUs that this process may use."""
    if _chosen is not None:
        return _chosen
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cpus = min(cpus, _quota())
    for name in ("FASTLOGIT_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        cap = os.environ.get(name, "").partition(",")[0].strip()
        if cap.isdecimal() and int(cap) > 0:
            return min(cpus, int(cap))
    return cpus


class _Pool:
    """Threads that all callers share. An offer may be taken up late or never, so no caller relies on one."""

    def __init__(self) -> None:
        self._offers: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0

    def _serve(self) -> None:
        while True:
            self._offers.get()()

    def offer(self, jobs: Sequence[Callable[[], None]]) -> None:
        with suppress(RuntimeError):  # the interpreter is exiting, or may start no more threads
            while self._size < len(jobs) and not sys.is_finalizing():
                threading.Thread(target=self._serve, name="fastlogit", daemon=True).start()
                self._size += 1
        for job in jobs[: self._size]:
            self._offers.put(job)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of `size`. An empty range gives one empty slice."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def run(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`[function(task) for task in tasks]`, on the pool."""
    if len(tasks) == 1:
        return [function(tasks[0])]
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
    waiting = deque(range(count))  # without the GIL, a shared iterator would repeat and skip tasks
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        while not failures:
            try:
                index = waiting.popleft()
            except IndexError:
                return
            try:
                work(index)
            except BaseException as error:  # Ctrl-C too, which then comes before any other failure
                failures[index if isinstance(error, Exception) else -1] = error

    def assist(busy: Any) -> None:
        if busy.acquire(blocking=False):
            try:
                drain()
            finally:
                busy.release()

    seats = [threading.Lock() for _ in range(min(get_threads(), count) - 1)]
    try:
        # The context carries NumPy's error state.
        _pool.offer([partial(copy_context().run, assist, busy) for busy in seats])
        drain()
    except BaseException as interrupt:
        failures[-1] = interrupt
    for busy in seats:
        busy.acquire()  # waits for a thread that is at work, and turns away one that comes late
    if failures:
        raise failures[min(failures)]


def over_spans(function: Callable[[int, int], Result], length: int, size: int = SPAN_ROWS) -> list[Result]:
    """`function(start, stop)` for consecutive spans of rows, on the pool."""
    if length <= size:
        return [function(0, length)]
    return run(lambda span: function(span.start, span.stop), spans(length, size))
