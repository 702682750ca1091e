"""Binned terms, as users meet them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from fastlogit.model import storage
from fastlogit.terms.bins_request import _cut_between

KINDS = ("bins", "woe")


def loans(rows=6000, seed=0):
    random = np.random.default_rng(seed)
    age, util = random.integers(18, 80, rows), random.lognormal(size=rows)
    region = random.choice(list("abcdef"), rows).astype(object)
    gaps, closed = random.random(rows) < 0.1, random.random(rows) < 0.05
    risk = -1.5 + 1.2 * (age < 30) + np.isin(region, ["b", "e"]) + np.where(gaps, 1, 0.5 * np.log(util))
    region[random.random(rows) < 0.03] = None
    util = np.where(gaps, np.nan, np.where(closed, -999, util))
    y = (random.random(rows) < fl.sigmoid(risk)).astype(int)
    return pd.DataFrame(
        {"age": age, "util": util, "region": region, "noise": random.normal(size=rows), "y": y}
    )


def fit(data, kind, **options):
    return fl.fit(data, "y", transform=kind, special={"util": [-999]}, **options)


def bins_of(model, column):
    table = model.bins().to_pandas()
    return table[table.column == column].set_index("bin")


@pytest.mark.parametrize("kind", KINDS)
def test_the_true_steps_are_found_and_counted(kind):
    data = loans()
    model = fit(data, kind)
    assert (model.cuts["age"], model.cuts["noise"]) == ([30], [])
    assert model.cuts["region"] == [["a", "c", "d", "f"], ["b", "e"], ["(missing)"]]
    assert list(bins_of(model, "age").index) == ["(-inf, 30)", "[30, inf)"]
    for label, rows in {"(missing)": data.util.isna(), "-999": data.util == -999}.items():
        own, y = bins_of(model, "util").loc[label], data.y[rows]
        assert (own["count"], own.positives) == (len(y), y.sum())
        assert own.woe == pytest.approx(fl.logit(y.mean()) - fl.logit(data.y.mean()))


@pytest.mark.parametrize("kind", KINDS)
def test_the_fit_is_that_of_columns_binned_by_hand(kind):
    data = loans()
    model = fl.fit(data, f"y ~ {kind}(age, cuts=[25, 30, 60]) + {kind}(util)")
    coded = pd.DataFrame(
        {
            c: pd.cut(data[c], [-np.inf, *model.cuts[c], np.inf], right=False).cat.codes
            for c in ("age", "util")
        }
    )
    if kind == "woe":
        coded = coded.apply(lambda codes: fl.logit(data.y.groupby(codes).transform("mean").to_numpy()))
    by_hand = fl.fit(coded, data.y, categorical=list(coded) if kind == "bins" else None)
    np.testing.assert_allclose(model.probability(data), by_hand.probability(coded), atol=1e-8)


def test_cuts_that_are_read_can_be_passed_back():
    data = loans()
    model = fl.fit(data, "y", transform="woe")
    again = fl.fit(data, "y ~ " + " + ".join(f"woe({c}, cuts={cuts})" for c, cuts in model.cuts.items()))
    np.testing.assert_allclose(again.probability(data), model.probability(data), atol=1e-12)


def test_the_limits_hold():
    random = np.random.default_rng(1)
    x = random.normal(size=50_000)
    data = {"x": x, "y": random.random(len(x)) < fl.sigmoid(x * x - 0.5 * x - 2)}

    def table(options):
        return fl.fit(data, f"y ~ bins(x, {options})").bins()

    assert len(table("max_bins=4")) == 4
    assert table("min_share=0.15")["count"].min() >= 7500
    assert set(np.sign(np.diff(table("")["rate"]))) == {-1, 1}
    for monotone, sign in {"up": 1, "down": -1, "auto": -1}.items():
        assert set(np.sign(np.diff(table(f"monotone='{monotone}'")["rate"]))) == {sign}


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_is_the_same_from_shuffled_rows_files_and_dask(kind, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    data = loans().assign(w=lambda d: np.random.default_rng(2).uniform(0.5, 2, len(d)))
    data.to_csv(tmp_path / "a.csv", index=False)
    data.to_parquet(tmp_path / "a.parquet", row_group_size=700)
    model = fit(data, kind, sample_weight="w")
    for source in (
        data[::-1],
        tmp_path / "a.csv",
        tmp_path / "a.parquet",
        dd.from_pandas(data, npartitions=3),
    ):
        other = fit(source, kind, sample_weight="w")
        assert other.cuts == model.cuts
        np.testing.assert_allclose(other.coef, model.coef, atol=1e-7)
    np.testing.assert_allclose(model.probability(tmp_path / "a.csv"), model.probability(data))


def test_counts_give_the_bins_of_the_rows_that_they_stand_for():
    data = loans()[["age", "region", "y"]]
    counted = data.value_counts(dropna=False).reset_index()
    trials = data.groupby(["age", "region"], dropna=False).y.agg(y="mean", count="size").reset_index()
    expected = fl.fit(data, "y", transform="woe").bins()
    for short in (counted, trials):
        found = fl.fit(short, "y", transform="woe", sample_weight="count", weight_kind="counts").bins()
        assert list(found["bin"]) == list(expected["bin"])
        np.testing.assert_allclose(found["woe"], expected["woe"], atol=1e-12)
    with pytest.raises(fl.InputError, match="weight_kind"):
        fl.fit(counted, "y", transform="woe", sample_weight="count")


WEIGHTS = {
    "survey": lambda random, X, y: random.integers(500, 3000, len(y)),
    "undersampled": lambda random, X, y: np.where(y, 1, 50),
    "by the column": lambda random, X, y: np.where(X.x0 > 1, 40, 1) * np.where(X.c0 < 2, 40, 1),
    "heavy tail": lambda random, X, y: random.lognormal(0, 1.5, len(y)),
}


@pytest.mark.parametrize("weights", WEIGHTS)
def test_sampling_weights_are_no_evidence(weights):
    random, cut = np.random.default_rng(3), []
    for _ in range(15):
        X = pd.DataFrame({f"x{j}": random.normal(size=1500) for j in range(2)})
        X = X.assign(**{f"c{j}": random.integers(0, 8, 1500) for j in range(2)})
        y = random.random(1500) < 0.3
        w = WEIGHTS[weights](random, X, y)
        table = fl.information_value(X, y, sample_weight=w, weight_kind="sampling", categorical=["c0", "c1"])
        cut += list(table["bins"] > 1)
    assert np.mean(cut) <= 0.1


def test_the_scale_of_sampling_weights_changes_no_cut():
    data = loans()
    for scale in (0.001, 1000):
        assert fit(data, "woe", sample_weight=np.full(len(data), scale), weight_kind="sampling").cuts == (
            fit(data, "woe").cuts
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_columns_that_say_nothing_leave_the_intercept(kind, tmp_path):
    y = np.arange(400) % 4 == 0
    data = pd.DataFrame(
        {"x": np.arange(400.0) // 4, "same": 1.0, "gaps": np.nan, "id": np.arange(400).astype(str)}
    )
    model = fl.fit(data.assign(id="n" + data.id), y, transform=kind, categorical=["id"])
    model.save(tmp_path / "m.json")
    np.testing.assert_allclose(fl.load(tmp_path / "m.json").probability(data.assign(id="n0")), 0.25)
    assert "intercept" in str(model.summary())


@pytest.mark.filterwarnings("ignore:Column .* separates")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strength", [0, 1, 100])
def test_bins_with_one_outcome_separate_nothing(kind, strength):
    random = np.random.default_rng(4)
    x = random.normal(size=2000)
    y = random.random(2000) < fl.sigmoid(strength * x - 1)
    x[np.flatnonzero(y)[:30]], x[np.flatnonzero(~y)[:3]] = np.nan, -999
    for term in (f"{kind}(x)", f"{kind}(x, cuts=[-50, -2.9, 0, 3.1, 50])"):
        model = fl.fit({"x": x, "y": y}, f"y ~ {term}", special={"x": [-999]})
        table = bins_of(model, "x")
        assert np.isfinite(table.woe).all()
        assert table.woe["(missing)"] >= 0 >= table.woe["-999"]
        assert list(table["count"][["-999", "(missing)"]]) == [3, 30]


def test_a_column_that_leaks_the_outcome_is_named_and_ranked_first():
    data = loans().assign(leak=lambda d: d.y + d.noise / 100)
    with pytest.warns(fl.FastlogitWarning, match="'leak' separates"):
        table = fl.information_value(data, "y")
    assert table["column"][0] == "leak"
    assert table["auroc"][0] > 0.99


def test_information_value_is_that_of_the_bins():
    data = loans()
    table = fl.information_value(data, "y").to_pandas().set_index("column")
    assert table.iv.is_monotonic_decreasing
    assert list(table.loc["noise"]) == [0, 1, 0.5, 0]
    assert list(table.missing[["util", "region"]]) == [data.util.isna().mean(), data.region.isna().mean()]
    shares = pd.crosstab(data.age < 30, data.y, normalize="columns")
    assert table.iv["age"] == pytest.approx(((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum())
    assert table.auroc["age"] == pytest.approx(fl.auroc(data.y, data.age < 30))


@pytest.mark.parametrize("kind", KINDS)
def test_gaps_that_first_appear_at_scoring_are_counted_and_of_average_risk(kind):
    data = loans()
    model = fl.fit(data, f"y ~ {kind}(age)", special={"age": [-1]})
    with pytest.warns(fl.FastlogitWarning, match=r"1 of 3 rows have .* in column 'age'") as caught:
        scores = model.probability({"age": [np.nan, -1, 50]})
    assert len(caught) == 2
    np.testing.assert_allclose(scores[:2], data.y.mean() if kind == "woe" else scores[2])


@pytest.mark.parametrize("kind", KINDS)
def test_one_row_scores_as_it_does_among_others(kind):
    data = loans()
    model = fl.fit(data, f"y ~ {kind}(age) + {kind}(util) + {kind}(region) + noise", special={"util": [-999]})
    rows = data.head(150).astype(object).where(data.notna(), None).to_dict("records")
    for score in (model.probability, model.log_odds, model.predict):
        np.testing.assert_allclose(np.concatenate([score(row) for row in rows]), score(data.head(150)), 1e-12)
    with pytest.raises(fl.InputError, match="'z'"):
        model.probability(rows[0] | {"region": "z"})
    with pytest.raises(fl.InputError, match="noise"):
        model.probability(rows[0] | {"noise": np.inf})
    array_model = fl.fit(data[["age", "util"]].to_numpy(), data.y, transform=kind)
    X = data[["age", "util"]].to_numpy()[:30]
    alone = np.concatenate([array_model.probability(row) for row in X])
    np.testing.assert_allclose(alone, array_model.probability(X), 1e-12)


def test_three_classes_take_bins_but_no_weight_of_evidence():
    random = np.random.default_rng(5)
    x, level = random.integers(0, 30, 6000), random.integers(0, 6, 6000)
    y = np.where(random.random(6000) < 0.4, x // 10, random.integers(0, 3, 6000))
    y = np.where(random.random(6000) < 0.3, level % 3, y)
    data = pd.DataFrame({"x": x, "c": np.array(list("abcdef"))[level], "y": np.array(["p", "q", "r"])[y]})
    model = fl.fit(data, "y", transform="bins")
    assert (model.cuts["x"], sorted(model.cuts["c"])) == ([10, 20], [["a", "d"], ["b", "e"], ["c", "f"]])
    assert model.bins()["rate[q]"][1] == pytest.approx(np.mean(y[x // 10 == 1] == 1))
    for call in (lambda: fl.fit(data, "y", transform="woe"), lambda: fl.information_value(data, "y")):
        with pytest.raises(fl.InputError, match="two classes"):
            call()


@pytest.mark.parametrize("kind", KINDS)
def test_folds_learn_their_own_bins(kind):
    """With cuts given, a weight of evidence from all the rows would give about 0.7."""
    random = np.random.default_rng(6)
    data = pd.DataFrame(random.random((1000, 15))).add_prefix("x").assign(y=random.random(1000) < 0.5)
    terms = [f"{kind}(x{j}, cuts={[k / 20 for k in range(1, 20)]})" for j in range(10)]
    formula = "y ~ " + " + ".join([*terms, *(f"{kind}(x{j})" for j in range(10, 15))])
    table = fl.select(data, formula, alphas=[1.0, 10.0], metric="auroc").table
    assert np.abs(table["auroc"] - 0.5).max() < 0.06


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_is_whole_and_a_damaged_one_is_refused(kind, tmp_path):
    data, path = loans(), tmp_path / "m.json"
    model = fit(data, kind)
    model.save(path)
    for other in (fl.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.probability(data), model.probability(data))
        assert other.bins().to_dict() == model.bins().to_dict()
    text = path.read_text()
    for term, field, value in [
        (0, "cuts", [1.0, 2.0]),
        (0, "cuts", ["30"]),
        (0, "column", "region"),
        (1, "special", []),
        (2, "bin_of_level", [0, 1, 2, 3, 0, 0, 0]),
        (2, "bin_of_level", [0, 1, 2]),
        (3, "bins", [{"counts": [1, 1], "woe": 0, "step": 7}] * 2),
    ]:
        document = json.loads(text)
        document["model"]["terms"][term][field] = value
        document["sha256"] = storage._digest(storage._canonical(document["model"]))
        path.write_text(json.dumps(document))
        with pytest.raises(fl.InputError, match=r"is damaged .(wrong bins|'bin_of_level')"):
            fl.load(path)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bins(age, max_bins=0)", "max_bins"),
        ("bins(age, max_bins=500)", "at most 100"),
        ("bins(age, min_share=5)", "min_share"),
        ("bins(age, monotone='yes')", "monotone"),
        ("bins(age, cuts=[40, 30])", "rise"),
        ("bins(region, monotone='up')", "category"),
        ("bins(region, cuts=[1])", "lists of levels"),
        ("bins(region, cuts=[['a', 'b'], ['c']])", "leave out 'd'"),
        ("bins(region, cuts=[['a', 'b'], ['a']])", "two groups"),
    ],
)
def test_a_wrong_option_is_explained(term, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(loans(200), f"y ~ {term}")


@pytest.mark.parametrize(
    ("low", "high", "cut"),
    [
        (29, 30, 30),
        (0.6, 0.7, 0.65),
        (0, 1000, 500),
        (-1, 2, 0),
        (1, 1 + 2**-52, 1 + 2**-52),
        (-np.inf, 3, 3),
    ],
)
def test_a_cut_is_a_short_number_between_its_neighbours(low, high, cut):
    assert _cut_between(low, high) == cut
