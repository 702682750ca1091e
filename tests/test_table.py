import pickle

import numpy as np
import pytest

import fastlogit as fl
from fastlogit import Table

COLUMNS = {"term": ["a", "long name"], "rows": [5, 12000], "coef": [0.123456789, -1e-9]}


def test_columns_are_arrays():
    table = Table(COLUMNS)
    assert (len(table), table.columns) == (2, list(COLUMNS))
    assert table["rows"].sum() == 12005 and "coef" in table
    with pytest.raises(KeyError, match="the table has 'term', 'rows', 'coef'"):
        table["se"]


def test_conversions():
    table = Table(COLUMNS | {"term": np.array(COLUMNS["term"], object)})
    assert table.to_dict() == pickle.loads(pickle.dumps(table)).to_dict() == COLUMNS
    assert table.to_pandas().to_dict("list") == table.to_polars().to_dict(as_series=False) == COLUMNS


def test_text_is_aligned():
    assert repr(Table(COLUMNS)).splitlines() == [
        "term        rows     coef",
        "a              5  0.12346",
        "long name  12000   -1e-09",
    ]
    assert str(Table({"z": [1.0]}, {"z": ".2f"})) == "   z\n1.00"
    assert str(Table({"z": []})) == "z"


def test_a_long_table_shows_its_ends():
    table = Table({"n": np.arange(1000)})
    assert str(table).split() == ["n", *"01234", "...", "995", "996", "997", "998", "999", "[1,000", "rows]"]
    assert table.to_text(max_rows=2).split()[:4] == ["n", "0", "...", "999"]
    assert len(table.to_text(max_rows=1000).splitlines()) == 1001


def test_text_stays_text():
    table = Table({"<h1>": ["<i>&", "\x1b[2J\n"]})
    assert str(table).splitlines() == ["<h1>", "<i>&", r"\x1b[2J\n"]
    assert "&lt;h1&gt;" in table._repr_html_() and "&lt;i&gt;&amp;" in table._repr_html_()


def test_unpacking_is_refused():
    with pytest.raises(fl.InputError, match=r'curve\["fpr"\]'):
        _fpr, _tpr, _threshold = fl.roc_curve([0, 1], [0.2, 0.7])
    with pytest.raises(TypeError, match=r'table\["predicted"\]'):
        _observed, _predicted = fl.calibration([0, 1], [0.2, 0.7])
    assert not np.iterable(Table(COLUMNS))
