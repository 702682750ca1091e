"""Fits, paths and selection. The first peer of a fit is one that can reach the optimum to rounding."""

from dataclasses import replace
from operator import attrgetter

import fastlogit as fl
from benchmarks import answers, peers, reference
from benchmarks.cases.functions import PRODUCT, one_thread, variant
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Dense, Flights, Frame, Part, Scores, Sparse


def solvers(library, run, *names):
    return tuple(Peer(library, run, name) for name in names)


SKLEARN = solvers("scikit-learn", peers.fit_sklearn, "newton-cholesky", "lbfgs", "newton-cg")
INTELEX = solvers("scikit-learn-intelex", peers.fit_intelex, "lbfgs", "newton-cg")
GLUM = solvers("glum", peers.fit_glum, "irls-ls", "lbfgs")
NEWTON = Peer(
    "NumPy", lambda X, y, alpha, sample_weight: reference.newton_fit(X, y, alpha, sample_weight), rival=False
)
DENSE = (*SKLEARN, *INTELEX, *GLUM, NEWTON)
NO_HESSIAN = (SKLEARN[2], SKLEARN[1], *INTELEX)
LASSO = (*solvers("glum", peers.fit_glum, "irls-cd"), Peer("skglm", peers.fit_skglm))
FRAME = (*GLUM, *solvers("scikit-learn", peers.fit_pipeline, "newton-cholesky", "newton-cg"))

TALL = Dense(2_000_000)
NARROW = Dense(10_000_000, columns=8)
LASSO_DATA = Dense(500_000, columns=100, true_columns=15, lasso=True)
FIT = {"answer": answers.objective, "minimised": True}


def memory_limit(nbytes, X, classes):
    """A tenth of X, 64 MB, and the Hessian if one is feasible."""
    unknowns = (X.shape[1] + 1) * (1 if classes == 2 else classes)
    return nbytes / 10 + 64e6 + (8 * unknowns**2 if unknowns < 10_000 else 0)


def _fit(X, y, alpha, l1_ratio, sample_weight):
    return fl.fit(X, y, alpha=alpha, l1_ratio=l1_ratio, sample_weight=sample_weight)


def fit(name, workload, others, target=None, ours=_fit, **options):
    own_target = {"target": target, "group": "headline"} if target else {}
    floor = None if isinstance(workload, Frame) else PRODUCT
    usual = FIT | {"floor": floor, "max_bytes": memory_limit} | own_target
    return Case(name, workload, ours, others, **usual | options)


def _interface(name, ours):
    """Another way to ask for the tall fit, which should cost little more."""
    return fit(name, TALL, DENSE, 2, ours, yardstick=Yardstick("our array fit", _fit, 1.3))


def _with_errors(name, ours, glum, statsmodels, rows=500_000, **options):
    others = (Peer("glum", glum, "irls-ls"), Peer("statsmodels", statsmodels))
    return fit(name, Dense(rows, ridge=0.0), others, ours=ours, **options)


shape = fit("fit", Dense(500_000), DENSE)
multi = fit("fit.multi", Dense(500_000, classes=7), (*SKLEARN, *INTELEX), 6)

