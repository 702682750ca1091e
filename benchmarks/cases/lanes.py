"""Gram matrices of many small categories and of many numbers, and the first call."""

from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryDirectory

import numpy as np

import fastlogit as fl
from benchmarks import answers, peers, processes
from benchmarks.cases.fits import fit
from benchmarks.libraries import pandas
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Dense, Files, Frame

_FIRST_CALLS = """
import numpy as np, fastlogit as fl
random = np.random.default_rng(0)
X, y = random.normal(size=({rows}, 10)), random.random({rows}) < 0.3
fl.auroc(y, fl.fit(X, y).predict(X))
"""


@dataclass(frozen=True)
class Binned(Frame):
    """Categories alone, as a scorecard has them after binning."""

    ridge: float = 0.0
    levels: tuple[int, ...] = (8,) * 20 + (3, 12, 30, 60, 120)

    @cached_property
    def _data(self):
        random, columns, z = self._random(9), {}, np.full(self.rows, self.mean_logit)
        for j, levels in enumerate(self.levels):
            count = max(2, min(levels, self.rows // 200))  # on few rows, a rare level would be separated
            frequency = 1 / (np.arange(count) + 5)
            codes = random.choice(count, self.rows, p=frequency / frequency.sum())
            columns[f"c{j}"] = pandas.Categorical.from_codes(codes, [f"v{i:03}" for i in range(count)])
            z += random.normal(0, 0.3, count)[codes]
        return pandas.DataFrame(columns), self._draw(z)


def _with_errors(name, workload, target=None):
    glum = Peer("glum", peers.glum_with_errors, "irls-ls")
    return fit(name, workload, (glum,), target, lambda X, y: fl.fit(X, y), sizes=())


def _on_empty_cache(folder, *arguments):
    with TemporaryDirectory() as empty:
        processes.python(*arguments, folder=folder, FASTLOGIT_CACHE_DIR=empty)


CASES = [
    _with_errors("fit.binned", Binned(2_000_000), target=20),
    _with_errors("fit.errors_100_columns", Dense(300_000, columns=100, ridge=0.0)),
    Case(
        "start.cold_to_auroc",
        Files(1000),
        lambda folder, rows: _on_empty_cache(folder, "-c", _FIRST_CALLS.format(rows=rows)),
        answer=answers.nothing,
        group="headline",
    ),
    Case(
        "start.warmup",
        Files(1000),
        lambda folder: _on_empty_cache(folder, "-m", "fastlogit", "warmup"),
        answer=answers.nothing,
        group="huge",
    ),
]
