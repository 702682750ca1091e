"""A book of loans as it comes: skewed numbers with curved effects and gaps, and categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks import reference
from benchmarks.libraries import pandas, sk_metrics
from benchmarks.workloads import Workload

NUMBERS = [f"n{j}" for j in range(20)]
LEVELS = {"c0": 3, "c1": 8, "c2": 20, "c3": 50, "c4": 120}
MISSING_SHARES = {"n1": 0.02, "n4": 0.05, "n7": 0.1, "n10": 0.15, "n13": 0.25, "n16": 1 / 3}
CURVES = (np.tanh, lambda z: 0.5 * z * z, lambda z: np.maximum(z, 0), lambda z: np.sin(1.5 * z), lambda z: z)
SHARED_FACTORS = 4
LOGIT_SPREAD = 1.3

# The libraries choose different bins and knots. A peer's time counts even if it ranks the rows less well.
ALIKE = {"minimised": True, "sizes": (), "group": "headline"}
UNTUNED = {"may_stop_short": True, "slow": True}


def ranking_loss(data, scores):
    return [1 - float(sk_metrics.roc_auc_score(data.y, scores))]


@dataclass(frozen=True)
class Book(Workload):
    """20 correlated numbers, every other one skewed and six with gaps; five categories; 10% events."""

    rows: int = 2_000_000
    mean_logit: float = -2.75

    @cached_property
    def _columns_and_logits(self):
        random, effects = self._random(0), self._random(5)
        factors = random.standard_normal((SHARED_FACTORS, self.rows))
        columns, logits = {}, np.zeros(self.rows)
        for j, name in enumerate(NUMBERS):
            z = 0.6 * factors[j % SHARED_FACTORS] + 0.8 * random.standard_normal(self.rows)
            effect = effects.choice([-1, 1]) * effects.uniform(0.15, 0.6) * CURVES[j % len(CURVES)](z)
            columns[name] = 1000 * np.exp(z) if j % 2 else 50 + 10 * z
            if name in MISSING_SHARES:
                gaps = random.random(self.rows) < MISSING_SHARES[name]
                columns[name][gaps], effect[gaps] = np.nan, effects.normal(0, 0.3)
            logits += effect
        for name, count in LEVELS.items():
            shares = 1 / np.arange(2, count + 2)
            codes = random.choice(count, self.rows, p=shares / shares.sum())
            columns[name] = pandas.Categorical.from_codes(codes, [f"{name}_{k:03}" for k in range(count)])
            logits += effects.normal(0, 0.3, count)[codes]
        return columns, self.mean_logit + LOGIT_SPREAD * (logits - logits.mean()) / logits.std()

    @cached_property
    def X(self):
        return pandas.DataFrame(self._columns_and_logits[0], copy=False)

    @cached_property
    def y(self):
        return self._random(1).random(self.rows) < reference.sigmoid(self._columns_and_logits[1])

    @cached_property
    def frame(self):
        """With the target, as "y"."""
        return self.X.assign(y=self.y.astype(np.int8))

    @cached_property
    def filled(self):
        """`X` with medians in its gaps, for peers that take none."""
        return self.X.fillna(self.X[list(MISSING_SHARES)].median())

    @cached_property
    def row(self):
        return self.X.iloc[0].to_dict()
