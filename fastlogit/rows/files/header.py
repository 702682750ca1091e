"""What the first lines of a text file show: its separator, and the names of its columns."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from fastlogit.errors import InputError
from fastlogit.rows.files.cells import NA_WORDS, tidy
from fastlogit.rows.files.numbers import NUMBER_LIKE
from fastlogit.rows.files.source import Files

SEARCHED_LINES = 70
_SAMPLE_ROWS = 10
_FORMATS = {
    rb"(?s)PK\x03\x04.*xl/|\xd0\xcf\x11\xe0": "an Excel file. Convert it with pandas.read_excel",
    rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00": "a Stata file. Convert it with pandas.read_stata",
    rb"(#.*\n)*[-+\d.,]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+)+\s*\n": (
        "a LIBSVM file. Load it with sklearn.datasets.load_svmlight_file"
    ),
}


class Header(NamedTuple):
    separator: str
    names: list[str]
    end: int  # the line at which the data starts


def check_format(path: Path, head: bytes) -> None:
    for signature, advice in _FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"{path} is {advice}: only CSV and Parquet files are read.")


def find_header(path: Path, lines: list[str], files: Files, wanted: Collection[str]) -> Header:
    """The first row that names most of the `wanted` columns, best if as wide as the rows below it."""
    folded, best, best_rank, is_data = {tidy(name).casefold() for name in wanted}, None, (-1, False), False
    for separator, (first, *rows), start, end in _candidates(lines, files):
        if not files.header:
            first, rows, end = [f"x{place}" for place in range(len(first))], [first, *rows], start
        names = _fitted(first, rows, lines[end] if rows else "")
        fits = len(names) > 1 and 2 * sum(len(row) == len(names) for row in rows) > len(rows)
        data = files.header and files.skip_rows is None and _is_data(names, rows, folded)
        named = 0 if data else len(folded & {name.casefold() for name in names})
        rank = (named * files.header, fits)
        if rank > best_rank and (fits or separator != " " or files.separator):  # a title has spaces too
            best, best_rank, is_data = Header(separator, names, end), rank, data
        if fits and (named == len(folded) or not files.header):
            break
    if best is None:
        raise InputError(f"{path} has no header row. Its first row must name the columns.")
    if is_data:
        raise InputError(
            f"{path} seems to have no header: line {best.end} looks like the data below it. "
            f"Pass header=False, and call the columns x0 to x{len(best.names) - 1}. "
            f"If that line does name them, pass skip_rows={best.end - 1}."
        )
    return best


def _candidates(lines: list[str], files: Files) -> Iterator[tuple[str, list[list[str]], int, int]]:
    """A separator, the first rows that it gives, and the lines at which the very first starts and ends."""
    starts = [start for start in range(files.skip_rows or 0, len(lines)) if lines[start].strip()]
    for start in starts if files.skip_rows is None and files.header else starts[:1]:
        for separator in files.separator or [
            mark for mark in "\t;|, " if mark in lines[start] or mark == ","
        ]:
            texts = (line.strip(" \r\n") + "\n" if separator == " " else line for line in lines[start:])
            records = csv.reader(texts, delimiter=separator, skipinitialspace=True)
            rows: list[list[str]] = []
            with suppress(csv.Error):  # a cell that is too long for this parser ends the sample
                rows, end = [[tidy(cell) for cell in next(records)]], start + records.line_num
                rows.extend(islice(filter(any, records), _SAMPLE_ROWS))
            if rows:
                yield separator, rows, start, end


def _fitted(names: list[str], rows: list[list[str]], first_line: str) -> list[str]:
    """The names, allowing for a last separator that only the header or the rows have, and R's row names."""
    width = mode(map(len, rows)) if rows else len(names)
    if width < len(names) and not any(names[width:]):
        return names[:width]
    if width != len(names) + 1:
        return names
    if not any(row[-1].strip() for row in rows if len(row) == width):
        return [*names, ""]
    firsts = [row[0] for row in rows]
    labels = first_line.startswith('"') or not any(map(NUMBER_LIKE.fullmatch, firsts))
    counted = len(rows) > 2 and firsts == [str(number + 1) for number in range(len(rows))]
    return ["", *names] if counted or (labels and len(set(firsts)) == len(rows) > 1) else names


def _is_data(names: list[str], rows: list[list[str]], wanted: set[str]) -> bool:
    """Whether these are values like those below them. pandas calls columns 0, 1, 2."""
    if [name for name in names if name][:3] == ["0", "1", "2"]:
        return False
    alike = []
    for name, cells in zip(names, zip(*rows or [[""] * len(names)], strict=False), strict=False):
        alike.append(bool(NUMBER_LIKE.fullmatch(name)) or name in cells)
        if (
            not alike[-1]
            and name not in NA_WORDS
            and (name.casefold() in wanted or any(map(NUMBER_LIKE.fullmatch, cells)))
        ):
            return False
    return 2 * sum(alike) > len(alike)
