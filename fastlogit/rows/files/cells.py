"""What the text of a cell means: a missing value, a number, a boolean or a level."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastlogit.inputs.arrays import arrow_items
from fastlogit.inputs.marks import TRUTH

NA_WORDS = [*pyarrow.csv.ConvertOptions().null_values, "?", ".", "None", "<NA>", r"\N", "na", "Null", "NAN"]
# Among words these may be real: Namibia, "does not apply", no insurance, a name.
DOUBTFUL = {"NA", "na", "N/A", "n/a", "None", "."}
_TEXT_IDS = {pa.string().id, pa.large_string().id}


class BadCell(Exception):
    """A value that cannot be used. The reader adds the file and the column."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def folded(name: str) -> str:
    """What is the same for each way to write a column's name."""
    return tidy(name).casefold()


def missing_texts(na: Sequence[str] | None, *, numbers: bool = True) -> list[str]:
    """An empty text in `na` says that, among words, only those listed are missing."""
    return [*(NA_WORDS if numbers or "" not in (na or ()) else ()), *(na or ())]


def is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if isinstance(kind, pa.DictionaryType) else kind).id in _TEXT_IDS


def is_plain(kind: pa.DataType) -> bool:
    """Whether a column of this type can hold numbers or levels."""
    tests = (pa.types.is_decimal, pa.types.is_dictionary, is_text, pa.types.is_null)
    return pa.types.is_primitive(kind) or any(test(kind) for test in tests)


def read_value(text: str) -> Any:
    """The boolean or number that a text spells, or else the text."""
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return TRUTH.get(text.lower(), text)


def decoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without a dictionary, which one file may have and the next not."""
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def recode(values: pa.ChunkedArray, convert: Callable[[Any], Any]) -> tuple[pa.Array, list[Any]]:
    """Codes, and `convert` of each distinct value."""
    encoded = values.dictionary_encode().unify_dictionaries().combine_chunks()
    return encoded.indices, converted(encoded.indices, arrow_items(encoded.dictionary), convert)


def coded_texts(codes: pa.Array, texts: Sequence[str | None]) -> pa.DictionaryArray:
    """`texts[codes]` as a dictionary, so that the texts are neither copied nor hashed again."""
    places: dict[Any, int] = {
        text: place for place, text in enumerate(dict.fromkeys(t for t in texts if t is not None))
    }
    if len(places) < len(texts):
        codes = pa.array(map(places.get, texts), pa.int32()).take(codes)
    return pa.DictionaryArray.from_arrays(codes.cast(pa.int32()), pa.array(places, pa.string()), safe=False)


def converted(codes: pa.Array, values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    """A ValueError of `convert` is laid at that value's first row."""
    results: list[Any] = [None] * len(values)
    for code, value in enumerate(values):
        try:
            results[code] = None if value is None else convert(value)
        except ValueError as error:
            if (row := pc.index(codes, code).as_py()) >= 0:
                raise BadCell(row, str(error)) from None
    return results


def without_marks(values: Any, na: Sequence[str] | None) -> Any:
    """A number in `na` is missing however it is written or stored."""
    marks = na and [mark for mark in map(read_value, na) if type(mark) in (int, float)]
    if not marks or not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return values
    return pc.if_else(
        pc.is_in(values.cast(pa.float64(), safe=False), pa.array(marks, pa.float64())), None, values
    )