CASES = [
    fit("fit.small", Dense(1000, columns=10), DENSE, 4),
    fit("fit.mid", Dense(50_000, columns=20), DENSE, 4),
    fit("fit.tall", TALL, DENSE, 8, library_targets={"scikit-learn": 17}, floor=replace(PRODUCT, at_most=7)),
    _interface("fit.pandas", lambda pandas_frame, y, alpha: fl.fit(pandas_frame, y, alpha=alpha)),
    _interface("fit.estimator", lambda X, y, alpha: fl.LogisticRegression(alpha=alpha).fit(X, y)),
    fit("fit.raw", Part(2_000_000), (*GLUM, *SKLEARN, *INTELEX, NEWTON), 14, library_targets={"glum": 16}),
    fit("fit.wide", Dense(200_000, columns=500), DENSE, 5),
    multi,
    fit("fit.lasso", LASSO_DATA, (*solvers("scikit-learn", peers.fit_sklearn, "newton-cd-gram"), *LASSO), 10),
    fit("fit.sparse", Sparse(500_000), (SKLEARN[2], GLUM[1], SKLEARN[1]), 10),
    fit(
        "fit.sparse_lasso",
        Sparse(100_000, rows_per_column=1, true_columns=1000, lasso=True),
        (*solvers("scikit-learn", peers.fit_sklearn, "newton-cd"), *LASSO),
        3,
    ),
    fit("fit.frame", Frame(2_000_000), FRAME, 6),
    fit("fit.flights", Flights(327_346), FRAME, 4),
    _with_errors(
        "fit.errors",
        lambda X, y: fl.fit(X, y),
        peers.glum_with_errors,
        lambda X, y_float, tol: peers.fit_statsmodels(X, y_float, tol),
        rows=2_000_000,
        target=10,
    ),
    _with_errors(
        "fit.robust_errors",
        lambda X, y: fl.fit(X, y, covariance="robust"),
        lambda X, y_float, solver, tol: peers.glum_with_errors(X, y_float, solver, tol, True),
        lambda X, y_float, tol: peers.fit_statsmodels(X, y_float, tol, cov_type="HC0"),
    ),
    _with_errors(
        "fit.clustered_errors",
        lambda X, y, groups: fl.fit(X, y, cluster=groups),
        lambda X, y_float, groups, solver, tol: peers.glum_with_errors(X, y_float, solver, tol, True, groups),
        lambda X, y_float, groups, tol: peers.fit_statsmodels(
            X, y_float, tol, cov_type="cluster", cov_kwds={"groups": groups}
        ),
    ),
    Case("fit.firth", Dense(100_000), lambda X, y: fl.fit(X, y, firth=True), answer=answers.nothing),
    fit(
        "fit.narrow",
        NARROW,
        DENSE,
        2,
        yardstick=Yardstick(
            "a tenth of the rows", lambda X, y: fl.fit(X[: len(y) // 10], y[: len(y) // 10], alpha=1), 12
        ),
    ),
    fit(
        "fit.polars",
        NARROW,
        DENSE,
        ours=lambda polars_frame, y: fl.fit(polars_frame, y, alpha=1),
        group="sizes",
    ),
    fit("fit.arrow", shape.workload, DENSE, ours=lambda arrow_table, y: fl.fit(arrow_table, y, alpha=1)),
    fit(
        "fit.dask",
        Dense(5_000_000, columns=20, ridge=0.0),
        solvers("dask-ml", peers.fit_dask_ml, "newton", "lbfgs"),
        5,
        lambda chunked: fl.fit(*chunked, covariance=None),
        max_bytes=None,
    ),
    variant(shape, "2_columns", rows=5_000_000, columns=2),
    variant(shape, "13_columns", columns=13),
    variant(shape, "129_columns", rows=100_000, columns=129),
    replace(variant(shape, "5000_columns", rows=2000, columns=5000), peers=(*NO_HESSIAN, GLUM[1])),
    replace(variant(shape, "2000_columns", rows=1000, columns=2000), peers=(*NO_HESSIAN, GLUM[1])),
    variant(shape, "float32", dtype="float32"),
    variant(shape, "integers", dtype="int32"),
    variant(shape, "fortran", layout="F"),
    variant(shape, "strided", layout="strided"),
    variant(shape, "weighted", weighted=True),
    variant(shape, "rare_events", mean_logit=-8.0),
    variant(shape, "sorted", ordered=True),
    one_thread(shape),
    fit(
        "fit.text_labels",
        Dense(500_000, label_type="text"),
        (*SKLEARN, *INTELEX, *GLUM),
        ours=lambda X, labels: fl.fit(X, labels, pos_label="yes", alpha=1),
    ),
    variant(multi, "3_classes", classes=3),
    replace(variant(multi, "20_classes", rows=50_000, columns=100, classes=20), peers=NO_HESSIAN),
    replace(variant(multi, "100_classes", rows=50_000, classes=100), peers=NO_HESSIAN),
    fit(
        "fit_path",
        LASSO_DATA,
        (
            *solvers("scikit-learn", peers.path_sklearn, "newton-cd-gram"),
            *solvers("glum", peers.path_glum, "irls-cd"),
            Peer("skglm", peers.path_skglm),
        ),
        5,
        lambda X, y, path_alphas: fl.fit_path(X, y, alphas=path_alphas).models,
        answer=answers.path_objectives,
    ),
    fit(
        "select",
        Dense(500_000, columns=100),
        (
            *solvers("scikit-learn", peers.select_sklearn, "newton-cholesky", "lbfgs"),
            *solvers("glum", peers.select_glum, "irls-ls"),
        ),
        5,
        lambda X, y, grid: attrgetter("model", "alpha")(fl.select(X, y, alphas=grid, cv=5)),
        answer=answers.excess_at_chosen_alpha,
    ),
    Case(
        "gradient_descent",
        NARROW,
        lambda X, y: fl.gradient_descent(X, y, learning_rate=0.1, steps=10),
        (Peer("NumPy", lambda X, y: reference.gradient_descent(X, y, 0.1, 10)),),
        floor=PRODUCT,
        answer=answers.objective,
        rtol=1e-6,
        group="sizes",
    ),
    Case(
        "split",
        Scores(10_000_000),
        lambda y: attrgetter("train", "validation", "test")(fl.split(y)),
        (Peer("scikit-learn", peers.split_sklearn),),
        answer=answers.part_sizes,
        rtol=1e-2,
        group="sizes",
    ),
]
