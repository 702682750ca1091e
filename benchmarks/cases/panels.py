"""Absorbed effects, and how the time grows with the groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import libraries as lib
from benchmarks import measure, processes
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Workload

pyfixest = lib.Lazy("pyfixest")
COLUMNS = [f"x{j}" for j in range(10)]
FORMULA = f"y ~ {' + '.join(COLUMNS)} | unit + period"
_FIXEST = f"""
library(fixest)
setFixest_nthreads(0)
rows <- as.data.frame(matrix(readBin("panel", "double", file.size("panel") / 8), ncol = 13, byrow = TRUE))
names(rows) <- c(paste0("x", 0:9), "unit", "period", "y")
rows[11:13] <- lapply(rows[11:13], as.integer)
seconds <- system.time(errors <- se(model <- feglm({FORMULA}, rows, binomial, cluster = ~unit)))[["elapsed"]]
cat(sprintf("%.12g", c(seconds, coef(model), errors)))
"""


@dataclass(frozen=True)
class Panel(Workload):
    """Units of 40 rows on average, in no order, over 100 periods. The columns follow the units' effects."""

    def _frame(self, rows):
        random, units = self._random(0), max(2, rows // 40)
        unit, period = random.integers(0, units, rows), random.integers(0, min(100, units), rows)
        effect = random.normal(0, 0.7, units)[unit]
        X = random.standard_normal((len(COLUMNS), rows)) + effect / 2
        z = np.linspace(-0.4, 0.4, len(COLUMNS)) @ X + effect + np.sin(period) / 3 + self.mean_logit
        columns = {"unit": unit, "period": period, "y": self._draw(z).astype(int)}
        return lib.pandas.DataFrame(dict(zip(COLUMNS, X, strict=True)) | columns)

    @cached_property
    def frame(self):
        return self._frame(self.rows)

    @cached_property
    def tenth(self):
        return self._frame(self.rows // 10)

    @cached_property
    def panel_folder(self):
        self.frame.to_numpy(float).tofile(self.folder / "panel")
        return self.folder


def _ours(frame):
    model = fl.fit(frame, "y", absorb=["unit", "period"], cluster="unit")
    return np.append(model.coef, model.coefficients()["se"])


def _fixest(panel_folder):
    seconds, *numbers = map(float, processes.program("Rscript", "-e", _FIXEST, folder=panel_folder).split())
    return measure.Reported(seconds, np.array(numbers))


def _pyfixest(frame):
    model = pyfixest.feglm(FORMULA, frame, family="logit", vcov={"CRV1": "unit"})
    return np.append(model.coef(), model.se())


CASES = [
    Case(
        "fit.panel",
        Panel(2_000_000),
        _ours,
        (Peer("fixest", _fixest, slow=True), Peer("pyfixest", _pyfixest, slow=True)),
        target=10,
        yardstick=Yardstick("a tenth of the rows and units", lambda tenth: _ours(tenth), at_most=12),
        rtol=1e-4,  # the peers stop at their default tolerances
        sizes=(),
        group="headline",
    )
]
