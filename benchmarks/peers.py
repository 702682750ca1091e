"""The same work in other libraries, each used as its authors recommend."""

import inspect
import json
import pickle
import sys
from pathlib import Path

import numpy as np

from benchmarks import libraries as lib

MAX_ITER = 10_000


def _penalty(estimator, alpha, l1_ratio):
    """scikit-learn 1.10 takes alpha; earlier releases take its inverse."""
    if "alpha" in inspect.signature(estimator).parameters:
        return {"alpha": alpha, "l1_ratio": l1_ratio}
    return {"C": 1 / alpha if alpha else np.inf, "l1_ratio": l1_ratio}


def _sklearn(alpha, l1_ratio, solver, tol, **options):
    estimator = lib.sk_linear.LogisticRegression
    penalty = _penalty(estimator, alpha, l1_ratio)
    return estimator(**penalty, solver=solver, tol=tol, max_iter=MAX_ITER, **options)


def fit_sklearn(X, labels, alpha, l1_ratio, sample_weight, solver, tol):
    return _sklearn(alpha, l1_ratio, solver, tol).fit(X, labels, sample_weight=sample_weight)


def fit_intelex(X, labels, alpha, sample_weight, solver, tol, threads):
    estimator = lib.intelex.LogisticRegression
    tol *= len(labels) if solver == "lbfgs" else 1  # this solver alone tests the sum, not the mean
    model = estimator(**_penalty(estimator, alpha, 0.0), solver=solver, tol=tol, max_iter=MAX_ITER)
    return model.set_params(n_jobs=threads).fit(X, labels, sample_weight=sample_weight)


def _revive_lbfgs(module):
    """glum and dask-glm pass SciPy a printing option that it has dropped, which would cost them a solver."""
    solve = lib.optimize.fmin_l_bfgs_b
    sys.modules[module].fmin_l_bfgs_b = lambda *arguments, iprint, **options: solve(*arguments, **options)


def _glum(estimator, solver, tol, **options):
    _revive_lbfgs("glum._solvers")
    return estimator(
        family="binomial", solver=solver, gradient_tol=tol, max_iter=MAX_ITER, drop_first=True, **options
    )


def fit_glum(X, y_float, alpha, l1_ratio, sample_weight, solver, tol):
    total = len(y_float) if sample_weight is None else sample_weight.sum()
    model = _glum(lib.glum.GeneralizedLinearRegressor, solver, tol, alpha=alpha / total, l1_ratio=l1_ratio)
    return model.fit(X, y_float, sample_weight=sample_weight)


def glum_with_errors(X, y_float, solver, tol, robust=False, clusters=None):
    model = _glum(lib.glum.GeneralizedLinearRegressor, solver, tol, alpha=0, robust=robust)
    return model.fit(X, y_float, store_covariance_matrix=True, clusters=clusters)


def fit_statsmodels(X, y_float, tol, **options):
    design = lib.statsmodels.add_constant(X, has_constant="add")
    return lib.statsmodels.Logit(y_float, design, check_rank=False).fit(tol=tol, disp=False, **options)


def fit_skglm(X, y, alpha, tol):
    return lib.skglm.SparseLogisticRegression(alpha / len(y), tol=tol, max_iter=MAX_ITER).fit(X, y)


def fit_pipeline(X, y, alpha, solver, tol):
    encode = lib.sk_compose.make_column_transformer(
        ("passthrough", list(X.select_dtypes("number"))),
        (lib.sk_preprocessing.OneHotEncoder(drop="first"), list(X.select_dtypes("category"))),
    )
    return lib.sk_pipeline.make_pipeline(encode, _sklearn(alpha, 0.0, solver, tol)).fit(X, y)


def fit_dask_ml(chunked, solver, tol):
    # dask-ml would penalise the intercept too, so the case has no penalty.
    model = lib.dask_ml.LogisticRegression(C=1e30, solver=solver, tol=tol, max_iter=MAX_ITER)
    _revive_lbfgs("dask_glm.algorithms")
    return model.fit(*chunked)


def _warm_path(model, X, y, settings):
    fitted = (model.set_params(**setting).fit(X, y) for setting in settings)
    return [(np.copy(step.intercept_), step.coef_.copy()) for step in fitted]


def path_sklearn(X, y, path_alphas, solver, tol):
    model = _sklearn(1.0, 1.0, solver, tol, warm_start=True)
    return _warm_path(model, X, y, [_penalty(type(model), alpha, 1.0) for alpha in path_alphas])


def path_skglm(X, y, path_alphas, tol):
    model = lib.skglm.SparseLogisticRegression(tol=tol, max_iter=MAX_ITER, warm_start=True)
    return _warm_path(model, np.asfortranarray(X), y, [{"alpha": alpha / len(y)} for alpha in path_alphas])


