"""Element-wise functions, losses and the gradient."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

import fastlogit as fl
from benchmarks import libraries as lib
from benchmarks import peers, reference
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Dense, Scores

SCORES = Scores(10_000_000)
SEVEN_CLASSES = Scores(2_000_000, classes=7)
COPY = Yardstick("copy", lambda z: z.copy())
SUM = Yardstick("sum", lambda p: p.sum())
PRODUCT = Yardstick("X @ w", lambda X, coef: X @ coef)


def variant(case, name, **changes):
    """`case` on another kind of input, with the general target."""
    rtol = max(case.rtol, 1e-5) if changes.get("dtype") == "float32" else case.rtol
    general = {"target": 2, "library_targets": {}, "yardstick": None, "group": "shapes", "rtol": rtol}
    return replace(case, name=f"{case.name}.{name}", workload=replace(case.workload, **changes), **general)


def one_thread(case):
    return replace(variant(case, "one_thread"), threads=1)


def _numexpr(expression):
    return Peer("numexpr", lambda z, p, threads: peers.numexpr(expression, threads, z=z, p=p))


sigmoid = Case(
    "sigmoid",
    SCORES,
    lambda z: fl.sigmoid(z),
    (
        Peer("NumPy", reference.sigmoid),
        Peer("SciPy", lambda z: lib.special.expit(z)),
        _numexpr("1/(1+exp(-z))"),
    ),
    target=3,
    floor=COPY,
    group="headline",
)
log_loss = Case(
    "log_loss",
    SCORES,
    lambda labels, p: fl.log_loss(labels, p),
    (
        Peer("NumPy", lambda labels, p: reference.log_loss(labels, p)),
        Peer(
            "numexpr", lambda y, p, threads: -peers.numexpr("log(where(y,p,1-p))", threads, y=y, p=p).mean()
        ),
        Peer("scikit-learn", lambda labels, p: lib.sk_metrics.log_loss(labels, p)),
        Peer("polars-ds", lambda table: table.select(lib.polars_ds.query_log_loss("y", "p")).item()),
    ),
    target=6,
    floor=SUM,
    group="headline",
)
from_logits = Case(
    "log_loss_from_logits",
    SCORES,
    lambda y, z: fl.log_loss_from_logits(y, z),
    (Peer("NumPy", reference.log_loss_from_logits), Peer("scikit-learn", peers.cython_loss)),
    target=6,
    floor=SUM,
    group="headline",
)
gradient = Case(
    "gradient",
    Dense(2_000_000),
    lambda X, y, coef: attrgetter("coef", "intercept", "loss")(fl.gradient(X, y, coef, -1.0)),
    (
        Peer("NumPy", lambda X, y, coef: reference.gradient(X, y, coef, -1.0)),
        Peer("scikit-learn", peers.cython_gradient),
    ),
    target=2.3,
    floor=PRODUCT,
    group="headline",
)

CASES = [
    sigmoid,
    variant(sigmoid, "float32", dtype="float32"),
    variant(sigmoid, "strided", layout="strided"),
    one_thread(sigmoid),
    Case(
        "log_sigmoid",
        SCORES,
        lambda z: fl.log_sigmoid(z),
        (
            Peer("NumPy", reference.log_sigmoid),
            Peer("SciPy", lambda z: lib.special.log_expit(z)),
            _numexpr("where(z<0,z,0)-log1p(exp(-abs(z)))"),
        ),
        floor=COPY,
        group="sizes",
    ),
    Case(
        "logit",
        SCORES,
        lambda p: fl.logit(p),
        (
            Peer("NumPy", reference.logit),
            Peer("SciPy", lambda p: lib.special.logit(p)),
            _numexpr("log(p/(1-p))"),
        ),
        floor=COPY,
        group="sizes",
    ),
    Case(
        "odds",
        SCORES,
        lambda p: fl.odds(p),
        (Peer("NumPy", reference.odds), _numexpr("p/(1-p)")),
        floor=COPY,
        group="sizes",
    ),
    softmax := Case(
        "softmax",
        Scores(10_000_000, classes=3),
        lambda z: fl.softmax(z),
        (
            Peer("NumPy", lambda z: reference.softmax(z)),
            Peer("SciPy", lambda z: lib.special.softmax(z, axis=1)),
        ),
        floor=COPY,
        group="sizes",
    ),
    variant(softmax, "100_classes", rows=200_000, classes=100),
    Case(
        "log_odds",
        Dense(10_000_000, columns=8),
        lambda X, coef: fl.log_odds(X, coef, -1.0),
        (Peer("NumPy", lambda X, coef: X @ coef - 1.0),),
        floor=PRODUCT,
        group="sizes",
    ),
    log_loss,
    variant(log_loss, "float32", dtype="float32"),
    variant(log_loss, "int64_labels", label_type="int64"),
    one_thread(log_loss),
    Case(
        "log_loss.weighted",
        SCORES,
        lambda y, p, weight: fl.log_loss(y, p, sample_weight=weight),
        (Peer("NumPy", lambda y, p, weight: -(weight @ np.log(np.where(y, p, 1 - p))) / weight.sum()),),
        floor=SUM,
    ),
    Case(
        "log_loss.7_classes",
        SEVEN_CLASSES,
        lambda y, p: fl.log_loss(y, p),
        (Peer("NumPy", lambda y, p: -np.log(p[np.arange(len(y)), y]).mean()), log_loss.peers[2]),
        floor=SUM,
    ),
    from_logits,
    variant(from_logits, "float32", dtype="float32"),
    replace(
        variant(from_logits, "7_classes", rows=SEVEN_CLASSES.rows, classes=7),
        peers=(Peer("NumPy", lambda y, z: reference.losses(y, z).mean()), from_logits.peers[1]),
    ),
    gradient,
    variant(gradient, "fortran", layout="F"),
    variant(gradient, "3_columns", rows=10_000_000, columns=3),
    variant(gradient, "1001_columns", rows=50_000, columns=1001),
]
