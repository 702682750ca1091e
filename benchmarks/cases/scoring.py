"""Using a fitted model. Each library scores with its own fit of the same rows."""

import pickle
from dataclasses import replace

import fastlogit as fl
from benchmarks import answers
from benchmarks.cases.fits import NARROW
from benchmarks.cases.functions import PRODUCT, variant
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Dense, Files, Frame

STUDY = Dense(100_000, columns=10)
SKLEARN = Peer("scikit-learn", lambda sklearn_model, X: sklearn_model.predict_proba(X)[:, 1])
ALL_COLUMNS = Peer("scikit-learn", lambda sklearn_model, X: sklearn_model.predict_proba(X))


def _scoring(name, ours, *others, workload=NARROW, **options):
    return Case(name, workload, ours, others, **{"rtol": 1e-3, "floor": PRODUCT, "group": "sizes"} | options)


def _save_and_load(model, folder):
    model.save(folder / "model.json")
    return fl.load(folder / "model.json").coef


def _pickle_and_load(sklearn_model, folder):
    (folder / "model.pickle").write_bytes(pickle.dumps(sklearn_model))
    return pickle.loads((folder / "model.pickle").read_bytes()).coef_


def _alone(name, ours):
    return Case(f"model.{name}", STUDY, ours, answer=answers.nothing)


probability = _scoring("model.probability", lambda model, X: model.probability(X), SKLEARN)

CASES = [
    probability,
    variant(probability, "float32", rows=2_000_000, columns=32, dtype="float32"),
    variant(probability, "fortran", rows=2_000_000, columns=32, layout="F"),
    replace(variant(probability, "7_classes", rows=500_000, columns=32, classes=7), peers=(ALL_COLUMNS,)),
    _scoring(
        "model.log_odds",
        lambda model, X: model.log_odds(X),
        Peer("scikit-learn", lambda sklearn_model, X: sklearn_model.decision_function(X)),
    ),
    _scoring(
        "model.predict",
        lambda model, X: model.predict(X),
        Peer("scikit-learn", lambda sklearn_model, X: sklearn_model.predict(X)),
    ),
    _scoring("estimator.predict_proba", lambda estimator, X: estimator.predict_proba(X), ALL_COLUMNS),
    _scoring(
        "model.probability.frame",
        probability.ours,
        SKLEARN,
        Peer("glum", lambda glum_model, X: glum_model.predict(X)),
        workload=Frame(2_000_000),
        floor=None,
        target=3,
        group="headline",
    ),
    _scoring(
        "model.probability.one_row",
        lambda model, row: model.probability(row),
        Peer("scikit-learn", lambda sklearn_model, row: sklearn_model.predict_proba(row)[:, 1]),
        workload=Dense(1000),
        floor=None,
        target=5,
        group="headline",
    ),
    _scoring(
        "model.marginal_effects",
        lambda unpenalised_model, X: unpenalised_model.marginal_effects(X)["effect"],
        Peer("statsmodels", lambda statsmodels_result: statsmodels_result.get_margeff().margeff),
        workload=STUDY,
    ),
    Case(
        "model.save_and_load",
        Files(1000),
        _save_and_load,
        (Peer("pickle", _pickle_and_load, rival=False),),
        rtol=1e-6,
    ),
    _alone("coefficients", lambda unpenalised_model: unpenalised_model.coefficients()),
    _alone("importance", lambda unpenalised_model: unpenalised_model.importance()),
    _alone("term_tests", lambda unpenalised_model: unpenalised_model.term_tests()),
    _alone("summary", lambda unpenalised_model: str(unpenalised_model.summary())),
    _alone("profile_intervals", lambda unpenalised_model, X, y: unpenalised_model.profile_intervals(X, y)),
]
