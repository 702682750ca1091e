"""What a mix must give, from the manual's definitions, in NumPy and SciPy.

Only the places of learned cuts are taken from the model. Its coefficients must meet the conditions for the
optimum of the likelihood that is written out here.
"""

import re
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.special import expit, softmax

from tests.mixes import CATEGORIES, SPECIAL, STRATUM_ROWS

MISSING = "(missing)"


def rows_in_use(mix, rows):
    """Bins give missing values a bin, even where other columns' rows are dropped for them."""
    factors = [factor for term in mix.terms for factor in term if not factor.startswith(("bins", "woe"))]
    needed = [name for name in mix.inputs if any(name in factor for factor in factors)]
    return rows.dropna(subset=needed if mix.gaps == "drop" else []).reset_index(drop=True)


def whole(label):
    """An array's levels are floats."""
    return re.sub(r"\.0\b", "", str(label))


def natural_spline(x, knots):
    """R's `ns`, between the first and the last knot."""
    padded = np.pad(knots, 3, "edge")
    splines = BSpline(padded, np.eye(len(padded) - 4)[:, 1:], 3)
    return splines(x) @ np.linalg.qr(splines(knots[[0, -1]], 2).T, "complete")[0][:, 2:]


class Design:
    """The columns of the terms, by name."""

    def __init__(self, mix, rows, model):
        self.mix, self.rows, self.model = mix, rows, model
        name = mix.options.get("sample_weight")
        self.weight = rows[name].to_numpy(float) if name else np.ones(len(rows))
        self.columns = {}
        for term in mix.terms:
            for parts in product(*(self._factor(factor).items() for factor in term)):
                labels, values = zip(*parts, strict=True)
                self.columns[":".join(labels)] = np.prod(values, axis=0, dtype=float)

    def _factor(self, factor):
        name = re.search(r"x\d", factor)[0]
        if factor.startswith(("bins", "woe")):
            return self._binned(factor, name)
        if name in CATEGORIES:
            levels = self._levels(name)
            order = [*sorted(set(levels) - {MISSING}, key=lambda level: level.zfill(4)), MISSING]
            return {f"{name}[{level}]": levels == level for level in order[1:] if level in levels}
        x = self.rows[name].to_numpy()
        known = ~np.isnan(x) & (x != SPECIAL)
        if not known.all():
            self.columns[f"{name}[{'-999' if SPECIAL in x else MISSING}]"] = 1.0 - known
        filled = np.where(known, x, np.average(x[known], weights=self.weight[known]))
        if factor.startswith("spline"):
            df = int(factor[-2]) if "df=" in factor else 5
            repeats = self.weight[known].astype(int) if self.mix.options.get("weight_kind") == "counts" else 1
            knots = np.quantile(np.repeat(x[known], repeats), np.linspace(0, 1, df + 1))
            return {f"{factor}[{j + 1}]": own for j, own in enumerate(natural_spline(filled, knots).T)}
        return {factor: np.log(filled) if "log" in factor else filled**2 if "**" in factor else filled}

    def _levels(self, name):
        return np.array([MISSING if pd.isna(v) else whole(v) for v in self.rows[name]])

    def _binned(self, factor, name):
        table, cuts = self.model.bins(), self.model.cuts[name]
        table = table.take(table["column"] == name)
        if name in CATEGORIES:
            place = {whole(level): k for k, group in enumerate(cuts) for level in group}
            bins = np.array([place[level] for level in self._levels(name)])
        else:
            x = self.rows[name].to_numpy()
            bins = np.where(np.isnan(x) | (x == SPECIAL), len(cuts) + 1, np.digitize(x, cuts))
        np.testing.assert_allclose(table["count"], np.bincount(bins, self.weight))
        if factor.startswith("woe"):
            others, events = (np.bincount(bins, self.weight * (self.rows.y == k)) for k in (0, 1))
            woe = np.log(events / events.sum() / (others / others.sum()))
            return {factor: woe[bins]} if len(woe) > 1 else {}
        labels = [factor + (text if text[0] == "[" else f"[{text}]") for text in map(whole, table["bin"])]
        return {label: bins == k for k, label in enumerate(labels) if k}


class Likelihood(NamedTuple):
    """Of independent units: rows, or strata."""

    rows: np.ndarray  # one of each unit's
    losses: np.ndarray
    gradients: np.ndarray
    curvature: list  # pairs of a weight and a vector for each unit, whose outer products sum to the Hessian

    def hessian(self, weight):
        return sum((vectors.T * weight * own) @ vectors for own, vectors in self.curvature)


