"""From a file's column to numbers or levels. Nothing is guessed: a doubtful cell is an error."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.data.files.cells import (
    NA_WORDS,
    TRUTH,
    BadCell,
    holds,
    is_text,
    missing_texts,
    read_value,
    recode,
    tidy,
)
from fastlogit.data.files.source import Files, ReadAgain
from fastlogit.errors import listing

# Amounts and dates in any spelling. They must not pass for levels merely because they do not parse.
_NUMBER_LIKE = re.compile(
    r"[-+−(]?[$€£¥₹]?\s?[-−]?[.,]?\d[\d.,'’_\s]*([eE][-+]?\d+)?[-%)$€£¥₹]?"
    r"|(\d{4}-\d\d-\d\d|\d+[-/]\w+[-/]\d+|\d\d? [A-Za-z]{3,9} \d{4})([ T]\d.*)?"
)


class Kind(Enum):
    NUMBER = auto()
    BOOLEAN = auto()
    CODE = auto()  # levels that are all plainly written numbers, and so sort as numbers
    TEXT = auto()


class ColumnReader:
    """Reads one column, batch after batch. This base leaves the cells as they are in the file."""

    kind: Kind | None = None

    def look_at(self, values: pa.ChunkedArray, files: Files, typed: bool) -> None:
        """Settle `kind`, if that is still open. Only a `typed` file tells text from numbers itself."""

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        return values


class Numbers(ColumnReader):
    """Numbers or booleans."""

    remedy = "Correct the cell, or empty it."

    def look_at(self, values: pa.ChunkedArray, files: Files, typed: bool) -> None:
        if self.kind is None and is_text(values.type):
            self.kind = Kind.BOOLEAN if _all_booleans(_sample(values, files)) else Kind.NUMBER

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        if not is_text(values.type):
            convert = pa.types.is_null(values.type) or pa.types.is_decimal(values.type)
            return values.cast(pa.float64()) if convert else values
        missing = missing_texts(files.na, numbers=True)
        if self.kind is Kind.BOOLEAN:
            codes, truths = recode(values, lambda text: self._boolean(text.strip(), missing))
            return pa.array(truths, pa.bool_()).take(codes)
        with suppress(pa.ArrowInvalid):
            if files.na is None and (decimal == "." or not holds(values, ".")):
                return values.cast(pa.float64())
        text = pc.utf8_trim_whitespace(values.cast(pa.string()))
        plain = pc.if_else(pc.is_in(text, pa.array(missing)), None, text)
        if decimal != ".":
            plain = pc.replace_substring(plain, ".", "?")
        if decimal == ",":
            plain = pc.replace_substring(plain, ",", ".")
        try:
            return plain.cast(pa.float64())
        except pa.ArrowInvalid:
            row = _first_unparsed(plain)
            raise BadCell(row, self._explain(text[row].as_py())) from None

    def _boolean(self, text: str, missing: list[str]) -> bool | None:
        if text not in missing and text.lower() not in TRUTH:
            raise ValueError(f"{text!r} is neither true nor false, unlike the cells above. {self.remedy}")
        return TRUTH.get(text.lower())

    def _explain(self, text: str) -> str:
        if re.fullmatch(r"[-+]?\d*([.,\s']\d+)+", text):
            return (
                f"{text!r} is ambiguous, or not written like the other numbers. Save numbers without "
                f"thousands separators, and name the decimal mark with decimal=. {self.remedy}"
            )
        return f"{text!r} is not a plain number. {self.remedy}"


class Feature(Numbers):
    """Numbers if at least half of the distinct values look like numbers; otherwise levels."""

    remedy = (
        "Correct or empty the cell; or, if the column holds categories, list it in categorical=; "
        "or leave it out of features=."
    )

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self._number_like = 0
        self._typed = self._gave_numbers = False

    def look_at(self, values: pa.ChunkedArray, files: Files, typed: bool) -> None:
        self._typed = typed
        if self.kind is not None:
            return
        if not is_text(values.type):
            self.kind = None if pa.types.is_null(values.type) else Kind.NUMBER
        elif typed:
            self.kind = Kind.TEXT
        elif sample := _sample(values, files):
            numbers = 2 * sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in sample) >= len(sample)
            self.kind = Kind.NUMBER if numbers else Kind.BOOLEAN if _all_booleans(sample) else Kind.TEXT

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        if self.kind is None or pa.types.is_null(values.type):
            self._gave_numbers |= self.kind is None
            return pa.nulls(len(values), pa.string() if self.kind is Kind.TEXT else pa.float64())
        if self.kind is not Kind.TEXT:
            return super().read(values, files, decimal)
        if not is_text(values.type):
            raise BadCell(0, f"it holds {values.type}, but text in an earlier file. Give it one type in all.")
        levels = self._levels(values, files)
        if not self._typed and 2 * self._number_like >= len(self._spellings) > 0:
            row = next(
                row for row, text in enumerate(levels.to_pylist()) if _NUMBER_LIKE.fullmatch(text or "")
            )
            words = [text for text in self._spellings.values() if not _NUMBER_LIKE.fullmatch(text)]
            raise BadCell(row, f"numbers begin here, after words such as {listing(words, 3)}. {self.remedy}")
        return levels

    def _levels(self, values: pa.ChunkedArray, files: Files) -> Any:
        if self._gave_numbers:
            self._gave_numbers = False
            raise ReadAgain
        missing = missing_texts(files.na, numbers=False)

        def level(cell: str) -> str | None:
            text = cell if self._typed else tidy(cell)
            if text in missing and not (self._typed and files.na is None):
                return None
            self._note(text, files)
            return text

        codes, levels = recode(values, level)
        if pa.types.is_dictionary(values.type) and None not in levels:
            return values  # the file declares the order of the levels
        return pa.array(levels, pa.string()).take(codes)

    def _note(self, text: str, files: Files) -> None:
        key = text if files.case_sensitive else text.casefold()
        if key not in self._spellings:
            self._spellings[key] = text
            self._number_like += bool(_NUMBER_LIKE.fullmatch(text))
        elif self._spellings[key] != text:
            raise ValueError(
                f"{text!r} and {self._spellings[key]!r} differ only in letter case. Spell them alike or, "
                "if they are different things, say so with case_sensitive=True."
            )


class Target(Feature):
    remedy = "Correct the cell: labels must be all numbers, all true or false, or all words."

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        labels = super().read(values, files, decimal)
        with suppress(pa.ArrowInvalid):
            if not self._typed and labels.type == pa.float64():
                return labels.cast(pa.int64())  # refused unless all are whole
        return labels

    def _note(self, text: str, files: Files) -> None:
        if text in NA_WORDS and files.na is None and not self._typed:
            raise ValueError(
                f"{text!r} may be a class or a missing label. Say which: na={text!r} if it is missing, "
                "na='' if it is a class."
            )
        super()._note(text, files)


class Category(Feature):
    """Levels, whatever they look like."""

    def look_at(self, values: pa.ChunkedArray, files: Files, typed: bool) -> None:
        self._typed = typed
        self.kind = self.kind or Kind.CODE

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        if self.kind is Kind.CODE:
            if (codes := self._codes(values, files)) is not None:
                self._gave_numbers = True
                return codes
            self.kind = Kind.TEXT
        return self._levels(values if is_text(values.type) else values.cast(pa.string()), files)

    def _codes(self, values: pa.ChunkedArray, files: Files) -> Any:
        if self._typed:
            return None if is_text(values.type) else values
        missing = missing_texts(files.na, numbers=True)

        def code(cell: str) -> Any:
            if (text := cell.strip()) in missing:
                return None
            value = read_value(text)
            if isinstance(value, str) or str(value).lower() != text.lower() or not abs(value) < 2**63:
                raise ValueError  # 007 and 1.10 are not the codes 7 and 1.1
            return value

        with suppress(BadCell, pa.ArrowException):
            codes, levels = recode(values, code)
            return pa.array(levels, None if any(level is not None for level in levels) else pa.int64()).take(
                codes
            )
        return None


class Groups(Category):
    """Cluster identifiers, in which letter case counts."""

    def _note(self, text: str, files: Files) -> None:
        pass


class KnownLevels(ColumnReader):
    """The levels of a fitted model, whether this file holds them as text or as numbers."""

    def __init__(self, levels: Sequence[Any], remedy: str | None, *, unseen_is_first: bool = False) -> None:
        self._levels, self._remedy, self._unseen_is_first = list(levels), remedy, unseen_is_first
        self._textual = any(isinstance(level, str) for level in levels)
        self._places: dict[Any, int] = {level: place for place, level in enumerate(levels)}
        for place, level in enumerate(levels):
            if isinstance(level, str):
                self._places.setdefault(tidy(level), place)
                if str(value := read_value(level)).lower() == level.lower():
                    self._places.setdefault(value, place)

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        missing = missing_texts(files.na, numbers=not self._textual)

        levels = list(self._levels)

        def place(cell: Any) -> int | None:
            if cell is None or (isinstance(cell, float) and math.isnan(cell)):
                return None
            cell = cell if isinstance(cell, int | float) else str(cell)  # a model holds dates as text
            if isinstance(cell, str) and cell not in self._places:
                if (cell := tidy(cell)) in missing:
                    return None
                cell = cell if self._textual else read_value(cell.replace(decimal or ".", "."))
            if cell not in self._places and self._remedy is None:
                levels.append(cell)
                return len(levels) - 1
            if cell not in self._places and not self._unseen_is_first:
                raise ValueError(f"the model knows {listing(self._levels)}, but not {cell!r}. {self._remedy}")
            return self._places.get(cell, 0)

        codes, places = recode(values, place)
        return pa.DictionaryArray.from_arrays(
            pa.array(places, pa.int32()).take(codes),
            pa.array(levels if len(set(map(type, levels))) == 1 else list(map(str, levels))),
        )


def model_columns(encoding: Any, offset: str | None) -> dict[str, ColumnReader]:
    """The readers of the columns that a model scores. Unseen levels are left to the model."""
    return {
        name: KnownLevels(
            [*encoding.levels[name][:-1], *encoding.pooled.get(name, encoding.levels[name][-1:])], None
        )
        if name in encoding.levels
        else Numbers()
        for name in [*encoding.features, *filter(None, [offset])]
    }


def _sample(values: pa.ChunkedArray, files: Files) -> list[str]:
    """The first distinct texts that are not missing values."""
    missing = missing_texts(files.na, numbers=True)
    texts = values.unique()[:200].to_pylist()
    return [text.strip() for text in texts if text is not None and text.strip() not in missing]


def _all_booleans(texts: list[str]) -> bool:
    return bool(texts) and all(text.lower() in TRUTH for text in texts)


def _first_unparsed(texts: pa.ChunkedArray) -> int:
    low, high = 0, len(texts)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            texts[low:middle].cast(pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
