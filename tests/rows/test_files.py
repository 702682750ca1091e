"""What the reader makes of files as people save them."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastlogit as fl
from fastlogit.cli.writer import write_tables
from fastlogit.rows.files import delimited
from fastlogit.rows.files.columns import Numbers
from fastlogit.rows.files.reader import Reader, training_reader
from fastlogit.rows.files.source import rereading
from fastlogit.rows.parts import Part

CLEAN = "x,town,flag,y\n1.5,Zoë,true,0\n-2.25,Oslo,false,1\n1000,Bern,true,1\n"
VALUES = {
    "y": [0, 1, 1],
    "x": [1.5, -2.25, 1000],
    "town": ["Zoë", "Oslo", "Bern"],
    "flag": [True, False, True],
}
SEMICOLONS = CLEAN.replace(",", ";")


def joined(reader):
    tables = rereading(lambda: [pa.table(batch.table.to_pydict() | batch.kept) for batch in reader()])
    return pa.concat_tables(tables, promote_options="permissive").to_pydict()


def read(path, features=None, categorical=(), **options):
    return joined(training_reader(fl.Files(path, **options), Part(None, "y"), features, categorical))


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 64)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 64)


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "title": "Loans by year, in euros\n\n" + CLEAN,
    "spreadsheet title": "Loans;;;\n;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "blank rows": CLEAN.replace("0\n", "0\n\n   \n,,,\n") + "\n\n",
    "spaces between cells": CLEAN.replace(",", " "),
    "aligned columns": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "header ending in a comma": CLEAN.replace("y\n", "y,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "capitals": CLEAN.replace("true", "TRUE", 1).replace("false", "False").replace(",y", ",Y"),
    "number spellings": CLEAN.replace("1000", "1E+3").replace("1.5", "+1.50"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_ordinary_forms_give_the_clean_values(save, form):
    assert read(save(SAVED_AS[form])) == VALUES


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.CSV.BZ2", bz2.compress),
        ("a.csv.xz", lzma.compress),
        ("a.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_unless_cut_short(save, name, compress):
    packed = compress(CLEAN.encode())
    assert read(save(packed, name)) == VALUES
    with pytest.raises(fl.InputError, match="cannot be read"):
        read(save(packed[:-12], name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(CLEAN.encode(encoding))
    with pytest.raises(fl.InputError, match=r"not UTF-8.*encoding="):
        read(path)
    assert read(path, encoding=encoding) == VALUES


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("7,a", r"row 41: the header has 3 cells, but this row has 2"),
        ("7,a,1,9", r"row 41: the header has 3 cells, but this row has 4"),
        ("about 7,a,1", r"row 41, column 'x': 'about 7' is not a plain number"),
        ('"1,234",a,1', r"row 41, column 'x': '1,234' is ambiguous.*decimal="),
        ("7,A,1", r"row 41, column 'g': 'A' and 'a' differ only in letter case"),
        ("7,a,yes", r"row 41, column 'y': 'yes'"),
        ('7,a,"1\n8,b,0', r"row 41: a quote opens and is never closed"),
        ('7,"a,1\n8,b,0\n9,"b",1', r"row 41: a quote opens and is not closed"),
    ],
)
@pytest.mark.parametrize("chunked", [False, True])
def test_a_broken_row_is_named(save, request, last, message, chunked):
    if chunked:
        request.getfixturevalue("tiny_chunks")
    with pytest.raises(fl.InputError, match=r"data\.csv, " + message):
        read(save("x,g,y\n\n" + "".join(f"{i},{'ab'[i % 2]},{i % 2}\n" for i in range(40)) + last))


@pytest.mark.parametrize("cell", ["1,234", "1.234", "$1,234", "2024-01-31", "31/01/2024"])
def test_a_column_of_doubtful_numbers_does_not_pass_for_levels(save, cell):
    path = save(f"x;y\n{cell};0\n{cell};1\n")
    with pytest.raises(fl.InputError, match="row 1, column 'x'"):
        read(path)
    assert {str(level) for level in read(path, categorical=["x"])["x"]} == {cell}


def test_the_decimal_mark_can_be_named(save):
    assert read(save("x;y\n1,234;0\n"), decimal=",")["x"] == [1.234]
    assert read(save("x;y\n1.234;0\n"), decimal=".")["x"] == [1.234]
    with pytest.raises(fl.InputError, match="row 2"):
        read(save("x;y\n0,5;0\n1.23,5;1\n"))


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", ";.", "\t,"])
def test_what_first_appears_in_the_last_row(save, tiny_chunks, separator, decimal):
    rows = ["x g code gap y", *["2 a 10  0", "3 a 9  1"] * 30, f"2{decimal}6 b X late 1"]
    found = read(save("\n".join(rows).replace(" ", separator)), categorical=["code"])
    assert found["x"] == [2, 3] * 30 + [2.6]
    assert found["g"] == ["a"] * 60 + ["b"]
    assert found["code"] == ["10", "9"] * 30 + ["X"]
    assert found["gap"] == [None] * 60 + ["late"]


def test_numbers_after_a_run_of_words_are_not_levels(save, tiny_chunks):
    with pytest.raises(fl.InputError, match=r"row 31, column 'x'.*'unknown'"):
        read(save("x,y\n" + "unknown,0\n" * 30 + "1.5,1\n2.5,0\n"))


def test_codes_are_numbers_only_if_nothing_is_lost(save):
    found = read(save("a,b,c,y\n10,007,1.1,0\n9,7,1.10,1\n"), categorical=["a", "b", "c"])
    assert (found["a"], found["b"], found["c"]) == ([10, 9], ["007", "7"], ["1.1", "1.10"])


def test_a_row_is_blank_only_if_its_unused_cells_are_too(save):
    assert read(save("id,x,y\n1,5,0\n2,,\n,,\n3,NA,1\n"), ["x"]) == {"x": [5, None, None], "y": [0, None, 1]}


def test_an_empty_line_in_a_file_of_one_column_is_a_missing_value(save):
    assert joined(Reader(fl.Files(save("x\n1\n\n3\n")), {"x": Numbers()})) == {"x": [1, None, 3]}


def test_na_among_labels_must_be_explained(save):
    path = save("x,y\n1,EU\n2,NA\n3,US\n")
    with pytest.raises(fl.InputError, match="row 2, column 'y': 'NA' may be a real value or a missing one"):
        read(path)
    assert read(path, na="NA")["y"] == ["EU", None, "US"]
    assert read(path, na="")["y"] == read(path, na=[])["y"] == ["EU", "NA", "US"]


def test_a_number_can_mean_missing(save, tiny_chunks):
    assert read(save("x,y\n" + "-999,0\n1,1\n" * 20), na=["-999"])["x"] == [None, 1] * 20


def test_an_index_is_not_a_feature(save):
    with pytest.warns(fl.FastlogitWarning, match="without a name"):
        assert read(save(",x,y\n0,5,0\n1,6,1\n")) == {"x": [5, 6], "y": [0, 1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("x,y\n", "no rows"),
        ("x,x,y\n1,2,0\n", "2 columns named 'x'"),
        ("x,z\n1,0\n", "no column 'y'"),
    ],
)
def test_files_without_the_data(save, content, message):
    with pytest.raises(fl.InputError, match=message):
        read(save(content))


def test_a_glob_is_read_in_natural_order_by_column_name(save, tmp_path):
    save("x,y\n10,0\n", "part-10.csv")
    save("y;x\n1;2,5\n", "part-2.csv")
    pq.write_table(pa.table({"x": [3], "y": [1]}), tmp_path / "part-3.parquet")
    assert read(tmp_path / "part-*") == read(tmp_path) == {"x": [2.5, 3, 10], "y": [1, 1, 0]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x,z,y\n1,2,no\n", r"b\.csv has 'z'"),
        ("y\nno\n", r"b\.csv has no column 'x'"),
        ("x,y\nlow,no\n", r"b\.csv, row 1, column 'x'"),
        ("x,y\n1,0\n2,1\n", r"b\.csv, row 1, column 'y'"),
    ],
)
def test_files_that_disagree(save, tmp_path, second, message):
    save("x,y\n1,no\n2,yes\n", "a.csv")
    save(second, "b.csv")
    with pytest.raises(fl.InputError, match=message):
        read(tmp_path / "*.csv")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.text('ab,"\n\r é', max_size=8), min_size=1, max_size=40),
    st.integers(40, 90),
    st.sampled_from([("y", "note"), ("note", "y")]),
)
def test_chunks_may_end_anywhere(tmp_path_factory, notes, size, order):
    text = io.StringIO()
    writer = csv.DictWriter(text, order)
    writer.writeheader()
    writer.writerows({"y": row, "note": note} for row, note in enumerate(notes))
    path = tmp_path_factory.mktemp("chunks") / "data.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "HEAD_BYTES", size)
        patch.setattr(delimited, "CHUNK_BYTES", size)
        found = joined(Reader(fl.Files(path), {"y": Numbers()}, verbatim=["note"]))
    assert found == {"y": list(range(len(notes))), "note": notes}


def test_written_text_is_not_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\tx", "-2.5", "007", 'a,"b"\nc']
    write_tables([pa.table({"=name": texts})], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        found = [row[0] for row in csv.reader(file)]
    assert found == ["'=name", *("'" + text for text in texts[:6]), *texts[6:]]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "cells",
    [
        ["4,089.3", "-800", "1,000,000"],
        ["4.089,3", "-800", "1.000.000"],
        ["4 089,3", "−800", "1\u202f000\u202f000"],
        ["4'089.3", "800-", "1'000'000"],
        ["$4,089.30", "($800.00)", "$10,00,000"],
        ["4089,3 €", "-800 €", "1000000 €"],
        ["4089.3%", "-800%", "1000000%"],
    ],
)
def test_a_format_that_the_whole_column_shares(save, tiny_chunks, separator, cells):
    rows = "".join(f'"{cell}"{separator}0\n' for cell in [*cells, "NA"] * 5)
    assert read(save(f"x{separator}y\n{rows}"))["x"] == [4089.3, -800, 1e6, None] * 5


@pytest.mark.parametrize(
    "cells", [["5%", "0.05"], ["5", "$5"], ["$5", "€5"], ["1.5", "1,5"], ["1.5", "12,34.5"]]
)
def test_a_column_of_mixed_formats_is_refused(save, cells):
    with pytest.raises(fl.InputError, match="row 2, column 'x'"):
        read(save("x;y\n" + "".join(f"{cell};0\n" for cell in cells)))


def test_a_target_in_percent_is_a_share(save):
    assert read(save("x,y\n50%,50%\n12.5%,12.5%\n")) == {"x": [50, 12.5], "y": [0.5, 0.125]}


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " "])
@pytest.mark.parametrize("rows", [1, 60])
def test_thousands_are_not_taken_for_decimals(save, tiny_chunks, separator, rows):
    text = ("x y\n" + "987 0\n" * rows + "1.234 1\n987 0\n").replace(" ", separator)
    with pytest.raises(fl.InputError, match=f"row {rows + 1}, column 'x'.*decimal=','"):
        read(save(text))
    assert read(save(text), decimal=",")["x"][-2] == 1234
    assert read(save(text), decimal=".")["x"][-2] == 1.234


def test_another_column_can_show_the_decimal_mark(save):
    assert read(save("x\tz\ty\n1.234\t0,5\t0\n987\t2\t1\n"))["x"] == [1234, 987]


@pytest.mark.parametrize("mark", ["?", "NULL", "#N/A", "<NA>"])
def test_marks_that_are_no_level_are_missing(save, mark):
    path = save(f"x,g,y\n1,a,no\n{mark},{mark},{mark}\n")
    assert read(path) == {"x": [1, None], "g": ["a", None], "y": ["no", None]}
    assert read(path, na="")["g"] == ["a", mark]


def test_each_doubtful_word_must_be_explained(save):
    path = save("g,y\nfull,0\nNone,1\nNA,1\n")
    with pytest.raises(fl.InputError, match="row 2, column 'g': 'None'"):
        read(path, na="NA")
    assert read(path, na=["NA", ""])["g"] == ["full", "None", None]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_from_r(save, separator):
    text = '"x" "y"\n"3" 1.5 0\n"7" 2.5 1\n'.replace(" ", separator)
    with pytest.warns(fl.FastlogitWarning, match="without a name"):
        assert read(save(text)) == {"x": [1.5, 2.5], "y": [0, 1]}


def test_unquoted_decimal_commas_are_not_row_names(save):
    with pytest.raises(fl.InputError, match="row 1: the header has 2 cells"):
        read(save("x,y\n1,5,0\n4,5,1\n3,5,1\n"))


@pytest.mark.parametrize("name", ["_temporary/0/part-0", "_SUCCESS", ".part-0.crc"])
@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "*/*/*"])
def test_a_folder_from_spark(tmp_path, name, pattern):
    table = pa.table(
        {"x": [1.5, 2.5, 3.5], "y": [0, 1, 1], "year": [9, 10, 10], "town": ["a/b", None, "c d"]}
    )
    pq.write_to_dataset(table, tmp_path, partition_cols=["year", "town"])
    junk = tmp_path / (name + ".parquet" * ("/" in name))
    junk.parent.mkdir(exist_ok=True, parents=True)
    pq.write_table(table, junk)
    assert read(tmp_path / pattern) == table.to_pydict()


def test_a_list_of_paths_keeps_its_order(save):
    assert read([save("x,y\n2,0\n", "b.csv"), str(save("x,y\n1,1\n", "a.csv"))])["x"] == [2, 1]


def test_other_formats_are_named(save, tmp_path):
    pa.table({"y": [0, 1]}).to_pandas().to_stata(tmp_path / "a.dta")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    save("+1 3:1 11:0.5\n-1 2:1\n", "a.txt")
    for name, kind in [("a.dta", "Stata"), ("a.xlsx", "Excel"), ("a.txt", "LIBSVM")]:
        with pytest.raises(fl.InputError, match=kind):
            read(tmp_path / name)


def test_a_long_cell_does_not_hide_the_header(save):
    assert read(save("x,note,y\n1," + "a" * 200_000 + ",0\n2,b,1\n"), ["x"])["x"] == [1, 2]


@pytest.mark.parametrize("rows", range(20, 36))
def test_a_footer_may_straddle_chunks(save, tiny_chunks, rows):
    path = save("x,y\n" + "1,0\n" * rows + "\nSource: a survey\nAll rights reserved\n\n")
    assert read(path, skip_footer=2)["x"] == [1] * rows


def test_a_last_row_named_total_can_be_kept(save):
    path = save("g,y\nPartial,0\nTotal,1\n")
    with pytest.raises(fl.InputError, match=r"row 2.*skip_footer=0"):
        read(path)
    assert read(path, skip_footer=0)["g"] == ["Partial", "Total"]


def test_partitioned_csv(save, tmp_path):
    for town in ("Bern", "Oslo"):
        (tmp_path / f"town={town}").mkdir()
        save("x,y\n1,0\n", f"town={town}/part-0.csv")
    assert read(tmp_path) == {"x": [1, 1], "y": [0, 0], "town": ["Bern", "Oslo"]}


def test_an_empty_list_of_files_is_named():
    with pytest.raises(fl.InputError, match="list of files is empty"):
        fl.fit(fl.Files([]), "y")
