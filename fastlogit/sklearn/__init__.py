"""Estimators that take the place of scikit-learn's."""

from fastlogit.errors import require

require("sklearn", "sklearn")

from fastlogit.sklearn.cross_validated import LogisticRegressionCV  # noqa: E402
from fastlogit.sklearn.estimator import LogisticRegression  # noqa: E402

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