def path_glum(X, y_float, path_alphas, solver, tol):
    options = {"alpha": path_alphas / len(X), "alpha_search": True, "l1_ratio": 1}
    model = _glum(lib.glum.GeneralizedLinearRegressor, solver, tol, **options).fit(X, y_float)
    return list(zip(model.intercept_path_, model.coef_path_, strict=True))


def select_sklearn(X, y, grid, solver, tol):
    options = {"cv": 5, "scoring": "neg_log_loss", "solver": solver, "tol": tol, "max_iter": MAX_ITER}
    estimator = lib.sk_linear.LogisticRegressionCV
    if "alphas" not in inspect.signature(estimator).parameters:
        model = estimator(Cs=1 / grid, **options).fit(X, y)
        return model, 1 / float(np.squeeze(model.C_))
    model = estimator(alphas=grid, **options).fit(X, y)
    return model, float(np.squeeze(model.alpha_))


def select_glum(X, y_float, grid, solver, tol):
    model = _glum(lib.glum.GeneralizedLinearRegressorCV, solver, tol, alphas=grid / len(X), cv=5)
    return model.fit(X, y_float), model.alpha_ * len(X)


def split_sklearn(y):
    split = lib.sk_selection.train_test_split
    rest, test = split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
    return *split(rest, test_size=0.25, stratify=y[rest], random_state=0), test


def numexpr(expression, threads, **arrays):
    lib.numexpr.set_num_threads(threads)
    return lib.numexpr.evaluate(expression, arrays)


def cython_loss(y_float, z, threads):
    z = np.ascontiguousarray(z)
    loss = lib.sk_loss.HalfBinomialLoss() if z.ndim == 1 else lib.sk_loss.HalfMultinomialLoss()
    return loss(y_float.astype(z.dtype, copy=False), z, n_threads=threads)


def cython_gradient(X, y_float, coef, threads):
    loss, residual = lib.sk_loss.HalfBinomialLoss().loss_gradient(y_float, X @ coef - 1, n_threads=threads)
    return residual @ X / len(X), residual.mean(), loss.mean()


def youden_sklearn(y, p):
    fpr, tpr, thresholds = lib.sk_metrics.roc_curve(y, p, drop_intermediate=False)
    return thresholds[np.argmax(tpr - fpr)]


def evaluate_sklearn(y, p):
    """Most of what `evaluate` reports; scikit-learn has no interval, gains or calibration slope."""
    metrics = lib.sk_metrics
    fpr, tpr, _ = metrics.roc_curve(y, p)
    for metric in (metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss):
        metric(y, p)
    metrics.confusion_matrix(y, p >= 0.5)
    lib.sk_calibration.calibration_curve(y, p, n_bins=10)
    return metrics.auc(fpr, tpr)


def auroc_by_group_polars(grouped_table):
    by_group = grouped_table.group_by("group").agg(auroc=lib.polars_ds.query_roc_auc("y", "p"))
    return by_group.sort("group")["auroc"].to_numpy()


# Whole jobs, each run as a process of its own.


def _read(reader, path):
    """The file's features as an array, and its labels."""
    csv = path.endswith(".csv")
    if reader == "polars":
        table = (lib.polars.read_csv if csv else lib.polars.read_parquet)(path)
        return table.drop("y").to_numpy(), table["y"].to_numpy()
    table = lib.pandas.read_csv(path, engine="pyarrow") if csv else lib.pandas.read_parquet(path)
    return table.drop(columns="y").to_numpy(), table["y"].to_numpy()


def fit_file(reader, path, output, fitter, solver, tol, threads):
    X, y = _read(reader, path)
    if fitter == "scikit-learn-intelex":
        model = fit_intelex(X, y, 1.0, None, solver, tol, threads)
    else:
        model = (fit_glum if fitter == "glum" else fit_sklearn)(X, y, 1.0, 0.0, None, solver, tol)
    Path(output).write_bytes(pickle.dumps((model.intercept_, model.coef_)))


def score_file(reader, path, output, model_path):
    p = pickle.loads(Path(model_path).read_bytes()).predict_proba(_read(reader, path)[0])[:, 1]
    scores = {"probability": p, "prediction": (p >= 0.5).astype(np.int8)}
    if reader == "polars":
        lib.polars.DataFrame(scores).write_parquet(output)
    else:
        lib.pandas.DataFrame(scores).to_parquet(output)


def evaluate_file(reader, path, model_path):
    X, y = _read(reader, path)
    p = pickle.loads(Path(model_path).read_bytes()).predict_proba(X)[:, 1]
    print(json.dumps({"auroc": evaluate_sklearn(y, p)}))
