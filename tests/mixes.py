"""Seeded mixes of a source, terms, a family and options, with rows for each.

The inputs have the names that an array's columns get, so that one description serves every source.
"""

from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy.sparse import csr_array

SOURCES = ["pandas", "array", "polars", "csv", "sparse", "arrow", "parquet", "dask"]
FAMILIES = ["binary", "multinomial", "ordinal", "conditional", "absorbed"]
NUMBERS, CATEGORIES = ["x0", "x1", "x2"], ["x3", "x4", "x5"]  # x1 and x3 may have gaps; x5 has many levels
FORMULAS = [
    "x0 + x1 + x3",
    "x0 + x1 + x3 + x0:x3",
    "x0 + x1 + log(x2) + x3 + x0:x1",
    "x0 + I(x1**2) + x3 + x4 + x3:x4",
    "x0 + spline(x1, df=3) + x3",
    "x0 + spline(x1, df=2) + x4 + spline(x1, df=2):x4",
    "x0 + bins(x1) + x3",
    "x0 + bins(x1, cuts=[0, 1]) + x0:bins(x1, cuts=[0, 1]) + spline(x2, df=2)",
    "x0 + woe(x1) + woe(x3)",
]
SPECIAL, LEVELS, STRATUM_ROWS = -999.0, 130, 4
BY_ROW = ["sample_weight", "offset", "cluster", "strata"]  # the options that name columns


class Mix(NamedTuple):
    source: str
    family: str
    formula: str | None  # else each input is a term, or becomes one by `transform`
    gaps: str | None
    large: bool
    options: dict

    @property
    def classes(self):
        return {"multinomial": 3, "ordinal": 4}.get(self.family, 2)

    @property
    def is_matrix(self):
        return self.source in ("array", "sparse")

    @property
    def inputs(self):
        if self.formula:
            return [name for name in NUMBERS + CATEGORIES if name in self.formula]
        return NUMBERS + {"sparse": []}.get(self.source, CATEGORIES[: 3 if self.large else 1])

    @property
    def terms(self):
        """Each as a list of its factors."""
        if self.formula:
            return [term.split(":") for term in self.formula.split(" + ")]
        transform = self.options.get("transform")
        kept = self.inputs if transform is None else CATEGORIES if transform == "spline" else []
        return [[name if name in kept else f"{transform}({name})"] for name in self.inputs]

    @property
    def is_refused(self):
        """By the limits that the manual gives."""
        given, two_way = set(self.options), isinstance(self.options.get("cluster"), list)
        refused = {
            "binary": False,
            "multinomial": given & {"firth", "offset"},
            "ordinal": "firth" in given or two_way,
            "conditional": given & {"firth", "class_weight"} or two_way or self.source == "dask",
            "absorbed": given & {"firth", "l1_ratio", "bounds"} or self.is_matrix,
        }[self.family]
        needs_dense = "transform" in given or self.gaps in ("indicator", "special")
        return bool(
            refused
            or {"firth", "bounds"} <= given
            or (self.classes > 2 and any("woe" in factor for term in self.terms for factor in term))
            or (self.source == "sparse" and needs_dense)
        )


def draw_mix(seed):
    """Each run of 40 seeds pairs every source with every family. One mix in seven or so is refused."""
    random = np.random.default_rng(seed)
    source, family = SOURCES[seed % len(SOURCES)], FAMILIES[seed % len(FAMILIES)]
    tries = 1 if random.random() < 0.15 else 50
    mixes = [_any_mix(source, family, random) for _ in range(tries)]
    return next((mix for mix in mixes if not mix.is_refused), mixes[0])


