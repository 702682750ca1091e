"""Compiling before the first real call. Numba uses one core, so other processes help fill the cache."""

import os
import subprocess
import sys
import threading
from collections import deque
from contextlib import ExitStack, suppress

from fastlogit.ahead_of_time.jobs import JOBS
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.notices import on_first_compile

_MOST_PROCESSES = 4  # each takes half a gigabyte, and translates the shared code again
_HELPER = "from fastlogit.ahead_of_time import _serve; _serve()"


def warmup() -> None:
    """Compile the kernels behind every function and store them in the cache, for images and servers."""
    waiting, done = deque(range(len(JOBS))), set()
    with ExitStack() as helpers, on_first_compile(lambda: _start_helpers(waiting, helpers)):
        while (job := _take(waiting, from_end=False)) is not None:
            JOBS[job]()
            done.add(job)
    for job in sorted(set(range(len(JOBS))) - done):
        JOBS[job]()  # loads what a helper stored, or compiles what it could not


def _take(waiting: deque[int], from_end: bool) -> int | None:
    with suppress(IndexError):
        return waiting.pop() if from_end else waiting.popleft()
    return None


def _start_helpers(waiting: deque[int], helpers: ExitStack) -> None:
    """Closing `helpers` waits for their jobs under way or, after an error, stops them."""
    if getattr(sys, "frozen", False) or not sys.executable:  # there is no Python to start
        return
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    for _ in range(min(threads.get_threads(), _MOST_PROCESSES) - 1):
        with suppress(OSError, RuntimeError):  # no more processes or threads may be started
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", _HELPER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
                bufsize=0,
            )
            helpers.enter_context(helper)
            helpers.callback(helper.terminate)
            feeder = threading.Thread(target=_feed, args=(helper, waiting), daemon=True)
            feeder.start()
            helpers.push(lambda error, *_, feeder=feeder: None if error else feeder.join())


def _feed(helper: "subprocess.Popen[bytes]", waiting: deque[int]) -> None:
    """Give a helper a job each time that it asks for one."""
    assert helper.stdin and helper.stdout
    with suppress(OSError, ValueError):  # it has died or been stopped
        while helper.stdout.readline() and (job := _take(waiting, from_end=True)) is not None:
            helper.stdin.write(b"%d\n" % job)


def _serve() -> None:
    print(flush=True)
    for line in sys.stdin:
        JOBS[int(line)]()
        print(flush=True)
