"""Time one peer on one case, here or in the interpreter that has scikit-learn-intelex.

Run as a module, this is that interpreter's side: one JSON request a line in, one reply a line out.
"""

import json
import os
import signal
import subprocess
import sys
import warnings
from functools import cache, partial

from benchmarks import measure
from benchmarks.cases import MAIN
from benchmarks.libraries import threadpoolctl
from benchmarks.processes import ROOT
from benchmarks.workloads import Files

NOT_INSTALLED = "not installed"
TOO_SLOW = "too slow"
_warm = set()
_outcomes = {}  # cases that differ only on our side share their peers' timings


class _OutOfTime(BaseException):
    """Not an Exception, so that no peer's own handler swallows it."""


def _limited(call, seconds):
    """Call `call`, and interrupt it after `seconds` of its own CPU time."""

    def interrupt(*_):
        raise _OutOfTime

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        return call()
    finally:
        if signal.setitimer(signal.ITIMER_VIRTUAL, 0)[0] == 0:
            raise _OutOfTime  # compiled code may have turned the interruption into another error


def _warm_up(case, peer, settings):
    """Let the peer import and compile on a few rows, so that even a single timing is a fair one."""
    key = (peer, type(case.workload), case.workload.dtype)
    if key not in _warm and not isinstance(case.workload, Files):  # a new process has nothing to warm
        case.miniature().bind(peer.run, **settings | {"tol": 1e-2})()
        _warm.add(key)


def is_absence(error):
    """Whether `error` says that a library is missing, here, in a child process or in R."""
    return any(sign in repr(error) for sign in ("ModuleNotFoundError", "there is no package called"))


def _run_here(case, peer, tol, threads, budget, cpu_limit):
    settings = {"solver": peer.solver, "tol": tol, "threads": threads}
    try:
        with warnings.catch_warnings(action="ignore"):
            _warm_up(case, peer, settings)
            call = case.bind(peer.run, **settings)
            call = partial(_limited, call, cpu_limit) if cpu_limit else call
            with threadpoolctl.threadpool_limits(threads):
                timing = measure.best_of(call, budget, rough=bool(cpu_limit), once=peer.slow)
    except _OutOfTime:
        return {"failure": TOO_SLOW}
    except Exception as error:
        return {"failure": NOT_INSTALLED if is_absence(error) else f"raises {type(error).__name__}"}
    answer = case.answer(case.data, timing.result)
    return {"seconds": timing.seconds, "cpu_seconds": timing.cpu_seconds, "answer": answer}


@cache
def _worker(python):
    command = [python, "-m", "benchmarks.trial"]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _run_in(python, case, peer, *settings):
    measure.settle()
    worker = _worker(python)
    print(json.dumps([case.name, case.workload.rows, peer.name, *settings]), file=worker.stdin, flush=True)
    if not (reply := worker.stdout.readline()):
        raise ChildProcessError(f"{python} stopped while running {case.key}; its message is above.")
    return json.loads(reply)


def run(case, peer, *, tol, threads, budget, intelex, cpu_limit=None):
    """The peer's "seconds", "cpu_seconds" and "answer", or else its "failure"."""
    tol = tol if peer.tunable else None
    key = (case.workload, case.answer, peer, tol, threads, bool(cpu_limit))
    if key in _outcomes:
        return _outcomes[key]
    runner = partial(_run_in, intelex) if intelex and "intelex" in peer.library else _run_here
    outcome = runner(case, peer, tol, threads, budget, cpu_limit)
    if "failure" not in outcome:
        _outcomes[key] = outcome
    return outcome


def _serve():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a peer prints must not pass for a reply
    for line in sys.stdin:
        name, rows, peer_name, *settings = json.loads(line)
        case = MAIN[name].at(rows)
        reply = _run_here(case, next(peer for peer in case.peers if peer.name == peer_name), *settings)
        measure.settle()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
