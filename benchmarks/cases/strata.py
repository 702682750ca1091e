"""Conditional logit: one choice in each set of five, with standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks.reference_fits import dummies
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Workload

ALTERNATIVES = 5


@dataclass(frozen=True)
class Choices(Workload):
    columns: int = 10

    @cached_property
    def X(self):
        return self._random(0).standard_normal((self.rows, self.columns))

    @cached_property
    def y(self):
        coef = self._random(3).standard_normal(self.columns) / np.sqrt(self.columns)
        utility = (self.X @ coef + self._random(1).gumbel(size=self.rows)).reshape(-1, ALTERNATIVES)
        return (utility == utility.max(axis=1, keepdims=True)).ravel()

    @cached_property
    def sets(self):
        return np.arange(self.rows) // ALTERNATIVES

    @cached_property
    def alternatives(self):
        return np.arange(self.rows) % ALTERNATIVES

    @cached_property
    def products(self):
        """A category that has no effect, of which each level has 250 rows."""
        return self._random(4).integers(0, self.rows // 250, self.rows)

    @cached_property
    def with_dummies(self):
        return np.column_stack([self.X, dummies(self.products)])


def _with_products(X, products, y, sets):
    columns = {f"x{j}": x for j, x in enumerate(X.T)} | {"product": products}
    return _ours(columns, y, sets, categorical="product")[0]


def _ours(X, y, sets, categorical=None):
    table = fl.fit(X, y, strata=sets, categorical=categorical).coefficients()
    return np.array([table["coef"], table["se"]])


def _xlogit_model(X, y, sets, alternatives, **options):
    from xlogit import MultinomialLogit

    model = MultinomialLogit()
    model.fit(X, y, [f"x{j}" for j in range(X.shape[1])], alternatives, sets, verbose=0, **options)
    return model


def _xlogit(X, y, sets, alternatives):
    model = _xlogit_model(X, y, sets, alternatives)
    return np.array([model.coeff_, model.stderr])


def _xlogit_with_products(with_dummies, y, sets, alternatives):
    """It is spared the errors: its Hessian from differences takes minutes on so many columns."""
    return _xlogit_model(with_dummies, y, sets, alternatives, skip_std_errs=True).coeff_


CASES = [
    Case(
        "strata.choices",
        Choices(1_000_000),
        _ours,
        (Peer("xlogit", _xlogit, slow=True),),
        target=20,
        rtol=1e-4,  # xlogit stops sooner, and its Hessian is from differences
        group="headline",
    ),
    Case(
        "strata.products",
        Choices(50_000),
        _with_products,
        (Peer("xlogit", _xlogit_with_products, slow=True),),
        rtol=0.01,
    ),
]
