"""Under noise, a test at the 5% level is wrong at most 8% of the time, or is withheld with a reason."""

import numpy as np
import pytest
from scipy.special import expit

import fastlogit as fl

pytestmark = pytest.mark.slow

DRAWS = 500
# A rate of exactly 8% is within two standard errors of this. The mean over all of a case's tests must be 8%.
NOISY_LIMIT = 0.08 + 2 * np.sqrt(0.08 * 0.92 / DRAWS)


def p_values(model, X):
    """By test; NaN where one is withheld."""
    found = {}
    tables = {"coef": model.coefficients(), "test": model.term_tests(), "effect": model.marginal_effects(X)}
    for name, table in tables.items():
        p = table["p_value"]
        if np.isnan(p).any():
            assert all(table["note"][np.isnan(p)])
        if name != "test":
            assert (((table["ci_low"] > 0) | (table["ci_high"] < 0)) == (p < 0.05)).all()
        found |= {(name, term): value for term, value in zip(table["term"], p, strict=True)}
    return found


def simulate(draw, ordinary):
    random, results = np.random.default_rng(0), []
    while len(results) < DRAWS:
        X, y, options = draw(random)
        try:
            results.append(p_values(fl.fit(X, y, **options), X))
        except fl.SeparationError:
            continue
    wrong = {}
    for key in results[0]:
        p = np.array([result.get(key, np.nan) for result in results])
        wrong[key] = np.mean(p < 0.05)
        if key[1] in ordinary:
            assert np.isnan(p).mean() < 0.05, key
    worst = max(wrong, key=wrong.get)
    print(f"worst {worst} {wrong[worst]:.3f}, mean {np.mean(list(wrong.values())):.3f}")
    assert wrong[worst] <= NOISY_LIMIT, worst
    assert np.mean(list(wrong.values())) <= 0.08


@pytest.mark.parametrize("count", [5, 10, 20, 50, 100])
@pytest.mark.parametrize("spread", [0, 1], ids=["equal", "unequal"])
@pytest.mark.parametrize("columns", ["row", "cluster"])
def test_clusters(count, spread, columns):
    def draw(random):
        sizes = random.lognormal(0, spread, count)
        cluster = np.repeat(np.arange(count), np.ceil(800 * sizes / sizes.sum()).astype(int))
        units = cluster if columns == "cluster" else np.arange(len(cluster))
        levels = 12 if columns == "row" else 3
        X = {
            "x": random.normal(size=units.max() + 1)[units],
            "g": np.array(list("abcdefghijkl"))[random.permutation(units.max() + 1)[units] % levels],
        }
        y = random.random(len(cluster)) < expit(random.normal(0, 0.5, count)[cluster])
        return X, y, {"cluster": cluster}

    enough = {("row", 0): 5, ("row", 1): 20, ("cluster", 0): 20, ("cluster", 1): 50}[columns, spread]
    simulate(draw, ["x"] if count >= enough else [])


WEIGHTS = {
    "survey": lambda random, y: random.integers(500, 3000, len(y)),
    "lognormal": lambda random, y: random.lognormal(0, 1, len(y)),
    "heavy": lambda random, y: random.lognormal(0, 2, len(y)),
    "pareto": lambda random, y: 1 + random.pareto(1.2, len(y)),
}


@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_sampling_weights(rows, weights):
    def draw(random):
        X = {"x": random.normal(size=rows), "g": random.choice(list("abcde"), rows)}
        y = random.random(rows) < 0.5
        return X, y, {"sample_weight": WEIGHTS[weights](random, y), "weight_kind": "sampling"}

    simulate(draw, ["x", "g"] if weights in ("survey", "lognormal") else [])


@pytest.mark.parametrize("form", ["proportions", "counts", "undersampled", "balanced"])
def test_other_weights(form):
    def draw(random):
        X, trials = {"x": random.normal(size=300)}, random.integers(1, 40, 300)
        events, y = random.binomial(trials, 0.5), random.random(300) < 0.5
        if form == "proportions":
            return X, events / trials, {"sample_weight": trials}
        if form == "counts":
            options = {"sample_weight": np.append(events, trials - events), "weight_kind": "counts"}
            return {"x": np.tile(X["x"], 2)}, np.arange(600) < 300, options
        if form == "undersampled":
            X["known"] = np.full(300, -np.log(10))  # as an offset, it makes the true intercept zero
            return X, y, {"sample_weight": np.where(y, 1, 10), "weight_kind": "sampling", "offset": "known"}
        return X, random.random(300) < 0.07, {"class_weight": "balanced"}

    simulate(draw, ["x"])
