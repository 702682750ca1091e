import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from numpy.testing import assert_allclose
from sqlglot import exp

import fastlogit as fl
from fastlogit.production import sql_arithmetic
from fastlogit.terms import expression
from tests.production.loans import GAPS, loans

NAMES = {"age": "select", "income": 'in "come', "util": "it's; --", "grade": "v1", "zone": "%s \\ ?"}
LEVELS = {"A": "O'Neil", "B": 'b"; DROP TABLE x; --', "C": "back\\slash é\n"}
EXTREMES = [np.nan, np.inf, -np.inf, 0, -1, -999, 5e-324, 1e-200, -1e-200, 1e-12, 720, -800, 1e100, -1e160]
FACTORS = [
    *("{age}", "{util}", "owner", "{grade}", "{zone}", "sqrt({age})", "log({income})", "I({age} > 40)"),
    *("spline({income}, df=3)", "spline({util}, df=3)", "bins({util})", "woe({age})"),
    *("woe({zone})", "bins({zone})"),
]  # fmt: skip


@cache
def awkward():
    rows = loans()
    rows["grade"] = rows.grade.map(LEVELS).where(rows.index % 17 > 0)
    return rows.rename(columns=NAMES)


def in_python(model, rows, **options):
    """Row by row, with NaN where it is refused."""
    out = np.full((len(rows), *model.probability(rows[:0], **options).shape[1:]), np.nan)
    for i, row in enumerate(rows.to_dict("records")):
        with warnings.catch_warnings(action="ignore"):
            try:
                out[i] = model.probability(row, **options)[0]
            except fl.InputError:
                continue
    return out


def assert_agrees(database, model, rows, table="loans", **options):
    expected = in_python(model, rows, **options)
    assert np.isfinite(expected).any()
    assert_allclose(database.score(model, rows, table, **options), expected, rtol=0, atol=1e-9)
    return expected


