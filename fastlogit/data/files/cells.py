"""What the text of a cell means: a missing value, a number, a boolean or a level."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

TRUTH = {"true": True, "false": False}
NA_WORDS = pyarrow.csv.ConvertOptions().null_values


class BadCell(Exception):
    """A value that cannot be used. The reader adds the file and the column."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def missing_texts(na: Sequence[str] | None, *, numbers: bool) -> list[str]:
    """Among words, NA may be a real level."""
    return ["", *na] if na is not None else NA_WORDS if numbers else [""]


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string())


def is_plain(kind: pa.DataType) -> bool:
    """Whether a column of this type can hold numbers or levels."""
    tests = (pa.types.is_primitive, pa.types.is_decimal, pa.types.is_dictionary, is_text)
    return any(test(kind) for test in tests) or pa.types.is_null(kind)


def decimal_mark(columns: list[pa.ChunkedArray], separator: str | None) -> str | None:
    """The mark in a number where it cannot be a thousands separator, as it can in 1,234."""
    marked = {mark: [column for column in columns if holds(column, mark)] for mark in ".,"}
    for mark, texts in marked.items():
        clear = rf"^\s*[-+]?((0?|\d{{4,}})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}|\d+[eE][-+]?\d+))\s*$"
        if any(pc.any(pc.match_substring_regex(text, clear)).as_py() for text in texts):
            return mark
    # Semicolons suggest a locale in which 1.234 is over a thousand, so there a point needs that proof.
    return "." if marked["."] and separator != ";" else None


def holds(texts: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def read_value(text: str) -> Any:
    """The boolean or number that a text spells, or else the text."""
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return TRUTH.get(text.lower(), text)


def recode(values: pa.ChunkedArray, convert: Callable[[Any], Any]) -> tuple[pa.Array, list[Any]]:
    """Codes, and `convert` of each distinct value. Its ValueError is laid at that value's first row."""
    encoded = values.dictionary_encode().unify_dictionaries().combine_chunks()
    converted = []
    for code, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            converted.append(convert(value))
        except ValueError as error:
            if (row := pc.index(encoded.indices, code).as_py()) >= 0:
                raise BadCell(row, str(error)) from None
            converted.append(None)
    return encoded.indices, converted
