"""From the raw book to a model with twenty splines and its errors, and scoring with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks.book import ALIKE, LEVELS, MISSING_SHARES, NUMBERS, UNTUNED, Book, ranking_loss
from benchmarks.libraries import Lazy, glum, sk_compose, sk_linear, sk_pipeline, sk_preprocessing
from benchmarks.spec import Case, Peer

formulaic = Lazy("formulaic")
MARKS = {name: f"{name}_missing" for name in MISSING_SHARES}
# Six natural cubics with a knot at each fifth, less the constant: the span of spline(df=5).
FORMULA = " + ".join(
    [*(f"cr({name}, df=5, constraints='center')" for name in NUMBERS), *MARKS.values(), *LEVELS]
)


class FormulaicGlum:
    def __init__(self, marked, y):
        matrix = formulaic.model_matrix(FORMULA, marked, output="numpy")
        self.spec, columns = matrix.model_spec, np.asarray(matrix)[:, 1:]
        self.regression = glum.GeneralizedLinearRegressor(family="binomial", alpha=0).fit(columns, y)
        self.errors = self.regression.std_errors(columns, y, robust=False)

    def probability(self, marked):
        return self.regression.predict(np.asarray(self.spec.get_model_matrix(marked))[:, 1:])


def _pipeline(marked, y):
    splines = sk_preprocessing.SplineTransformer(
        4, knots="quantile", extrapolation="linear", include_bias=False
    )
    columns = sk_compose.make_column_transformer(
        (splines, NUMBERS),
        (sk_preprocessing.OneHotEncoder(drop="first"), list(LEVELS)),
        remainder="passthrough",
    )
    return sk_pipeline.make_pipeline(columns, sk_linear.LogisticRegression(solver="newton-cholesky")).fit(
        marked, y
    )


def _fit(X, y):
    model = fl.fit(X, y, transform="spline", missing="indicator")
    model.coefficients()
    return model


@dataclass(frozen=True)
class CurvedBook(Book):
    @cached_property
    def marked(self):
        """Filled in, with a column that marks each gap. A level with no rows would make glum fail."""
        marks = {mark: self.X[name].isna().astype(float) for name, mark in MARKS.items()}
        used = {name: self.filled[name].cat.remove_unused_categories() for name in LEVELS}
        return self.filled.assign(**marks, **used)

    @cached_property
    def model(self):
        return _fit(self.X, self.y)

    @cached_property
    def pipeline(self):
        return _pipeline(self.marked[:200_000], self.y[:200_000])


def _ranking_loss_of_model(data, model):
    return ranking_loss(data, model.probability(data.X if isinstance(model, fl.Model) else data.marked))


CASES = [
    Case(
        "fit.book.splines",
        CurvedBook(),
        _fit,
        (Peer("formulaic + glum", FormulaicGlum, **UNTUNED),),
        target=20,
        answer=_ranking_loss_of_model,
        **ALIKE,
    ),
    Case(
        "model.probability.book.splines",
        CurvedBook(),
        lambda model, X: model.probability(X),
        (Peer("scikit-learn", lambda pipeline, marked: pipeline.predict_proba(marked)[:, 1], **UNTUNED),),
        target=3,
        answer=ranking_loss,
        **ALIKE,
    ),
    Case(
        "model.probability.book.splines.one_row",
        CurvedBook(100_000),
        lambda model, row: model.probability(row),
        max_seconds=30e-6,
        sizes=(),
        group="headline",
    ),
]
