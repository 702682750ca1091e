"""Ordered classes, with standard errors."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fastlogit as fl
from benchmarks import processes
from benchmarks.measure import Reported
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Workload

COLUMNS, CUTPOINTS = 20, (-1.5, -0.5, 0.5, 1.5)
CLM = """
values <- readBin("rows.bin", "double", file.size("rows.bin") / 8)
rows <- as.data.frame(matrix(values, ncol = %d, byrow = TRUE))
rows$V1 <- factor(rows$V1, ordered = TRUE)
invisible(loadNamespace("ordinal"))
seconds <- system.time({ model <- ordinal::clm(V1 ~ ., data = rows); se <- sqrt(diag(vcov(model))) })
cat(format(c(seconds[["elapsed"]], coef(model), se), digits = 15))
"""


@dataclass(frozen=True)
class Grades(Workload):
    @cached_property
    def graded(self):
        random = self._random(0)
        X = random.normal(size=(self.rows, COLUMNS))
        latent = X @ np.linspace(-0.5, 0.5, COLUMNS) + random.logistic(size=self.rows)
        return X, np.searchsorted(CUTPOINTS, latent)


def _clm(graded):
    X, y = graded
    with TemporaryDirectory() as folder:
        np.column_stack([y, X]).tofile(Path(folder, "rows.bin"))
        Path(folder, "clm.R").write_text(CLM % (COLUMNS + 1))
        seconds, *found = map(float, processes.program("Rscript", "clm.R", folder=folder).split())
    return Reported(seconds, found)


def _estimates_and_errors(data, result):
    if not isinstance(result, fl.Model):
        return result
    table = result.coefficients()
    return [*table["coef"].tolist(), *table["se"].tolist()]


CASES = [
    Case(
        "fit.ordinal",
        Grades(1_000_000),
        lambda graded: fl.fit(*graded, ordinal=True),
        (Peer("R ordinal", _clm, slow=True),),
        target=50,
        answer=_estimates_and_errors,
        rtol=1e-6,
        sizes=(),
        group="headline",
    )
]
