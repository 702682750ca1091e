"""Intervals, contrasts, effects and diagnostics of a fitted model, on the rows that it was fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import answers
from benchmarks.libraries import statsmodels
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Dense

KNOTS = [-1.0, 0.0, 1.0]
NUDGE = 1e-5


@dataclass(frozen=True)
class Study(Dense):
    """Both libraries' fits of the plain columns, and of a spline and a product among them."""

    columns: int = 10

    @cached_property
    def glm(self):
        design = statsmodels.add_constant(self.X)
        return statsmodels.GLM(self.y_float, design, statsmodels.families.Binomial()).fit()

    @cached_property
    def frame(self):
        return self.pandas_frame[["x0", "x1", "x2", "x3"]].assign(y=self.y_float)

    @cached_property
    def curved_model(self):
        return fl.fit(self.frame, f"y ~ spline(x0, knots={KNOTS}) + x1 * x2 + x3")

    @cached_property
    def curved_result(self):
        formula = f"y ~ cr(x0, knots={KNOTS}, constraints='center') + x1 * x2 + x3"
        return statsmodels.Logit.from_formula(formula, self.frame).fit(disp=False)


def _interval(model, X):
    table = model.probability_interval(X)
    return np.array([table["low"].mean(), table["high"].mean()])


def _peer_interval(result, X=None):
    return result.get_prediction(X).conf_int().mean(axis=0)


def _diagnostics(unpenalised_model, X, y):
    table = unpenalised_model.diagnostics(X, y)
    return np.array([np.abs(table[name]).max() for name in table.columns])


def _peer_diagnostics(glm):
    model, y, mean = glm.model, glm.model.endog, glm.mu
    influence = glm.get_influence(observed=False)
    # A result caches its residuals, which a second timing would then get for nothing.
    residuals = (y - mean) / np.sqrt(model.family.variance(mean)), model.family.resid_dev(y, mean)
    return np.array(
        [np.abs(v).max() for v in (*residuals, influence.hat_matrix_diag, influence.cooks_distance[0])]
    )


def _peer_contrast(result, frame, name, first, second):
    """statsmodels gives each mean's error, but not that of their difference, which ours include."""
    means = [
        result.get_prediction(frame.assign(**{name: v}), average=True).predicted for v in (first, second)
    ]
    return np.ravel(means[1] - means[0])


def _peer_slopes(curved_result, frame):
    changes = [
        _peer_contrast(curved_result, frame, name, frame[name] - NUDGE, frame[name] + NUDGE)
        for name in frame.columns[:-1]
    ]
    return np.ravel(changes) / (2 * NUDGE)


def _case(name, ours, theirs):
    return Case(f"model.{name}", Study(1_000_000), ours, (Peer("statsmodels", theirs),), rtol=1e-5)


CASES = [
    _case(
        "probability_interval",
        lambda unpenalised_model, X: _interval(unpenalised_model, X),
        lambda statsmodels_result: _peer_interval(statsmodels_result),
    ),
    _case(
        "probability_interval.terms",
        lambda curved_model, frame: _interval(curved_model, frame),
        lambda curved_result, frame: _peer_interval(curved_result, frame),
    ),
    _case("diagnostics", _diagnostics, _peer_diagnostics),
    _case(
        "contrast.terms",
        lambda curved_model, frame: curved_model.contrast(frame, "x0", [-1, 1])["estimate"],
        lambda curved_result, frame: _peer_contrast(curved_result, frame, "x0", -1.0, 1.0),
    ),
    _case(
        "marginal_effects.terms",
        lambda curved_model, frame: curved_model.marginal_effects(frame)["effect"],
        _peer_slopes,
    ),
    Case(
        "model.vif", Study(100_000), lambda unpenalised_model: unpenalised_model.vif(), answer=answers.nothing
    ),
]
