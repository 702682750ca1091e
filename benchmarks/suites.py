"""The asv benchmarks: one class for each headline case, with the number of rows as its parameter."""

import math
import os
import tempfile

from benchmarks import measure
from benchmarks.cases import MAIN
from benchmarks.spec import SMALL
from benchmarks.workloads import Scores


class _Timed:
    param_names = ("rows",)
    repeat = (3, 100, 0.5)  # at least, at most, seconds
    case = None

    def setup(self, rows):
        tempfile.tempdir = os.getcwd()  # asv removes this folder; its processes skip Python's own clean-up
        self.sized = self.case.at(rows)
        self.call = self.sized.bind(self.case.ours)
        # Left to itself, asv picks the calls per sample from one noisy trial for each commit, and a commit
        # that draws a single cold call looks slow in every later round.
        self.number = 50 if rows == SMALL and isinstance(self.case.workload, Scores) else 1

    def time_fastlogit(self, rows):
        self.call()


class _BesideNumpy:
    def track_share_of_numpy_time(self, rows):
        self.call()
        theirs = self.sized.bind(_numpy_version(self.case).run)
        return measure.best_of(self.call, 0.1).seconds / measure.best_of(theirs, 0.1).seconds

    track_share_of_numpy_time.unit = "ours ÷ NumPy"


class _Allocating:
    def track_allocated(self, rows):
        self.call()
        return math.ceil(measure.peak_bytes(self.call) / 1e6)

    track_allocated.unit = "MB"


class _Fitting:
    def track_passes(self, rows):
        return measure.passes(self.call())

    track_passes.unit = "passes"


def _numpy_version(case):
    return next((peer for peer in case.peers if peer.library == "NumPy"), None)


def _suite(case):
    applies = {
        _Timed: True,
        _BesideNumpy: _numpy_version(case),
        _Allocating: case.max_bytes,
        _Fitting: case.name.startswith("fit."),
    }
    rows = [sized.workload.rows for sized in (*case.smaller(), case)]
    bases = tuple(base for base, wanted in applies.items() if wanted)
    return type(case.name.replace(".", "_"), bases, {"case": case, "params": [rows], "__module__": __name__})


globals().update(
    {suite.__name__: suite for suite in (_suite(c) for c in MAIN.values() if c.group == "headline")}
)