def choices(rows, features, offsets, chosen, coef):
    """Each unit picks one of its alternatives, which have features by unit, alternative and coefficient."""
    p, units = softmax(features @ coef + offsets, axis=1), np.arange(len(chosen))
    centred = features - np.einsum("ua,uaj->uj", p, features)[:, None]
    curvature = list(zip(p.T, centred.transpose(1, 0, 2), strict=True))
    return Likelihood(rows, -np.log(p[units, chosen]), -centred[units, chosen], curvature), p


def of_classes(X, offset, y, classes, coef):
    """The first class has no coefficients, unless there are enough for all."""
    picks = np.eye(classes)[:, classes - len(coef) // X.shape[1] :]
    features = np.einsum("ak,uj->uakj", picks, X).reshape(len(X), classes, -1)
    found, p = choices(np.arange(len(X)), features, np.outer(offset, np.arange(classes)), y, coef)
    return found, p[:, 1] if classes == 2 else p


def of_strata(X, offset, y, strata, coef):
    """A stratum picks its events among all the subsets of that size."""
    subsets = np.array(list(product([0, 1], repeat=STRATUM_ROWS)))
    members = list(pd.Series(y).groupby(strata).indices.values())
    features, offsets, chosen = [], [], []
    for own in members:
        some = subsets[:, : len(own)]
        possible = (some.sum(axis=1) == y[own].sum()) & ~subsets[:, len(own) :].any(axis=1)
        features.append(some @ X[own])
        offsets.append(np.where(possible, some @ offset[own], -np.inf))
        chosen.append(np.flatnonzero(possible & (some == y[own]).all(axis=1))[0])
    first = np.array([own[0] for own in members])
    return choices(first, np.array(features), np.array(offsets), chosen, coef)[0]


def of_ordered(X, offset, y, classes, coef):
    """The coefficients are the cutpoints, then the slopes."""
    cuts, slopes = np.split(coef, [classes - 1])
    below = expit(np.r_[-np.inf, cuts, np.inf] - (X @ slopes + offset)[:, None])
    low, high = below[np.arange(len(y)), [y, y + 1]]
    by_low, by_high = (np.hstack([np.eye(classes + 1)[k, 1:-1], -X]) for k in (y, y + 1))
    p, low_slope, high_slope = high - low, low * (1 - low), high * (1 - high)
    gradients = (low_slope[:, None] * by_low - high_slope[:, None] * by_high) / p[:, None]
    bends = [(low_slope * (1 - 2 * low) / p, by_low), (-high_slope * (1 - 2 * high) / p, by_high)]
    return Likelihood(np.arange(len(y)), -np.log(p), gradients, [(1, gradients), *bends]), np.diff(below)


def with_both_outcomes(rows, names):
    """The mask of the rows left once no group has only one."""
    kept, before = np.ones(len(rows), bool), None
    while kept.sum() != before:
        before = kept.sum()
        for name in names:
            kept &= rows.y.where(kept).groupby(rows[name]).transform("nunique").to_numpy() == 2
    return kept


class Oracle:
    def __init__(self, mix, rows, model):
        self.mix, self.model, options = mix, model, mix.options
        design = Design(mix, rows, model)
        leading = {"ordinal": mix.classes - 1, "conditional": 0, "absorbed": 0}.get(mix.family, 1)
        self.labels = list(map(whole, model.terms[leading:]))
        assert sorted(self.labels) == sorted(design.columns)
        X = np.column_stack([design.columns[label] for label in self.labels])
        offset = rows["shift"].to_numpy() * ("offset" in options)
        groups = ["set"] if mix.family == "conditional" else options.get("absorb", [])
        self.kept = with_both_outcomes(rows, groups)
        if mix.family == "conditional":
            odds = pd.Series(np.exp(X @ model.coef + offset))
            self.probability = (odds / odds.groupby(rows.set).transform("sum")).to_numpy()[self.kept]
        self.rows, self.X, self.weight = rows[self.kept], X[self.kept], design.weight[self.kept]
        self.factor = np.where(self.rows.y == 0, 1.5, 1) if "class_weight" in options else 1 + 0 * self.weight
        self._evaluate(offset[self.kept], leading)

    def _evaluate(self, offset, leading):
        """Sets the coefficients, which of them belong to `labels`, the likelihood and the probabilities."""
        mix, model, X, y = self.mix, self.model, self.X, self.rows.y.to_numpy()
        scores = 1
        if mix.family == "ordinal":
            self.coef = np.r_[model.cutpoints, model.coef]
            self.likelihood, self.probability = of_ordered(X, offset, y, mix.classes, self.coef)
        elif mix.family == "conditional":
            self.coef = model.coef
            self.likelihood = of_strata(X, offset, y, self.rows.set.to_numpy(), self.coef)
        elif mix.family == "absorbed":
            dummies, effects = [], []
            for name, table in model.absorbed.items():
                table = table.take(np.isfinite(table["effect"]))
                dummies.append(self.rows[[name]].to_numpy() == table["level"].astype(int))
                effects.append(table["effect"])
            self.coef = np.concatenate([*effects, model.coef])
            leading = len(self.coef) - X.shape[1]
            self.likelihood, self.probability = of_classes(np.hstack([*dummies, X]), offset, y, 2, self.coef)
        else:
            by_class = np.column_stack([np.atleast_1d(model.intercept), np.atleast_2d(model.coef)])
            by_class = by_class[int(mix.classes > 2 and "alpha" not in mix.options) :]
            scores, self.coef, X = len(by_class), by_class.ravel(), np.insert(X, 0, 1, axis=1)
            self.likelihood, self.probability = of_classes(X, offset, y, mix.classes, self.coef)
        self.slopes = np.arange(len(self.coef)).reshape(scores, -1)[:, leading:]
        self.unit_weight = (self.weight * self.factor)[self.likelihood.rows]

    def log_likelihood(self):
        return -self.unit_weight @ self.likelihood.losses

    def proximal_step(self):
        """From the model's coefficients. At the optimum it stays there."""
        options, rate = self.mix.options, 0.01
        gradient = self.unit_weight @ self.likelihood.gradients
        if "firth" in options:
            X, p = np.insert(self.X, 0, 1, axis=1), self.probability
            inverse = np.linalg.inv(self.likelihood.hessian(self.unit_weight))
            gradient += (self.unit_weight * p * (1 - p) * np.sum(X @ inverse * X, axis=1) * (p - 0.5)) @ X
        scale, alpha, l1_ratio = np.zeros(len(self.coef)), options.get("alpha", 0), options.get("l1_ratio", 0)
        scale[self.slopes] = self._spread() if "standardize" in options else 1
        moved = self.coef - rate * (gradient + alpha * (1 - l1_ratio) * scale**2 * self.coef)
        moved = np.sign(moved) * np.maximum(np.abs(moved) - rate * alpha * l1_ratio * scale, 0)
        for name, bounds in options.get("bounds", {}).items():
            own = self.slopes[:, self.labels.index(name)]
            moved[own] = np.clip(moved[own], *bounds)
        return moved

    def _spread(self):
        X, weight = self.X, self.weight * self.factor
        if self.mix.family == "conditional":
            X = X - pd.DataFrame(X).groupby(self.rows.set.to_numpy()).transform("mean").to_numpy()
        return np.sqrt(np.average((X - np.average(X, 0, weight)) ** 2, 0, weight))

    def covariance(self):
        """In the order of `coefficients()`, with NaN for a coefficient at its bound."""
        options, units, free = self.mix.options, self.likelihood.rows, np.ones(len(self.coef), bool)
        for name, bounds in options.get("bounds", {}).items():
            own = self.slopes[:, self.labels.index(name)]
            free[own] = ~np.isin(self.coef[own], bounds)
        bread = np.linalg.pinv(self.likelihood.hessian(self.unit_weight) * np.outer(free, free), 1e-11, True)
        pulls = self.unit_weight[:, None] * self.likelihood.gradients @ bread
        ways, sampling = (
            np.ravel(options.get("cluster", [])).tolist(),
            options.get("weight_kind") == "sampling",
        )
        is_robust = not ways and (sampling or "class_weight" in options)

        def clustered(*names):
            sums = pd.DataFrame(pulls).groupby([self.rows[name].to_numpy()[units] for name in names]).sum()
            return sums.to_numpy().T @ sums.to_numpy()

        matrix = pulls.T / (1 if sampling else self.weight[units]) @ pulls if is_robust else bread
        if ways:
            count = min(self.rows[name].nunique() for name in ways)
            matrix = sum(map(clustered, ways)) - (clustered(*ways) if len(ways) == 2 else 0)
            matrix = matrix * count / (count - 1)
        if self.mix.family == "absorbed":
            n, own = len(units) if sampling else self.weight.sum(), self.slopes[0]
            parameters = len(self.coef) - len(options["absorb"]) + 1
            matrix, free = matrix[np.ix_(own, own)] * (n - (not is_robust)) / (n - parameters), free[own]
        if len(ways) == 2:
            values, vectors = np.linalg.eigh(matrix)
            matrix = vectors * np.maximum(values, 0) @ vectors.T
        return np.where(np.outer(free, free), matrix, np.nan)
