"""pandas, polars and Arrow frames, against the same numbers as a dummy-coded array."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastlogit as fl
from fastlogit.inputs.levels import factorize

ROWS = 400
random = np.random.default_rng(1)
AGE, INCOME = random.integers(18, 90, ROWS), random.integers(-400, 400, ROWS) / 8
OWNER, TOWN_CODE = random.random(ROWS) < 0.4, random.integers(0, 3, ROWS)
TOWN = np.array(["Bern", "Graz", "Ulm"])[TOWN_CODE]
Y = (random.logistic(size=ROWS) < AGE / 40 - 1.5 + INCOME / 50 + OWNER - TOWN_CODE / 2).astype(int)
DUMMIES = np.column_stack([AGE, INCOME, OWNER, TOWN == "Graz", TOWN == "Ulm"])
COLUMNS = {"age": AGE, "income": INCOME, "owner": OWNER, "town": TOWN, "y": Y}


def pandas_frame(**changes):
    return pd.DataFrame(COLUMNS | changes)


def in_two_chunks(table):
    return pa.concat_tables([table.slice(0, 7), table.slice(7)])


def arrow_frame(town_type):
    return in_two_chunks(pa.table(COLUMNS | {"town": pa.array(TOWN.tolist(), town_type)}))


FORMS = {
    "pandas": pandas_frame,
    "pandas objects": lambda: pandas_frame().astype(object),
    "pandas nullable": lambda: pandas_frame().convert_dtypes(),
    "pandas arrow": lambda: pandas_frame().convert_dtypes(dtype_backend="pyarrow"),
    "pandas category": lambda: pandas_frame().astype({"town": "category", "y": "category"}),
    "pandas arrow dictionary": lambda: pa.table(pandas_frame().astype({"town": "category"})).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "pandas sparse": lambda: pandas_frame(age=pd.arrays.SparseArray(AGE)),
    "pandas odd types": lambda: pandas_frame().astype({"age": "u8", "income": "f2", "y": "u8"}),
    "pandas multi-index": lambda: pandas_frame().set_index([AGE, TOWN]),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "polars enum": lambda: pl.DataFrame(COLUMNS).cast({"town": pl.Enum(["Bern", "Aue", "Graz", "Ulm"])}),
    "polars wide types": lambda: pl.DataFrame(COLUMNS).cast({"age": pl.Int128, "income": pl.Decimal(10, 3)}),
    "polars binary": lambda: pl.DataFrame(COLUMNS).cast({"town": pl.Binary}),
    "arrow": lambda: arrow_frame(pa.string()),
    "arrow large": lambda: arrow_frame(pa.large_string()),
    "arrow view": lambda: arrow_frame(pa.string_view()),
    "arrow decimal": lambda: pa.table(COLUMNS | {"income": [Decimal(v) for v in INCOME]}),
    "arrow half": lambda: pa.table(COLUMNS | {"income": INCOME.astype("f2")}),
    "arrow batch": lambda: pa.record_batch(COLUMNS),
    "arrow with an index": lambda: pa.table(pandas_frame().set_index(np.arange(ROWS) ** 2)),
    "dict": lambda: COLUMNS,
    "dict of lists": lambda: {name: values.tolist() for name, values in COLUMNS.items()},
    "dict of bytes": lambda: COLUMNS | {"town": TOWN.astype("S")},
    "records": lambda: np.rec.fromarrays(COLUMNS.values(), names=list(COLUMNS)),
}
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "dict": dict}
each_library = pytest.mark.parametrize("frame", LIBRARIES.values(), ids=LIBRARIES)


def lists(**changes):
    return {name: list(np.asarray(v).tolist()) for name, v in COLUMNS.items()} | changes


def with_gaps(values, *rows):
    return [None if row in rows else value for row, value in enumerate(values.tolist())]


@pytest.fixture(scope="module")
def expected():
    return fl.fit(DUMMIES, Y)


@pytest.fixture(scope="module")
def model():
    return fl.fit(pandas_frame(), "y")


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_frame_gives_the_dummy_coded_fit(form, expected, model):
    fitted = fl.fit(form(), "y")
    assert list(fitted.terms) == ["intercept", "age", "income", "owner", "town[Graz]", "town[Ulm]"]
    assert_allclose(fitted.coef, expected.coef, rtol=1e-9)
    assert_allclose(fitted.coefficients()["se"], expected.coefficients()["se"], rtol=1e-8)
    assert_allclose(model.probability(form()), expected.probability(DUMMIES), rtol=1e-9)


@each_library
def test_missing_values_are_named_and_counted(frame, model):
    gaps = {"age": (3, 9), "income": (5,), "owner": (6,), "town": (9, 11, 12), "y": (20,)}
    data = frame(lists(**{name: with_gaps(COLUMNS[name], *rows) for name, rows in gaps.items()}))
    with pytest.raises(fl.InputError, match=r"'age' of X has 2 missing.*row 3.*'town' of X has 3.*y has 1"):
        fl.fit(data, "y")
    with pytest.raises(fl.InputError, match="'owner' of X has 1 missing"):
        model.probability(data)
    with pytest.warns(fl.FastlogitWarning, match="Dropped 7 of 400"):
        fitted = fl.fit(data, "y", missing="drop")
    kept = np.delete(np.arange(ROWS), [3, 5, 6, 9, 11, 12, 20])
    assert_allclose(fitted.coef, fl.fit(DUMMIES[kept], Y[kept]).coef, rtol=1e-9)
    assert fitted.n_dropped == 7


@pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")
@each_library
def test_proportions_survive_dropping(frame):
    shares = np.linspace(0.1, 0.9, 2000)
    x = np.sqrt(np.arange(2000.0))
    fitted = fl.fit(frame({"x": x.tolist(), "y": with_gaps(shares, 0)}), "y", missing="drop")
    assert_allclose(fitted.coef, fl.fit(x[1:], shares[1:]).coef, rtol=1e-9)


def test_infinite_values_are_never_dropped():
    with pytest.raises(fl.InputError, match="'income' of X has 1 infinite value, in row 4"):
        fl.fit(pandas_frame(income=np.where(np.arange(ROWS) == 4, np.inf, INCOME)), "y", missing="drop")


@pytest.mark.parametrize(
    "town",
    [
        pd.Categorical(TOWN, ["Aue", "Ulm", "Bern", "Graz"]),
        pl.Series(TOWN, dtype=pl.Enum(["Aue", "Ulm", "Bern", "Graz"])),
        pa.DictionaryArray.from_arrays((TOWN_CODE + 1) % 3 + 1, ["Aue", "Ulm", "Bern", "Graz"], ordered=True),
        pa.DictionaryArray.from_arrays(
            np.where((TOWN == "Ulm") & OWNER, 4, (TOWN_CODE + 1) % 3 + 1),
            ["Aue", "Ulm", "Bern", "Graz", "Ulm"],
            ordered=True,
        ),
        pa.DictionaryArray.from_arrays((TOWN_CODE + 1) % 3 + 1, [None, "Ulm", "Bern", "Graz"], ordered=True),
    ],
    ids=["pandas", "polars", "arrow", "repeated entry", "unused null"],
)
def test_the_first_declared_level_with_rows_is_the_baseline(town, expected):
    fitted = fl.fit(COLUMNS | {"town": town}, "y")
    assert list(fitted.terms[-2:]) == ["town[Bern]", "town[Graz]"]
    assert_allclose(fitted.coef[-2], -expected.coef[-1], rtol=1e-9)


def test_levels_can_be_ordered_by_argument(expected):
    fitted = fl.fit(pandas_frame(), "y", categorical={"town": ["Ulm", "Aue", "Bern", "Graz"]})
    assert_allclose(fitted.coef[-2], -expected.coef[-1], rtol=1e-9)
    for order, message in ((["Ulm", "Bern"], "'Graz', not among"), (["Ulm", "Ulm"], "repeat"), (3, "a list")):
        with pytest.raises(fl.InputError, match=message):
            fl.fit(pandas_frame(), "y", categorical={"town": order})


@each_library
def test_unseen_levels(frame, model):
    new = lists(town=["Aue", *TOWN[1:].tolist()])
    with pytest.raises(fl.InputError, match=r"'town' has 'Aue'"):
        model.probability(frame(new))
    as_baseline = model.probability(frame(lists(town=["Bern", *TOWN[1:].tolist()])))
    assert_array_equal(model.probability(frame(new), unseen="baseline"), as_baseline)


def test_a_level_without_weight_is_as_if_dropped():
    kept = TOWN != "Bern"
    fitted = fl.fit(pandas_frame(), "y", sample_weight=kept)
    assert fitted.terms == fl.fit(pandas_frame()[kept], "y").terms
    assert_allclose(fitted.coef, fl.fit(DUMMIES[kept][:, [0, 1, 2, 4]], Y[kept]).coef, rtol=1e-9)


def test_columns_are_matched_by_name(model):
    data, wanted = pandas_frame(), model.probability(pandas_frame())
    assert_array_equal(model.probability(data.iloc[:, ::-1].assign(extra="x")), wanted)
    assert_array_equal(model.probability(data.iloc[3, ::-1]), wanted[3:4])
    assert_array_equal(model.probability(data.iloc[3].to_dict()), wanted[3:4])
    assert model.probability(data[:0]).shape == (0,)
    with pytest.raises(fl.InputError, match="no column 'age'"):
        model.probability(data.drop(columns="age"))
    with pytest.raises(fl.InputError, match="must be a frame"):
        model.probability(DUMMIES)


def test_a_row_of_numbers_is_matched_by_name():
    data = pandas_frame()[["age", "income"]]
    fitted = fl.fit(data, Y)
    assert_array_equal(fitted.probability(data.iloc[3, ::-1]), fitted.probability(data)[3:4])
    single = fl.fit(data[["age"]], Y)
    for column in (data.age, data.age.set_axis(["age"] * ROWS)):
        assert_array_equal(single.probability(column), single.probability(data))


@pytest.mark.parametrize("names", [["x1", "x0"], ["x1", "x2"]])
def test_a_frame_with_numbered_names_is_not_taken_for_an_array(names):
    fitted = fl.fit(pd.DataFrame(DUMMIES[:, :2], columns=names), Y)
    assert_allclose(fitted.probability(DUMMIES[:, :2]), fl.fit(DUMMIES[:, :2], Y).probability(DUMMIES[:, :2]))
    with pytest.raises(fl.InputError, match="has 5 columns"):
        fitted.probability(DUMMIES)


def test_an_array_can_have_chosen_columns_and_categories(expected, tmp_path):
    X = np.column_stack([TOWN_CODE, OWNER, INCOME, AGE, Y])
    fl.fit(X, Y, features=[3, 2, 1, 0], categorical=[0]).save(tmp_path / "model.json")
    fitted = fl.load(tmp_path / "model.json")
    assert_allclose(fitted.probability(X), expected.probability(DUMMIES), rtol=1e-9)
    assert_array_equal(fitted.probability(X[0]), fitted.probability(X[:1]))
    with pytest.raises(fl.InputError, match="picked from 5"):
        fitted.probability(X[:, :4])


def test_dense_and_sparse_models_score_each_other_s_rows(expected):
    wanted = expected.probability(DUMMIES)
    assert_allclose(expected.probability(sparse.csr_array(DUMMIES)), wanted, rtol=1e-12)
    assert_allclose(fl.fit(sparse.csr_array(DUMMIES), Y).probability(DUMMIES), wanted, rtol=1e-8)


@pytest.mark.parametrize(
    "frame",
    [pandas_frame().rename(columns={"income": "age"}), pa.table([AGE, AGE, Y], names=["age", "age", "y"])],
)
def test_duplicate_names_are_refused(frame):
    with pytest.raises(fl.InputError, match="more than one column named 'age'"):
        fl.fit(frame, "y")


@pytest.mark.parametrize("name", ["intercept", "town[Ulm]"])
def test_a_column_cannot_have_the_name_of_a_term(name):
    with pytest.raises(fl.InputError, match="name of another term"):
        fl.fit(pandas_frame().rename(columns={"age": name}), "y")


@pytest.mark.parametrize(
    "name", ["column_names", "columns", "iloc", "dtype", "shape", "collect", "^a.*$", ""]
)
@each_library
def test_any_name_is_just_a_name(frame, name, expected):
    data = {name if key == "age" else key: values for key, values in lists().items()}
    assert_allclose(fl.fit(frame(data), "y").coef, expected.coef, rtol=1e-9)


DAYS = [datetime.date(1970, 1, 1 + code) for code in TOWN_CODE.tolist()]
DATES = [
    DAYS,
    np.array(DAYS, "M8[ns]"),
    np.array(DAYS, "M8[D]"),
    pd.Series(np.array(DAYS, "M8[ns]")),
    pd.Series(DAYS),
    pl.Series(DAYS),
    pl.Series(DAYS).cast(pl.Datetime("ns")),
    pa.array(DAYS),
]
OTHER_TIMES = [
    pd.Series(pd.to_timedelta(TOWN_CODE, "D")),
    pd.Series(pd.to_datetime(DAYS).tz_localize("UTC")),
    pd.Series(pd.to_datetime(DAYS).to_period("D")),
    [datetime.timedelta(code) for code in TOWN_CODE.tolist()],
    pl.Series([datetime.time(code) for code in TOWN_CODE.tolist()]),
]


@pytest.mark.parametrize("column", DATES + OTHER_TIMES)
def test_dates_are_refused_unless_they_are_categories(column, expected):
    with pytest.raises(fl.InputError, match="'town' holds dates"):
        fl.fit(COLUMNS | {"town": column}, "y")
    assert_allclose(
        fl.fit(COLUMNS | {"town": column}, "y", categorical="town").coef, expected.coef, rtol=1e-9
    )


@pytest.mark.parametrize("column", DATES)
def test_a_date_is_the_same_level_in_every_library(column):
    order = {"town": np.unique(np.array(DAYS, "M8[ns]"))[::-1]}
    fitted = fl.fit(COLUMNS | {"town": column}, "y", categorical=order)
    assert list(fitted.terms[-2:]) == ["town[1970-01-02]", "town[1970-01-01]"]


def test_binned_columns_can_be_saved(tmp_path):
    data = pandas_frame(age=pd.cut(AGE, [0, 30, 100, 200]))
    fitted = fl.fit(data, "y")
    fitted.save(tmp_path / "model.json")
    assert fitted.terms[1] == "age[(30, 100]]"
    assert_array_equal(fl.load(tmp_path / "model.json").probability(data), fitted.probability(data))


@each_library
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"C{row}" for row in range(ROWS)], "looks like an identifier"),
        (["n/a", *map(str, AGE[1:])], "numbers, apart from 'n/a'"),
        (["nan", *map(str, AGE[1:])], "numbers, apart from 'nan'"),
        ([*"abcd", *map(str, INCOME[4:])], "numbers, apart from 'a', 'b', 'c', 'd'"),
        ([str(age + 0.5) for age in AGE], "numbers, stored as text"),
        ([f"${age * 1000:,}" for age in AGE], "numbers, stored as text"),
        ([[age, 1] for age in AGE.tolist()], "must h"),
    ],
)
def test_text_that_is_no_category_is_refused(frame, column, message):
    with pytest.raises(fl.InputError, match=f"'age'.*{message}"):
        fl.fit(frame(lists(age=column)), "y", alpha=1)


@pytest.mark.parametrize("row", [0, 7])
def test_a_word_among_number_objects_is_named(row):
    column = INCOME.astype(object)
    column[row] = "?"
    with pytest.raises(fl.InputError, match=r"'income'.*'\?'"):
        fl.fit(pandas_frame(income=column), "y")


def test_codes_and_listed_identifiers_are_categories():
    assert "town[2]" in fl.fit(pandas_frame(town=TOWN_CODE.astype(str)), "y").terms
    data = pandas_frame(town=[f"C{row}" for row in range(ROWS)])
    assert len(fl.fit(data, "y", categorical=["town"], alpha=1).coef) == 3 + ROWS - 1


def test_separation_names_the_rare_levels_and_min_count_pools_them():
    town, y = TOWN.astype(object), Y.copy()
    town[:7], y[:7] = ["Hof", "Hof", "Linz", "Zug", "Zug", "Wien", "Wien"], [1, 1, 0, 0, 1, 0, 0]
    with pytest.raises(fl.SeparationError, match="min_count") as caught:
        fl.fit(pandas_frame(town=town, y=y), "y")
    assert caught.value.terms == ["town[Hof]", "town[Linz]", "town[Wien]"]
    fitted = fl.fit(pandas_frame(town=town, y=y), "y", min_count=3)
    X = np.column_stack([DUMMIES[:, :3], town == "Graz", town == "Ulm", np.arange(ROWS) < 7])
    assert fitted.terms[-1] == "town[(other)]"
    assert_allclose(fitted.probability(pandas_frame(town=town)), fl.fit(X, y).probability(X), rtol=1e-9)


def test_a_category_with_one_level_has_no_terms():
    assert_allclose(fl.fit(pandas_frame(town="Ulm"), "y").coef, fl.fit(DUMMIES[:, :3], Y).coef, rtol=1e-9)


def test_100_000_levels_satisfy_the_optimality_conditions():
    codes = np.tile(np.arange(100_000), 3)
    y = np.random.default_rng(0).random(len(codes)) < 0.2 + codes % 2 / 2
    fitted = fl.fit({"shop": codes}, y, categorical={"shop": range(100_000)}, alpha=1, tol=1e-7)
    residuals = np.bincount(codes, y - fitted.probability({"shop": codes}))
    assert_allclose(residuals[1:], fitted.coef, atol=1e-6)
    assert abs(residuals.sum()) < 1e-4


def test_indexes_that_disagree_are_refused():
    data = pandas_frame()
    shuffled = data.sample(frac=1, random_state=0)
    later = data.set_index(data.index + 1000)
    for X, y, weight in (
        (data[["age"]], shuffled.y, None),
        ({"age": data.age, "income": shuffled.income}, Y, None),
        (data[["age"]], later.y, later.age[::-1]),
    ):
        with pytest.raises(fl.InputError, match="different pandas indexes"):
            fl.fit(X, y, sample_weight=weight)
    by_position = fl.fit(AGE, Y).coef
    for X in (later[["age"]], data.set_index([AGE, TOWN])[["age"]]):
        assert_allclose(fl.fit(X, pd.Series(Y)).coef, by_position)


LARGE = 200_000


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(2)
    X = random.normal(size=(20, LARGE)).T
    columns = {f"c{j}": column.copy() for j, column in enumerate(X.T)}
    return columns | {"y": (random.logistic(size=LARGE) < X[:, 0]).astype(np.int8)}


def chunked(columns, *edges):
    return pa.table({name: pa.chunked_array(np.split(values, edges)) for name, values in columns.items()})


IN_PLACE = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow chunks": lambda columns: chunked(columns, 70_001, 70_001, 150_000),
    "polars chunks": lambda columns: pl.from_arrow(chunked(columns, 70_001, 150_000), rechunk=False),
    "pandas chunks": lambda columns: chunked(columns, 70_001).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("form", IN_PLACE.values(), ids=IN_PLACE)
def test_numeric_columns_are_read_where_they_lie(form, large):
    data, wanted = form(large), fl.fit(large, "y")
    wanted.probability(large)
    # The libraries' own allocations escape tracemalloc, so also see that every column is a view.
    columns = [wanted.spec.schema.read(data).columns["c0"] for _ in range(2)]
    assert np.shares_memory(columns[0][80_000:80_010], columns[1][80_000:80_010])
    tracemalloc.start()
    try:
        fitted = fl.fit(data, "y")
        p = fitted.probability(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.2 * LARGE * 20 * 8
    assert_allclose(p, wanted.probability(large), rtol=1e-7)


def test_chunks_change_no_answer(large):
    rows = np.arange(30_000)
    columns = {name: large[name][rows] for name in ("c0", "c1", "y")}
    columns |= {"town": np.sort(TOWN[rows % ROWS]), "w": rows % 3, "o": large["c2"][rows], "g": rows % 50}
    data = chunked(columns, 9_001, 20_000)
    data = data.set_column(1, "c1", pa.chunked_array(np.split(columns["c1"], [15_000])))
    options = {"sample_weight": "w", "offset": "o", "cluster": "g", "class_weight": "balanced"}
    fitted, wanted = fl.fit(data, "y", **options), fl.fit(columns, "y", **options)
    assert_allclose(fitted.coefficients()["z"], wanted.coefficients()["z"], atol=1e-5)
    assert_array_equal(wanted.probability(data), wanted.probability(columns))
    assert_array_equal(wanted.marginal_effects(data)["se"], wanted.marginal_effects(columns)["se"])
    for job in (
        lambda X: fl.select(X, "y", alphas=[1, 100], cv=2).table["log_loss"],
        lambda X: fl.select(X, "y", alphas=[1, 100], validation=rows[::3]).table["log_loss"],
        lambda X: fl.gradient_descent(X, "y", features=["c0", "c1"], steps=5, batch_size=50, seed=0).coef,
    ):
        assert_allclose(job(data), job(columns), rtol=1e-6)
    columns["c0"][25_000] = np.nan
    with pytest.raises(fl.InputError, match=r"'c0' of X has 1 missing .* in row 25000"):
        fl.fit(chunked(columns, 9_001), "y")
    with pytest.warns(fl.FastlogitWarning):
        assert fl.fit(chunked(columns, 9_001), "y", missing="drop").n_rows == 29_999


@pytest.mark.parametrize("library", [pd, pl])
def test_the_target_is_not_fitted_as_its_own_feature(library):
    frame = library.DataFrame({"x": [0.0, 1, 2, 3], "paid": [0, 1, 0, 1]})
    with pytest.raises(fl.InputError, match="y='paid'"):
        fl.fit(frame, frame["paid"], alpha=1)
    assert fl.fit(frame, frame["paid"], features=["x"]).terms == ["intercept", "x"]


@pytest.mark.parametrize("levels", [3, 300])
def test_text_with_an_object_for_each_row(levels):
    numbers = np.random.default_rng(0).integers(0, levels, 10_000)
    column = np.array([f"level {number}" for number in numbers], object)
    column[[5000, 6000, 7000]] = None, float("nan"), np.str_("level 1")
    coded = factorize(column, "g", allow_missing=True)
    expected = [item if isinstance(item, str) else None for item in column]
    assert [coded.levels[code] for code in coded.codes] == expected
    assert len(coded.levels) == levels + 1
    with pytest.raises(fl.InputError, match="over 2 different values"):
        factorize(column, "g", allow_missing=True, most=2)
    column[9000] = ["a list"]
    with pytest.raises(fl.InputError, match="must hold labels"):
        factorize(column, "g")
