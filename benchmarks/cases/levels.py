"""One category of very many levels, with no penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import answers
from benchmarks.libraries import Lazy, pandas
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Workload

pyfixest = Lazy("pyfixest")
NUMBERS = [f"x{j}" for j in range(5)]


@dataclass(frozen=True)
class Shops(Workload):
    """Five numbers and a category, in shuffled rows. Every level has both outcomes."""

    level_rows: int = 50

    @cached_property
    def frame(self):
        random, levels = self._random(0), self.rows // self.level_rows
        X, shop = random.normal(size=(self.rows, len(NUMBERS))), np.arange(self.rows) % levels
        y = self._draw(0.3 * X.sum(axis=1) + random.normal(0, 0.4, levels)[shop]).astype(np.int64)
        y[: 2 * levels] = np.arange(2 * levels) // levels
        shops = pandas.Categorical.from_codes(shop, [f"s{number:06}" for number in range(levels)])
        frame = pandas.DataFrame(X, columns=NUMBERS).assign(shop=shops, y=y)
        return frame.iloc[random.permutation(self.rows)].reset_index(drop=True)

    @cached_property
    def tenth(self):
        return replace(self, rows=self.rows // 10).frame

    @cached_property
    def named(self):
        """With a text column of which most levels have one row, and so are separated."""
        levels = self.rows * 13 // 20
        numbers = np.r_[np.arange(levels), self._random(2).integers(0, levels, self.rows - levels)]
        return self.frame.assign(shop=[f"n{number}" for number in numbers])


def _slopes(data, model):
    coef = model.coef[: len(NUMBERS)] if isinstance(model, fl.Model) else model.coef()[NUMBERS]
    return np.asarray(coef).tolist()


def _pyfixest(frame):
    formula = f"y ~ {' + '.join(NUMBERS)} | shop"
    return pyfixest.feglm(formula, frame, family="logit", vcov={"CRV1": "shop"})


def _refused(named):
    try:
        fl.fit(named, "y")
    except fl.SeparationError as error:
        return error.terms
    raise AssertionError("The rows are separated.")


def _with_errors(levels):
    return Case(
        f"fit.levels.{levels}",
        Shops(50 * levels),
        lambda frame: fl.fit(frame, "y"),
        yardstick=Yardstick("a tenth of the levels", lambda tenth: fl.fit(tenth, "y"), 12),
        answer=_slopes,
        sizes=(),
        group="headline",
    )


CASES = [
    *map(_with_errors, (500, 4_900, 20_000)),
    Case(
        "fit.levels.clustered",
        Shops(50 * 3_500),
        lambda frame: fl.fit(frame, "y", cluster=frame.shop),
        (Peer("pyfixest", _pyfixest),),
        target=1,
        answer=_slopes,
        rtol=1e-5,
        sizes=(),
        group="headline",
    ),
    Case(
        "fit.levels.separated",
        Shops(2_000),
        _refused,
        max_seconds=0.1,
        answer=answers.nothing,
        sizes=(),
        group="headline",
    ),
    Case(
        "fit.levels.firth",
        Shops(10 * 2_000, level_rows=10),
        lambda frame: fl.fit(frame, "y", firth=True),
        yardstick=Yardstick("a tenth of the levels", lambda tenth: fl.fit(tenth, "y", firth=True), 12),
        answer=_slopes,
        sizes=(),
        group="headline",
    ),
]