@cache
def generated(seed):
    random = np.random.default_rng(seed)
    terms = [FACTORS[seed % len(FACTORS)]]
    terms += [":".join(random.choice(FACTORS, count, replace=False)) for count in (1, 2, 2 + seed % 4 // 3)]
    formula = " + ".join(terms).format(**{old: f"`{new}`" for old, new in NAMES.items()})
    formula = formula.replace("owner", "C(owner)") if seed % 2 else formula
    rows = awkward()
    if seed % 5 == 4:
        rows = rows.assign(bad=np.array(["no", "it's late", "yes"])[rows.bad + (rows.index % 3 == 0)])
    options = {"missing": "indicator", "min_count": 110}
    options["special"] = {NAMES["util"]: [-999]} if NAMES["util"] in formula else None
    with warnings.catch_warnings(action="ignore"):
        formula = formula.replace("woe", "bins") if seed % 5 == 4 else formula
        return fl.fit(rows, f"bad ~ {formula}{' - 1' * (seed % 3 == 2)}", alpha=1, **options)


def with_oddities(rows, columns):
    odd = [rows.head(len(EXTREMES)).assign(**{name: EXTREMES}) for name in columns]
    return pd.concat([rows.head(40), *odd], ignore_index=True)


@pytest.mark.parametrize("seed", range(len(FACTORS)))
def test_generated_models(database, seed):
    rows = with_oddities(awkward(), [NAMES[name] for name in ("age", "income", "util")])
    rows.loc[3, NAMES["grade"]], rows.loc[4, NAMES["zone"]], rows.loc[5, NAMES["zone"]] = "new", "Z1", None
    assert_agrees(database, generated(seed), rows, 'the "order"', unseen=("error", "baseline")[seed % 2])


@pytest.mark.parametrize(
    "term",
    [
        *("log(a)", "log1p(a)", "sqrt(a)", "exp(a)", "abs(a)", "I(-a)", "I(a - (b - 2))", "a:b", "I(a / b)"),
        *(
            "I(a ** b)",
            "I(a ** -2)",
            "I(2 ** a)",
            "I(a ** 0.5 + 1 / 2)",
            "I(1 / exp(a))",
            "I(log(a * b) <= 0)",
        ),
        *("I((a > 1) & (b != 2))", "I((a >= 3) | (b == 2))", "spline(log(a), df=3):spline(b, df=2)"),
    ],
)
def test_arithmetic_is_null_outside_its_domain(database, term):
    random = np.random.default_rng(0)
    rows = {"a": random.uniform(0.5, 4, 300), "b": random.integers(1, 5, 300), "y": random.random(300) < 0.5}
    model = fl.fit(rows, f"y ~ {term}", alpha=1)
    values = [*EXTREMES[:-1], 2, -2.5]
    pairs = [(a, b) for a in values for b in (values if "b" in model.features else [1])]
    assert_agrees(database, model, pd.DataFrame(pairs, columns=["a", "b"]))
    assert_agrees(database, model, pd.DataFrame({"a": [1, 3, 0, 2**62], "b": [2, 2, 0, 2**62]}))


def test_every_operation_has_sql():
    assert set(sql_arithmetic.OPERATIONS) == set(expression.OPERATIONS)


@pytest.mark.parametrize("target", ["bad", "grade"])
def test_log_odds_of_800(database, target):
    model = fl.fit(loans(), f"{target} ~ age")
    reach = np.array([1, 30, 699, 709, 711, 744, 746, 800, 1e5]) / np.ptp(np.append(model.coef, 0))
    rows = pd.DataFrame({"age": np.append(reach, -reach)})
    assert assert_agrees(database, model, rows).max() == 1


@pytest.mark.parametrize("formula", ["rating ~ age + grade", "rating ~ spline(age) + bins(util) * grade"])
def test_ordered_classes(database, formula):
    rows = loans().assign(rating=lambda d: d.bad + d.index % 3, exposure=lambda d: d.income / 1e5)
    model = fl.fit(rows, formula, ordinal=True, offset="exposure", alpha=1)
    assert_agrees(database, model, with_oddities(rows, ["age", "exposure"]))


@pytest.mark.parametrize("option", ["strata", "absorb"])
def test_models_with_effects_of_groups_are_refused(option):
    rows = loans()[:300]
    with warnings.catch_warnings(action="ignore"):
        model = fl.fit(rows, "bad ~ grade", **{option: "zone"})
    for call in (
        lambda: model.to_sql("loans"),
        model.to_sklearn,
        model.scorecard,
        lambda: model.reasons(rows),
    ):
        with pytest.raises(fl.InputError, match=option):
            call()


def test_values_at_the_cuts(database):
    model = fl.fit(loans(), "bad ~ bins(income, cuts=[20000.1, 23456.789012345678]) + woe(util)", **GAPS)
    rows = pd.DataFrame(
        [(a, b) for a in model.cuts["income"] for b in model.cuts["util"]], columns=model.features
    )
    assert_agrees(database, model, pd.concat([rows, np.nextafter(rows, 0)]))


def test_offsets_and_pooling(database):
    rows = loans().assign(exposure=lambda d: d.income / 1e5)
    model = fl.fit(rows, "bad ~ age + zone", offset="exposure", min_count=110)
    new = with_oddities(rows, ["exposure"])
    new.loc[0, "zone"], new.loc[1, "zone"] = "new", None
    for options in ({}, {"offset": -2}, {"offset": "age"}, {"unseen": "other"}):
        assert_agrees(database, model, new, "step_1", **options)
    with pytest.raises(fl.InputError, match="offset="):
        replace(model, offset_column=None).to_sql("loans")


def test_levels_and_numbers_of_any_type(database):
    rows = loans().assign(
        whole=lambda d: d.age % 3 + 2**60,
        tenth=lambda d: (d.age // 20 / 10).astype(np.float32).where(d.index % 7 > 0),
        day=lambda d: pd.Timestamp("2020-01-01") + pd.to_timedelta(d.index % 3 * 12, "h"),
        share=lambda d: (d.index % 11 / 10).astype(np.float32),
    )
    model = fl.fit(rows, "bad ~ C(whole) + C(tenth) + C(day) + share + owner", missing="indicator")
    assert np.isfinite(assert_agrees(database, model, rows.head(30))).all()


@pytest.mark.parametrize("na", [None, ["gone", "-1"]])
def test_numbers_in_a_column_of_text(database, na):
    model = fl.fit(loans(), "bad ~ bins(util) + age", na=na, **GAPS)
    texts = ["0.5", " 1e-1 ", "", "?", "gone", "-1", "-999", "12 months", None]
    assert_agrees(
        database, model, pd.DataFrame([(a, b) for a in texts for b in texts], columns=model.features)
    )


@pytest.mark.slow
def test_wide_and_empty_models(database):
    X = np.random.default_rng(0).normal(size=(50, 1100)).astype(np.float32)  # to fit a PostgreSQL row
    rows = pd.DataFrame(X[:3], columns=[f"x{j}" for j in range(1100)])
    model = fl.fit(X, X[:, 0] > 0, alpha=1)
    assert_allclose(database.score(model, rows), model.probability(X[:3]), atol=1e-9)
    assert_allclose(database.score(fl.fit(loans(), "bad ~ 1"), loans().head(3)), [loans().bad.mean()] * 3)


def test_kept_columns_and_absent_ones(database):
    model = fl.fit(loans(), "bad ~ grade")
    assert (database.score(model, loans().head(5), keep=["age"])[:, 0] == loans().age[:5]).all()
    with pytest.raises(Exception, match="grade"):
        database.score(model, loans().head(5).drop(columns="grade"), unseen="baseline")


@pytest.mark.parametrize("dialect", ["mysql", "tsql", "snowflake", "bigquery", "spark", "trino", "oracle"])
def test_names_and_levels_stay_text_in_other_dialects(dialect):
    model = fl.fit(awkward(), "bad", missing="indicator")
    (query,) = sqlglot.parse(model.to_sql("risk.my loans", dialect), dialect)
    assert set(LEVELS.values()) <= {own.name for own in query.find_all(exp.Literal)}
    assert set(model.features) == {own.name for own in query.find_all(exp.Column) if own.table == "source"}
    assert ("risk", "my loans") in {(own.db, own.name) for own in query.find_all(exp.Table)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "excel"}, "dialect"),
        ({"table": ""}, "table"),
        ({"table": "a\0"}, "NUL"),
        ({"keep": ["probability"]}, "keep"),
        ({"dialect": "duckdb"}, "'age', 'AGE'"),
    ],
)
def test_refusals(options, message):
    model = fl.fit(loans().rename(columns={"income": "AGE"}), "bad ~ age + AGE")
    with pytest.raises(fl.InputError, match=message):
        model.to_sql(**{"table": "loans", "dialect": "postgres"} | options)
