"""Seeded awkward problems, and the verdict on fastlogit's answer to each."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse

import fastlogit as fl
from tests.solver.oracles import LONG, is_separated, polish, triangular_factor

# Both sides of a vector, a row group, a tile, a block, the rows from which a sample is fitted, and
# those from which a penalised fit may stop early.
SMALL_SIZES = [
    7,
    8,
    9,
    15,
    16,
    17,
    31,
    32,
    33,
    63,
    64,
    65,
    100,
    127,
    129,
    255,
    256,
    257,
    511,
    513,
    1000,
    3000,
]
LARGE_SIZES = [20_000, 35_999, 36_000, 36_001, 65_537, 99_999, 100_000, 130_000]


@dataclass
class Awkward:
    X: np.ndarray
    y: np.ndarray
    classes: int
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    alpha: float = 0.0
    traits: list[str] = field(default_factory=list)


def make(seed, large=False):
    random = np.random.default_rng(seed)
    n, width = random.choice(LARGE_SIZES if large else SMALL_SIZES), random.choice([1, 2, 3, 4, 5, 7, 8, 9])
    width, classes, traits = min(width, max(1, n // 6)), 3 if random.random() < 0.15 else 2, []

    def has(trait, chance):
        traits.extend([trait] * (random.random() < chance))
        return trait in traits

    X = random.standard_t(1.2, (n, width)) if has("heavy tails", 0.12) else random.normal(size=(n, width))
    if has("whole numbers", 0.15):
        X = np.round(X)
    if has("rare column", 0.25):
        X[:, random.integers(width)] = np.isin(np.arange(n), random.integers(0, n, random.integers(1, 13)))
    if width > 1 and has("nearly collinear", 0.15):
        X[:, -1] = X[:, 0] + 10 ** random.uniform(-8, -2) * random.normal(size=n)
    elif width > 2 and has("collinear", 0.08):
        X[:, -1] = 2 * X[:, 0] - 0.3 * X[:, 1] + 1
    scores = X @ random.normal(size=(width, classes)) * random.choice([0.1, 0.5, 1, 4]) / np.sqrt(width)
    if has("rare events", 0.15):
        scores[:, 1] -= np.log(n / 12 + 1)
    offset = None
    if classes == 2 and has("offset", 0.2):
        offset = random.normal(size=n) * random.choice([0.1, 3, 20]) + random.choice([0, 10, -300])
        scores[:, 1] += (offset - offset.mean()) * random.choice([0, 1])
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    if has("separated", 0.06):
        y = scores.argmax(axis=1)
    elif classes == 2 and has("nearly separated", 0.08):
        y = (X[:, 0] > 0).astype(int)
        gap = 10 ** random.uniform(-6, -1)
        X[:2, 0], y[:2] = [gap, -gap], [0, 1]
    if has("outlier", 0.12):
        X[random.integers(n), random.integers(width)] = random.choice([-1, 1]) * 10 ** random.uniform(2, 9)
    if has("large means", 0.25) and "nearly collinear" not in traits and "nearly separated" not in traits:
        X += np.round(10 ** random.uniform(1, 8, width))
    if has("scales", 0.5):
        X *= 10 ** random.uniform(-9, 12, width)
    weight = None
    if has("weights", 0.3):
        kinds = [random.integers(0, 4, n), 10 ** random.uniform(-4, 4, n), random.random(n)]
        weight = kinds[random.integers(3)] * random.choice([1, 1, 1e-12, 1e9])
    if classes == 2 and has("proportions", 0.05):
        y = np.where(random.random(n) < 0.3, random.random(n), y)
    order = np.argsort(y if random.random() < 0.5 else X[:, 0]) if has("sorted", 0.3) else np.arange(n)
    alpha = 10 ** random.uniform(-6, 3) if classes == 2 and has("ridge", 0.25) else 0.0
    weight, offset = (None if values is None else values[order] for values in (weight, offset))
    X = np.asfortranarray(X[order]) if has("Fortran", 0.3) else X[order]
    has("sparse", 0.08 * ("large means" not in traits))
    return Awkward(X, y[order], classes, weight, offset, alpha, traits)


def judge(problem):
    """The kind of outcome, once an oracle agrees with it."""
    used = np.ones(len(problem.y), bool) if problem.weight is None else problem.weight > 0
    X, y = problem.X[used], problem.y[used]
    outcomes = np.c_[1 - y, y] if problem.classes == 2 else (y[:, None] == np.unique(y)).astype(float)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", fl.FastlogitWarning)
            model = fl.fit(
                scipy.sparse.csr_array(problem.X) if "sparse" in problem.traits else problem.X,
                problem.y,
                sample_weight=problem.weight,
                weight_kind="counts",
                offset=problem.offset,
                alpha=problem.alpha,
                covariance="auto" if problem.alpha else "classical",
                pos_label=y.max() if problem.classes == 3 and outcomes.shape[1] == 2 else None,
            )
    except fl.InputError:
        assert np.count_nonzero(outcomes.sum(axis=0)) < 2
        return "one class"
    except fl.SeparationError:
        assert not problem.alpha and is_separated(X, outcomes), "a false alarm of separation"
        return "separated"

    kept = np.array([term not in model.aliased for term in model.terms[1:]])
    for column in np.flatnonzero(~kept):
        earlier = np.c_[np.ones(len(X)), X[:, :column][:, kept[:column]], X[:, column]].astype(LONG)
        r = triangular_factor(earlier)
        assert r[-1, -1] <= 1e-5 * np.sqrt((r[1:, -1] ** 2).sum()) + 1e-13 * abs(r[0, -1]), "wrongly aliased"
    found = np.c_[np.atleast_1d(model.intercept), np.atleast_2d(model.coef)[:, kept]][1 - outcomes.shape[1] :]
    weight = np.ones(len(X)) if problem.weight is None else problem.weight[used]
    offset = np.zeros(len(X)) if problem.offset is None else problem.offset[used]
    best, se, settled = polish(X[:, kept], outcomes, weight, offset, problem.alpha, found)
    assert settled or problem.alpha, "a model, though the optimum is far or infinite"
    # Huge weights make a standard error finer than float64 can resolve, so they count as 1 on average.
    unit = se * np.sqrt(max(weight.mean(), 1))
    allowed = 0.01 if problem.alpha and len(problem.y) >= 100_000 else 1e-6
    assert (error := (np.abs(found - best) / unit).max()) <= allowed, f"{error:.1e} standard errors off"
    if not problem.alpha:
        reported = model.coefficients()["se"].reshape(len(found), -1)[:, np.r_[True, kept]]
        # Past 1e50, a term's rows have probabilities that float64 rounds to 0 and 1.
        reported, se = np.minimum(reported, 1e50), np.minimum(se, 1e50)
        assert (error := np.abs(reported / se - 1).max()) <= 1e-5, f"standard errors are {error:.1e} off"
    return "aliased" if model.aliased else "fitted"
