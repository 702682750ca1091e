"""Choosing columns and penalties, and fitting again from an earlier model."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import answers, peers, reference
from benchmarks import libraries as lib
from benchmarks.cases import scan
from benchmarks.cases.fits import FIT
from benchmarks.interfaces import Stored, like, small_and_large, through
from benchmarks.spec import Peer
from benchmarks.workloads import Dense, Part, Scores

KNOWN = {case.name: case for case in scan.CASES}
COVARIATES = [f"z{j}" for j in range(scan.COVARIATES)]
EARLIER_SHARE = 0.95


@dataclass(frozen=True)
class Variants(Stored, scan.Genotypes):
    @cached_property
    def frame(self):
        others = dict(zip(COVARIATES, self.Z.T, strict=True)) | {"y": self.y.astype(np.int8)}
        return lib.pandas.DataFrame(self.G).add_prefix("x").join(lib.pandas.DataFrame(others))


@dataclass(frozen=True)
class Grown(Dense):
    """Each library's fit to the rows before the last twentieth came."""

    @property
    def _earlier(self):
        rows = int(EARLIER_SHARE * self.rows)
        return self.X[:rows], self.y[:rows]

    @cached_property
    def warm_estimator(self):
        return fl.LogisticRegression(warm_start=True).fit(*self._earlier)

    @cached_property
    def warm_sklearn(self):
        return lib.sk_linear.LogisticRegression(warm_start=True, tol=3e-5).fit(*self._earlier)


def _sklearn_again(warm_sklearn, X, y, solver):
    return copy.deepcopy(warm_sklearn).set_params(solver=solver).fit(X, y)


def _sklearn_standardised(X, y):
    scaler = lib.sk_preprocessing.StandardScaler()
    model = lib.sk_linear.LogisticRegression(solver="newton-cholesky").fit(scaler.fit_transform(X), y)
    return model.coef_[0] / scaler.scale_


def _sklearn_forward(X, y):
    """No Python library has a stepwise search by BIC, so this is a loop over the quickest small fit."""

    def bic(columns):
        model = lib.sk_linear.LogisticRegression(C=np.inf, solver="newton-cholesky").fit(X[:, columns], y)
        return 2 * reference.losses(y, model.decision_function(X[:, columns])).sum() + len(columns) * np.log(
            len(y)
        )

    chosen, best = [], np.inf
    while scores := {j: bic([*chosen, j]) for j in range(X.shape[1]) if j not in chosen}:
        if min(scores.values()) >= best:
            break
        chosen.append(min(scores, key=scores.get))
        best = scores[chosen[-1]]
    return sorted(chosen)


def _forward(X, y):
    return sorted(int(term[1:]) for term in fl.stepwise(X, y, direction="forward").model.terms[1:])


def _tuned(X, y, grid):
    model = fl.LogisticRegressionCV(alphas=grid, cv=5, scoring="neg_log_loss").fit(X, y)
    return model, 1 / float(model.C_[0])


VARIANTS, GROWN = Variants(6000), Grown(500_000)
WARM = [Peer("scikit-learn", _sklearn_again, solver) for solver in ("newton-cholesky", "lbfgs")]

CASES = [
    like(KNOWN["scan.wald"], "scan.lr", VARIANTS, lambda G, y, Z: fl.scan(G, y, Z, "lr")["z"]),
    like(KNOWN["scan.score"], "scan.score.arrays", VARIANTS),
    *through(
        like(KNOWN["scan.wald"], "scan.frame", VARIANTS, lambda frame: fl.scan(frame, "y", COVARIATES)["z"]),
        "files",
    ),
    like(KNOWN["scan.bootstrap_metrics"], "bootstrap_metrics", Scores(10_000)),
    small_and_large(
        "stepwise",
        Dense(30_000, columns=15, true_columns=5),
        _forward,
        Peer("scikit-learn", _sklearn_forward),
    ),
    small_and_large(
        "auroc_by_column",
        Dense(200_000, columns=100),
        lambda X, y: fl.auroc_by_column(y, X),
        Peer("scors", lambda X, y: [lib.scors.roc_auc(y, column) for column in X.T.copy()]),
        Peer("NumPy", lambda X, y: [reference.auroc(y, column) for column in X.T.copy()], rival=False),
    ),
    small_and_large(
        "fit.standardize",
        Part(500_000, columns=16),
        lambda X, y: fl.fit(X, y, alpha=1, standardize=True).coef,
        Peer("scikit-learn", _sklearn_standardised),
        rtol=1e-3,
    ),
    small_and_large(
        "fit.start",
        GROWN,
        lambda X, y, warm_estimator: fl.fit(X, y, alpha=1, start=warm_estimator.model_),
        *WARM,
        **FIT,
    ),
    small_and_large(
        "estimator.warm_start",
        GROWN,
        lambda X, y, warm_estimator: copy.copy(warm_estimator).fit(X, y),
        *WARM,
        **FIT,
    ),
    small_and_large(
        "estimator.cv",
        Dense(100_000),
        _tuned,
        Peer("scikit-learn", lambda X, y, grid: peers.select_sklearn(X, y, grid, "newton-cholesky", 1e-5)),
        answer=answers.excess_at_chosen_alpha,
        minimised=True,
    ),
]