def _any_mix(source, family, random):
    def one_of(*choices):
        return choices[random.integers(len(choices))]

    large = source != "sparse" and one_of(False, False, False, True)
    formula = None if source in ("array", "sparse") else one_of(None, None, *FORMULAS)
    options = {
        "ordinal": {"ordinal": True},
        "conditional": {"strata": "set"},
        "absorbed": {"absorb": one_of(["person"], ["person", "year"])},
    }.get(family, {})
    if formula is None:
        options |= one_of({}, {"transform": one_of("spline", "bins", "woe")})
    penalty = (
        {"alpha": 2.0} | one_of({}, {"l1_ratio": one_of(0.5, 1.0)}) | one_of({}, {}, {"standardize": True})
    )
    options |= one_of({}, {}, {}, {}, penalty, penalty, {"firth": True})
    if "transform" not in options:
        options |= one_of({}, {}, {}, {"bounds": {"x0": (-0.1, one_of(0.1, 5.0))}})
    options |= one_of(
        {},
        {"sample_weight": "count", "weight_kind": "counts"},
        {"sample_weight": "share", "weight_kind": "sampling"},
    )
    options |= one_of({}, {}, {}, {}, {"class_weight": {0: 1.5}})
    options |= one_of({}, {}, {"offset": "shift"})
    options |= one_of({}, {}, {"cluster": one_of("family", "family", ["family", "town"])})
    gaps = one_of(None, "drop", "indicator", "special")
    options |= {"special": {"x1": [SPECIAL]}} if gaps == "special" else {"missing": gaps or "error"}
    return Mix(source, family, formula and formula + " + x5" * large, gaps, large, options)


def draw_rows(mix, seed):
    random, n = np.random.default_rng(seed), 3200 if mix.large else 1000
    sets = random.permutation(n) // STRATUM_ROWS

    def by_set(values):
        """Weights and clusters must be the same throughout a stratum."""
        return values[sets] if mix.family == "conditional" else values

    def category(codes, letter):
        return codes if mix.is_matrix else [f"{letter}{code:03}" for code in codes]

    x3 = random.integers(0, 3, n)
    rows = pd.DataFrame(
        {
            "x0": random.normal(size=n),
            "x1": random.normal(0.5, 1, n),
            "x2": random.lognormal(0, 0.5, n),
            "x3": category(x3, "g"),
            "x4": category(random.integers(0, 2, n), "h"),
            "x5": category(np.arange(n) % LEVELS, "s"),
            "count": by_set(random.integers(1, 4, n)),
            "share": by_set(random.uniform(0.5, 2, n)),
            "shift": random.normal(0, 0.3, n),
            "family": by_set(random.integers(0, n // 8, n)),
            "town": random.integers(0, n // 6, n),
            "set": sets,
            "person": random.integers(0, n // 12, n),
            "year": random.integers(2000, 2005, n),
        }
    )
    signal = (0.5 * rows.x0 - 0.7 * rows.x1 + 0.8 * (x3 == 1) + 0.1).to_numpy()
    if mix.family == "ordinal":
        y = np.digitize(signal + random.logistic(size=n), [-1, 0, 1])
    else:
        y = (np.outer(signal, [0, 1, -0.5][: mix.classes]) + random.gumbel(size=(n, mix.classes))).argmax(1)
    whole = LEVELS * mix.classes * mix.large  # complete rows that give each of the many levels every class
    y[:whole] = np.arange(whole) // LEVELS
    if mix.gaps:
        rows.loc[whole + random.choice(n - whole, 100), "x1"] = SPECIAL if mix.gaps == "special" else np.nan
    if mix.gaps in ("drop", "indicator") and "x3" in mix.inputs:
        rows["x3"] = rows.x3.mask(np.isin(np.arange(n), whole + random.choice(n - whole, 150)))
    return rows.assign(y=y)


def as_source(rows, source, folder):
    if source == "csv":
        rows.to_csv(folder / "rows.csv", index=False)
        return folder / "rows.csv"
    if source == "parquet":
        rows[:300].to_parquet(folder / "0.parquet", index=False)
        rows[300:].to_parquet(folder / "1.parquet", index=False)
        return str(folder / "*.parquet")
    if source == "dask":
        return dd.from_pandas(rows, npartitions=2)
    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table}[source](rows)


def arguments(mix, rows, source, folder):
    """X, y and the options. Beside a matrix, those that name columns get the columns' values."""
    if not mix.is_matrix:
        features = {} if mix.formula else {"features": mix.inputs}
        return (
            as_source(rows, source, folder),
            f"y ~ {mix.formula}" if mix.formula else "y",
            mix.options | features,
        )
    X, options = rows[mix.inputs].to_numpy(float), dict(mix.options)
    for option in options.keys() & BY_ROW:
        name = options[option]
        options[option] = rows[name].to_numpy() if isinstance(name, str) else [*rows[name].to_numpy().T]
    if categorical := [name for name in mix.inputs if name in CATEGORIES]:
        options["categorical"] = categorical
    return csr_array(X) if mix.source == "sparse" else X, rows.y.to_numpy(), options
