"""One small model of each kind. `python -m tests.model.kinds` writes any file that files/ still lacks."""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastlogit as fl

FILES = Path(__file__).parent / "files"

# Made by arithmetic, because a random generator's stream may change and the stored files may not.
_ROW = np.arange(120)
MATRIX = np.column_stack([_ROW * 37 % 101 / 50 - 1, 2000 + _ROW * 13 % 23, _ROW % 3 == 0])
EVENT = MATRIX[:, 0] + _ROW * 29 % 47 / 12 > 2
FRAME = pd.DataFrame(
    {
        "dose": MATRIX[:, 0],
        "site": np.array(["Zürich", "<b>", "NA", 'a "b"\n', "rare", "rarer"])[
            np.append([4, 5, 4, 5], _ROW[4:] % 4)
        ],
        "year": MATRIX[:, 1],
        "grade": _ROW % 5 // 2,
        "exposure": _ROW % 7 / 7,
    }
)
ANSWER, PARTY = np.where(EVENT, "yes", "no"), np.array(["red", "green", "blue"])[EVENT + _ROW % 11 % 2]
_CATEGORIES = {
    "features": ["dose", "site", "year", "grade"],
    "categorical": ["grade"],
    "min_count": 5,
    "na": [],
}
_SPARSE = sparse.csr_array(MATRIX * [1, 0, 1])

KINDS = {
    "array": (MATRIX, lambda X: fl.fit(X, EVENT)),
    "array_columns": (MATRIX, lambda X: fl.fit(X, EVENT, features=[2, 0], categorical=[2])),
    "frame": (FRAME, lambda X: fl.fit(X, ANSWER, pos_label="no", **_CATEGORIES).with_threshold(0.3)),
    "multinomial": (FRAME, lambda X: fl.fit(X, PARTY, baseline="green", features=["dose", "year"])),
    "multinomial_lasso": (FRAME, lambda X: fl.fit(X, PARTY, alpha=2, l1_ratio=1, **_CATEGORIES)),
    "sparse_ridge": (_SPARSE, lambda X: fl.fit(X, 2 * EVENT - 1, alpha=1)),
    "bounded": (MATRIX, lambda X: fl.fit(X, EVENT, bounds=(0, 1)).with_threshold(np.inf)),
    "offset_clustered": (
        FRAME,
        lambda X: fl.fit(X, EVENT, features=["dose"], offset="exposure", cluster="year"),
    ),
    "proportions": (MATRIX, lambda X: fl.fit(X, (EVENT + _ROW % 4) / 4, sample_weight=np.full(120, 4))),
    "weighted": (MATRIX, lambda X: fl.fit(X, EVENT, sample_weight=FRAME.exposure, class_weight="balanced")),
    "aliased": (MATRIX[:, [0, 2, 0]], lambda X: fl.fit(X, EVENT)),
    "no_intercept": (FRAME, lambda X: fl.fit(X, EVENT, fit_intercept=False, **_CATEGORIES)),
    "only_intercept": (FRAME, lambda X: fl.fit(X, EVENT, features=[])),
    "firth": (MATRIX, lambda X: fl.fit(X, X[:, 0] > 0, firth=True)),
    "descent": (MATRIX, lambda X: fl.gradient_descent(X, EVENT, steps=5)),
}


@cache
def fitted(kind):
    """The model and its rows."""
    X, fit = KINDS[kind]
    with warnings.catch_warnings(action="ignore", category=fl.FastlogitWarning):
        return fit(X), X


def outputs(model, X):
    se = model.coefficients()["se"]
    return {
        "probability": model.probability(X[:6]).tolist(),
        "predict": model.predict(X[:6]).tolist(),
        "se": se[~np.isnan(se)].tolist(),
    }


if __name__ == "__main__":
    for name in KINDS:
        if not (path := FILES / f"{name}.v1.json").exists():
            fitted(name)[0].save(path)
            path.with_suffix(".expected.json").write_text(json.dumps(outputs(*fitted(name))) + "\n")
