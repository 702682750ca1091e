"""The asv benchmarks: one class for each headline case, with the number of rows as its parameter."""

import math
import os
import tempfile

from benchmarks import measure
from benchmarks.cases import MAIN
from benchmarks.spec import SMALL
from benchmarks.twins import numpy_run, twins
from benchmarks.workloads import Scores

HEADLINES = [case for case in MAIN.values() if case.group == "headline"]
SHARE_BUDGET = 0.1  # seconds for each side


def suite_name(case):
    return case.name.replace(".", "_")


def megabytes(call):
    return math.ceil(measure.peak_bytes(call) / 1e6)


def seconds_of(case, run):
    return measure.best_of(case.bind(run), SHARE_BUDGET, once=True).seconds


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


class _Allocating:
    def track_allocated(self, rows):
        self.call()
        return megabytes(self.call)

    track_allocated.unit = "MB"


class _Fitting:
    def track_passes(self, rows):
        return measure.passes(self.call()) or math.nan  # to asv, None is a failure and NaN is no figure

    track_passes.unit = "passes"


def _share_of_numpy(case):
    """A benchmark with sizes of its own."""
    by_rows = {twin.workload.rows: twin for twin in twins(case)}

    def track_share_of_numpy_time(self, rows):
        self.call()
        twin = by_rows[rows]
        return seconds_of(twin, twin.ours) / seconds_of(twin, numpy_run(twin))

    track_share_of_numpy_time.unit = "ours ÷ NumPy"
    track_share_of_numpy_time.params = [list(by_rows)]
    return {"track_share_of_numpy_time": track_share_of_numpy_time} if by_rows else {}


def _suite(case):
    applies = {_Timed: True, _Allocating: case.max_bytes, _Fitting: case.name.startswith("fit.")}
    rows = [sized.workload.rows for sized in (*case.smaller(), case)]
    bases = tuple(base for base, wanted in applies.items() if wanted)
    members = {"case": case, "params": [rows], "__module__": __name__} | _share_of_numpy(case)
    return type(suite_name(case), bases, members)


globals().update({suite_name(case): _suite(case) for case in HEADLINES})
