from collections.abc import Mapping, Sequence
from typing import Any

from fastlogit.fitting.fitter import as_alpha, open_fitter
from fastlogit.fitting.restart import check_start, solve_from
from fastlogit.inputs.keys import lists_columns
from fastlogit.model.fitted import Model
from fastlogit.training.prepare import DataOptions


def fit(
    X: Any,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    exclude: Sequence[Any] | None = None,
    categorical: Sequence[Any] | Mapping[Any, Sequence[Any] | None] | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    pos_label: Any = None,
    baseline: Any = None,
    ordinal: bool = False,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    standardize: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    fit_intercept: bool = True,
    firth: bool = False,
    covariance: str | None = "auto",
    cluster: Any = None,
    absorb: str | Sequence[str] | None = None,
    strata: Any = None,
    weight_kind: str = "auto",
    transform: str | None = None,
    missing: str = "error",
    special: Mapping[Any, Any] | None = None,
    na: str | Sequence[str] | None = None,
    min_count: int = 1,
    start: Model | None = None,
    tol: float | None = None,
    max_iter: int = 1000,
    progress: bool = False,
) -> Model:
    """Fit a logistic regression: the optimum on raw columns, or an error that says why there is none.

    It minimises Σ weight · loss + alpha · (l1_ratio · ‖coef‖₁ + (1 − l1_ratio) / 2 · ‖coef‖²).

    Args:
        X: An array, a sparse matrix, a data frame, a CSV or Parquet path or glob, a Dask collection,
            or a callable that returns an iterator of batches.
        y: Two labels, three or more, or proportions with their trials in `sample_weight`. Like
            `sample_weight`, `offset` and `cluster`, it may name a column of X. Or a formula, such as
            "default ~ spline(balance) * student + log(income)".
        features: The columns to use; by default all the others.
        exclude: Columns to leave out.
        categorical: Further columns to take as categories, or a dict of their levels in order.
        sample_weight: A whole number repeats its row, and zero drops it.
        offset: Added to each row's log-odds.
        pos_label: The positive class, unless the labels are 0 and 1, −1 and 1, or booleans.
        baseline: The class that an unpenalised multinomial fit compares the others with.
        ordinal: Fit proportional odds to ordered classes: logit P(y ≤ k) = cutpoints[k] − x·coef. y is
            numbers, an ordered Categorical, or a column whose classes `categorical` lists in order.
        alpha: The strength of the penalty, scikit-learn's 1 / C. The default is no penalty.
        l1_ratio: 0 for ridge, 1 for the lasso.
        standardize: Penalise each coefficient per standard deviation of its term, as glmnet does.
            The coefficients stay in the columns' own units.
        penalty_factor: Multiplies the penalty: a number for each column, or a dict by column or term.
        bounds: `(lower, upper)`, each None, a number or one for each column; or a dict of such pairs.
        class_weight: "balanced", or a dict by class.
        fit_intercept: Whether there is an intercept. It is never penalised.
        firth: Use Firth's fit, which is finite under separation.
        covariance: "classical", "robust", None or "auto".
        cluster: Groups of dependent rows, for clustered standard errors. A list of two clusters both ways.
        absorb: One to three columns whose groups each get an effect, kept in `model.absorbed`. Groups with
            one outcome are dropped.
        strata: Each row's matched set, choice set or person, or the name of that column, for conditional
            logit. It has no intercept, and needs the rows in memory.
        weight_kind: "counts" or "sampling". Whole weights need it for errors and tests; under "auto",
            fractions are sampling weights, and the trials of proportions are counts.
        transform: "spline", "bins" or "woe", to use that term for every column that it suits.
        missing: "error"; "drop" to leave out rows with a missing value; or "indicator" to give a number its
            mean and a term that marks the gap, and a category a level "(missing)".
        special: Codes that are not amounts, by column, such as `{"util": [-999]}`. Each gets a term.
        na: The texts that mean "missing", such as "?". The model keeps them for scoring.
        min_count: Levels with fewer rows are pooled as "(other)".
        start: An earlier model to begin from, matched by the names of terms and classes. It saves passes if
            it is near, and does not change the answer.
        tol: How far from the optimum a large fit may stop, in standard errors.
        max_iter: The most Newton steps.
        progress: Show a progress bar.

    Raises:
        InputError: An argument cannot be used.
        SeparationError: Some coefficients have no finite estimate.
        ConvergenceError: The optimum was not reached.
    """
    check_start(start)
    data = DataOptions(
        features=features,
        exclude=exclude,
        categorical=categorical,
        sample_weight=sample_weight,
        offset=offset,
        cluster=cluster,
        absorb=absorb,
        pos_label=pos_label,
        baseline=baseline,
        ordinal=ordinal,
        class_weight=class_weight,
        fit_intercept=fit_intercept,
        weight_kind=weight_kind,
        transform=transform,
        missing=missing,
        special=special,
        na=na,
        min_count=min_count,
    )
    options: dict[str, Any] = {
        "strata": strata,
        "l1_ratio": l1_ratio,
        "standardize": standardize,
        "penalty_factor": penalty_factor,
        "bounds": bounds,
        "firth": firth,
        "covariance": covariance,
        "tol": tol,
        "max_iter": max_iter,
        "progress": progress,
    }
    alpha = as_alpha(alpha)
    if absorb is not None or lists_columns(cluster):
        from fastlogit.fitting.groups import fit_in_groups

        return fit_in_groups(X, y, data, alpha, start, **options)
    with open_fitter(X, y, data, penalised=alpha > 0, **options) as fitter:
        return fitter.model(alpha, solve_from(fitter, alpha, start))
