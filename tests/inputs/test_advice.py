"""Input that once misled: each gives the clean data's model, or an error whose advice leads to it."""

import ast
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import fastlogit as fl

ROWS = 400


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=ROWS), "g": random.choice(["a", "b", "c"], ROWS)})
    return frame.assign(y=(frame.x + random.logistic(size=ROWS) > 0).astype(int))


@pytest.fixture(params=["memory", "dask", "file"])
def source(request, tmp_path):
    def convert(frame):
        if request.param == "file":
            frame.to_csv(tmp_path / "data.csv", index=False)
            return tmp_path / "data.csv"
        return dd.from_pandas(frame, 4) if request.param == "dask" else frame

    return convert


def assert_same(model, expected):
    assert (model.terms, model.labels) == (expected.terms, expected.labels)
    np.testing.assert_allclose(model.coef, expected.coef, rtol=1e-6)


def marked(column, row, mark):
    return column.astype(str).mask(column.index == row, mark)


def test_one_error_lists_every_fault_and_its_remedy_works(data):
    messy = data.assign(
        who=[f"p{i}" for i in range(ROWS)],
        day=pd.date_range("2020", periods=ROWS),
        price=[f"${i}.50" for i in range(ROWS)],
        empty=np.nan,
        x=marked(data.x, 0, "?"),
        g=marked(data.g, 1, "NULL"),
    )
    with pytest.raises(fl.InputError) as error:
        fl.fit(messy, "y")
    call = ast.parse("f({})".format(re.search(r"pass (exclude=.*)\.$", str(error.value))[1])).body[0].value
    advice = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    with pytest.warns(fl.FastlogitWarning, match="Dropped 2 "):
        assert_same(fl.fit(messy, "y", **advice), fl.fit(data[2:], "y"))


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_mark_among_numbers_is_missing(data, column):
    messy = data.assign(**{column: marked(data[column], 0, "?")})
    for X in (messy, dd.from_pandas(messy, 4)):
        with pytest.warns(fl.FastlogitWarning, match="Dropped 1 "):
            assert_same(fl.fit(X, "y", missing="drop"), fl.fit(data[1:], "y"))


def test_a_mark_among_words_needs_na(data, source):
    messy = data.assign(g=data.g.replace("c", "NA"))
    with pytest.raises(fl.InputError, match="na="):
        fl.fit(source(messy), "y", missing="drop")
    assert "NA" in fl.fit(source(messy), "y", na=[]).levels["g"]
    with pytest.warns(fl.FastlogitWarning):
        model = fl.fit(source(messy), "y", na=["NA"], missing="drop")
    assert_same(model, fl.fit(data[data.g != "c"], "y"))
    with pytest.raises(fl.InputError, match="missing"):
        model.probability(messy, unseen="baseline")


@pytest.mark.parametrize("name", ["Unnamed: 0", "rownames", "id", "PassengerId"])
def test_row_numbers_are_left_out(data, source, name):
    with pytest.warns(fl.FastlogitWarning, match=name):
        assert_same(fl.fit(source(data.assign(**{name: range(ROWS)})), "y"), fl.fit(data, "y"))


def test_honest_columns_stay_unless_excluded(data, source):
    X = source(data.assign(dose=range(ROWS), shop_id=np.arange(ROWS) % 3))
    assert fl.fit(X, "y").features == ["x", "g", "dose", "shop_id"]
    assert_same(fl.fit(X, "y", exclude=["dose", "shop_id"]), fl.fit(data, "y"))
    assert "g" in fl.fit(X, "y", categorical=["g"], cluster="g").features


@pytest.mark.parametrize(
    ("fitted", "scored"),
    [
        (["10001", "02134"], [10001, 2134]),
        ([10001, 7], ["10001", "7.0"]),
        (["true", "false"], [True, False]),
        (list(pd.to_datetime(["2020-01-01 00:00", "2020-01-02 10:30"])), ["2020-01-01", "2020-01-02T10:30"]),
    ],
)
def test_a_value_matches_its_level_in_any_type(data, fitted, scored):
    first, second = (data.assign(g=[levels[i % 2] for i in range(ROWS)]) for levels in (fitted, scored))
    model = fl.fit(first, "y", categorical=["g"])
    np.testing.assert_array_equal(model.probability(second), model.probability(first))


def test_unseen_levels_are_counted_and_a_wrong_type_is_named(data):
    model = fl.fit(data.assign(g=marked(data.g, 0, "rare")), "y", min_count=5)  # one row alone would separate
    with pytest.raises(fl.InputError, match='unseen="other"'):
        model.probability(data.assign(g="new"))
    with pytest.warns(fl.FastlogitWarning, match="400 of 400 rows"):
        p = model.probability(data.assign(g="new"), unseen="other")
    np.testing.assert_array_equal(p, model.probability(data.assign(g="rare")))
    with pytest.raises(fl.InputError, match="holds numbers"):
        model.probability(data.assign(g=1), unseen="baseline")


