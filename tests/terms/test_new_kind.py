"""A kind of term that the package has never heard of needs its class, and its entries in `kinds.py`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from fastlogit.terms import kinds
from fastlogit.terms.expression import Expression
from fastlogit.terms.term import NumericTerm


@dataclass(frozen=True)
class Hinge(NumericTerm):
    kind = "hinge"
    name: str
    expression: Expression
    at: float

    @property
    def inputs(self):
        return self.expression.inputs

    @property
    def labels(self):
        return [self.name]

    def fill(self, columns, out):
        out[0] = np.maximum(self.expression.evaluate(columns) - self.at, 0)

    def to_json(self):
        return super().to_json() | {"of": self.expression.to_json(), "at": self.at}

    @classmethod
    def from_json(cls, entry, schema):
        return cls(entry["name"], Expression.from_json(entry["of"], schema.numbers), float(entry["at"]))


def hinge(argument, at=0):
    return Hinge(argument.name, argument.expression, float(at))


def test_a_new_term_works_as_the_same_arithmetic_does(monkeypatch, tmp_path):
    monkeypatch.setitem(kinds.KINDS, "hinge", Hinge)
    monkeypatch.setitem(kinds.OF_NUMBERS, "hinge", hinge)
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a": random.normal(1, 1, 500), "g": random.choice(["p", "q"], 500)})
    rows["y"], rows.loc[:30, "a"] = random.logistic(size=500) < rows.a - 1, np.nan
    fl.fit(rows, "y ~ hinge(a, at=1) * g", missing="indicator").save(tmp_path / "model.json")
    model = fl.load(tmp_path / "model.json")
    twin = fl.fit(rows, "y ~ I((a - 1) * (a > 1)) * g", missing="indicator")
    for result in [
        lambda m: m.coefficients()["se"],
        lambda m: m.probability(rows),
        lambda m: m.probability({"a": 2.0, "g": "q"}),
        lambda m: m.marginal_effects(rows)["se"],
        lambda m: m.contrast(rows, "a", [0, 2])["se"],
        lambda m: m.effect_curve("a")["low"],
        lambda m: m.contributions(rows)["a"],
    ]:
        np.testing.assert_allclose(result(model), result(twin), rtol=1e-6)
    with pytest.raises(fl.InputError, match="no SQL for hinge"):
        model.to_sql("loans")