def test_min_count_asks_for_the_kind_of_weight_only_if_it_matters(data):
    weights = np.full(ROWS, 10)
    assert "(other)" not in fl.fit(data, "y", sample_weight=weights, min_count=5).levels["g"]
    with pytest.raises(fl.InputError, match="weight_kind="):
        fl.fit(data, "y", sample_weight=weights, min_count=200)
    assert len(fl.fit(data, "y", sample_weight=weights, min_count=200, weight_kind="counts").levels["g"]) == 3


def test_totals_and_counts_are_not_classes_unless_declared(data):
    totals = data.assign(y=data.y.mask(data.index == 399, 345))
    counts = data.assign(y=np.random.default_rng(0).geometric(0.1, ROWS))
    for frame, words in [(totals, r"345.*row 399"), (counts, "a count")]:
        with pytest.raises(fl.InputError, match=words):
            fl.fit(frame, "y", alpha=1)
        assert len(fl.fit(frame, "y", alpha=1, categorical=["y"]).classes) == frame.y.nunique()
    assert len(fl.fit(data.assign(y=np.arange(ROWS) % 40), "y", alpha=1).classes) == 40


def test_a_declared_order_only_picks_the_baseline(data):
    y = pd.Categorical(data.g, ["c", "a", "b"])
    model = fl.fit(data[["x"]], y)
    assert (model.labels, model.baseline) == (("a", "b", "c"), "c")
    with pytest.raises(fl.InputError, match=r"classes=\['a', 'b', 'c'\]"):
        fl.gradient(data[["x"]], y, model.coef, model.intercept)
    slope = fl.gradient(data[["x"]], y, model.coef, model.intercept, classes=["a", "b", "c"])
    np.testing.assert_allclose(slope.coef, 0, atol=1e-7)


@pytest.mark.parametrize("form", ["csc", "coo", "bsr", "lil", "dia"])
def test_damaged_sparse_indices_are_refused(form):
    X = scipy.sparse.csr_array(np.eye(4)).asformat(form)
    if form == "lil":
        X.data[0] += [1.0] * 50
    elif form == "dia":
        X.offsets = np.arange(3)
    else:
        (X.row if form == "coo" else X.indices)[:] += 4
    with pytest.raises(fl.InputError, match="damaged"):
        fl.fit(X, [0, 1, 0, 1], alpha=1)


def test_damaged_category_codes_are_refused():
    codes = np.array([0, 1, 100, 1], np.int8)
    arrow = pa.DictionaryArray.from_arrays(codes, ["a", "b"], safe=False)
    for column in (pd.Categorical.from_codes(codes, ["a", "b"], validate=False), pa.chunked_array([arrow])):
        with pytest.raises(fl.InputError, match="damaged"):
            fl.fit({"g": column}, [0, 1, 0, 1], alpha=1)


def test_arrow_chunks_may_outgrow_their_index_type():
    codes = np.arange(100, dtype=np.int8)
    column = pa.chunked_array(
        pa.DictionaryArray.from_arrays(codes, [f"{c}{i}" for i in codes]) for c in "abab"
    )
    assert len(fl.fit({"g": column}, np.arange(400) % 2, alpha=1).levels["g"]) == 200


def test_other_forms_of_a_frame(data, tmp_path):
    model = fl.fit(data, "y")
    assert_same(fl.fit(data.to_dict("records"), "y"), model)
    np.testing.assert_allclose(fl.fit(data.set_axis(range(3), axis=1), 2).coef, model.coef)
    data.to_csv(path := tmp_path / "a.csv", index=False)
    np.testing.assert_allclose(model.probability([path, path])[ROWS:], model.probability(data))
    assert_same(fl.fit(pytest.importorskip("duckdb").from_df(data), "y"), model)


def test_sparse_columns_stay_sparse(data, tmp_path):
    sparse = pd.get_dummies(data, drop_first=True, sparse=True)
    dense = pd.get_dummies(data, drop_first=True)
    model = fl.fit(sparse, "y")
    assert model.spec.schema.read(sparse).sparse is not None
    assert_same(model, fl.fit(dense, "y"))
    model.save(tmp_path / "model.json")
    p = fl.load(tmp_path / "model.json").probability(dense)
    np.testing.assert_allclose(p, model.probability(sparse))
    row = scipy.sparse.coo_array(dense[model.features].to_numpy(float)[0])
    np.testing.assert_allclose(model.probability(row), p[:1])
