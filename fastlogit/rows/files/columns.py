"""From a file's column to numbers or levels. Nothing is guessed: a doubtful cell is an error."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from enum import Enum, auto
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.errors import listing
from fastlogit.inputs.features import as_level
from fastlogit.inputs.marks import TRUTH
from fastlogit.rows.files.cells import (
    DOUBTFUL,
    BadCell,
    coded_texts,
    converted,
    decoded,
    is_text,
    missing_texts,
    read_value,
    recode,
    tidy,
)
from fastlogit.rows.files.numbers import NUMBER_LIKE, UNITS, contains, first_unparsed, plainly
from fastlogit.rows.files.source import Files, ReadAgain

_SAMPLED_TEXTS = 200


class Kind(Enum):
    NUMBER = auto()
    BOOLEAN = auto()
    CODE = auto()  # levels that are all plainly written numbers, and so sort as numbers
    TEXT = auto()


class Numbers:
    """Reads one column of numbers or booleans, batch after batch."""

    kind: Kind | None = None
    unit: str | None = None  # the sign that all its numbers have
    remedy = "Else correct the cell, or empty it."

    def __init__(self, shares: bool = False) -> None:
        self._shares = shares  # whether 5% is 0.05, rather than 5 in the unit %

    def look_at(self, values: pa.ChunkedArray, files: Files, typed: bool) -> None:
        """Settle `kind`, if that is still open. Only a `typed` file tells text from numbers itself."""
        if self.kind is None and is_text(values.type):
            self.kind = Kind.BOOLEAN if _all_booleans(_sample(values, files)) else Kind.NUMBER

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        if not is_text(values.type):
            convert = pa.types.is_null(values.type) or pa.types.is_decimal(values.type)
            return values.cast(pa.float64()) if convert else values
        missing = missing_texts(files.na)
        if self.kind is Kind.BOOLEAN:
            codes, truths = recode(values, lambda text: self._boolean(text.strip(), missing))
            return pa.array(truths, pa.bool_()).take(codes)
        values = values.cast(pa.string())
        with suppress(pa.ArrowInvalid):
            if not (files.na or self.unit) and (decimal == "." or not contains(values, ".")):
                numbers, self.unit = values.cast(pa.float64()), ""
                return numbers
        text = pc.utf8_trim_whitespace(values)
        text = pc.if_else(pc.is_in(text, pa.array(missing)), None, text)
        plain = plainly(text, decimal)
        try:
            numbers = plain.cast(pa.float64())
        except pa.ArrowInvalid:
            row = first_unparsed(plain)
            raise BadCell(row, self._explain(text[row].as_py())) from None
        units = pc.replace_substring_regex(text, f"[^{UNITS}]+", "")
        self.unit = pc.first(units).as_py() if self.unit is None else self.unit
        if (row := pc.index(pc.not_equal(units, self.unit or ""), True).as_py()) >= 0:
            raise BadCell(
                row, f"{text[row].as_py()!r} differs in its unit from the cells above. Write them alike."
            )
        return pc.divide(numbers, 100) if self._shares and self.unit == "%" else numbers

    def _boolean(self, text: str, missing: list[str]) -> bool | None:
        if text not in missing and text.lower() not in TRUTH:
            raise ValueError(f"{text!r} is neither true nor false, unlike the cells above. Correct the cell.")
        return None if text in missing else TRUTH[text.lower()]

    def _explain(self, text: str) -> str:
        if not NUMBER_LIKE.fullmatch(text):
            return f"{text!r} is not a plain number. If it means missing, pass na={text!r}. {self.remedy}"
        if "." in text or "," in text:
            mark = "Name the decimal mark with decimal='.' or decimal=','."
            return f"{text!r} is ambiguous, or unlike the other numbers. {mark} {self.remedy}"
        return f"{text!r} is a date or a malformed number. Convert the column to numbers. {self.remedy}"


class Feature(Numbers):
    """Numbers if at least half of the distinct values look like numbers; otherwise levels."""

    remedy = "Else correct the cell, list the column in categorical=, or leave it out with exclude=."

    def __init__(self, shares: bool = False) -> None:
        super().__init__(shares)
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
            numbers = 2 * sum(bool(NUMBER_LIKE.fullmatch(text)) for text in sample) >= len(sample)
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
                row for row, text in enumerate(levels.to_pylist()) if NUMBER_LIKE.fullmatch(text or "")
            )
            words = [text for text in self._spellings.values() if not NUMBER_LIKE.fullmatch(text)]
            raise BadCell(
                row,
                f"numbers begin here, after words such as {listing(words, 3)}. "
                f"If those mean missing, pass na={words[:3]}. {self.remedy}",
            )
        return levels

    def _levels(self, values: pa.ChunkedArray, files: Files) -> Any:
        if self._gave_numbers:
            self._gave_numbers = False
            raise ReadAgain
        missing = missing_texts(files.na, numbers=False)

        def level(cell: str) -> str | None:
            text = cell if self._typed else tidy(cell)
            if text in DOUBTFUL and text in missing and text not in (files.na or ()):
                raise ValueError(
                    f"{text!r} may be a real value or a missing one. Say which: na={text!r} if it is "
                    "missing, na='' if it is real."
                )
            if text in missing and (text or not self._typed or files.na):
                return None
            self._note(text, files)
            return text

        codes, levels = recode(values, level)
        if pa.types.is_dictionary(values.type) and None not in levels:
            return values  # the file declares the order of the levels
        return coded_texts(codes, levels)

    def _note(self, text: str, files: Files) -> None:
        key = text if files.case_sensitive else text.casefold()
        if key not in self._spellings:
            self._spellings[key] = text
            self._number_like += bool(NUMBER_LIKE.fullmatch(text))
        elif self._spellings[key] != text:
            raise ValueError(
                f"{text!r} and {self._spellings[key]!r} differ only in letter case. Spell them alike or, "
                "if they are different things, say so with case_sensitive=True."
            )


class Target(Feature):
    remedy = "Labels must be all numbers, all true or false, or all words."

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        labels = super().read(values, files, decimal)
        labels = labels if pa.types.is_dictionary(values.type) else decoded(labels)
        with suppress(pa.ArrowInvalid):
            if not self._typed and labels.type == pa.float64():
                return labels.cast(pa.int64())  # refused unless all are whole
        return labels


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
        missing = missing_texts(files.na)

        def code(cell: str) -> Any:
            if (text := cell.strip()) in missing:
                return None
            value = read_value(text)
            if isinstance(value, str) or str(value).lower() != text.lower() or not abs(value) < 2**63:
                raise ValueError  # 007 and 1.10 are not the codes 7 and 1.1
            return value

        with suppress(BadCell, pa.ArrowException):
            codes, levels = recode(values, code)
            return pa.array(levels, None if set(levels) - {None} else pa.int64()).take(codes)
        return None


class Groups(Category):
    """Cluster identifiers, in which letter case counts."""

    def _note(self, text: str, files: Files) -> None:
        pass


class KnownLevels(Numbers):
    """The levels of a fitted model, whether this file holds them as text, as numbers or as times.

    `unseen` gives the level for a value that is none of them, or raises ValueError.
    """

    kind = Kind.TEXT

    def __init__(self, levels: Sequence[Any], unseen: Callable[[Any], Any] = lambda value: value) -> None:
        self._unseen, self.unseen_rows = unseen, 0
        self._textual = any(isinstance(level, str) for level in levels)
        self._known = {level: level for level in levels}
        for level in levels:
            for alias in (tidy(level), _meaning(level)) if isinstance(level, str) else ():
                self._known.setdefault(alias, level)

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        missing = missing_texts(files.na, numbers=not self._textual)
        marks = set(map(read_value, files.na or ()))

        def match(cell: Any) -> Any:
            cell = as_level(cell)
            if isinstance(cell, str) and cell not in self._known:
                if (cell := tidy(cell)) in missing:
                    return None
                if cell not in self._known:
                    cell = _meaning(cell) if self._textual else read_value(cell.replace(decimal or ".", "."))
            return None if cell != cell or (cell in marks and cell not in self._known) else cell

        # A dictionary may list far more values than these rows have, and each costs a call.
        is_brief = pa.types.is_dictionary(values.type) and all(
            len(chunk.dictionary) <= len(self._known) for chunk in values.chunks
        )
        codes, cells = recode(values if is_brief and is_text(values.type) else decoded(values), match)
        new = [cell is not None and cell not in self._known for cell in cells]
        if any(new):
            self.unseen_rows += pc.sum(pa.array(new).take(codes)).as_py() or 0
        levels = converted(
            codes, cells, lambda cell: self._known[cell] if cell in self._known else self._unseen(cell)
        )
        if len({isinstance(level, str) for level in levels if level is not None}) > 1:
            levels = [level if level is None else str(level) for level in levels]
        if all(isinstance(level, str | None) for level in levels) and any(levels):
            return coded_texts(codes, levels)
        return pa.array(levels, None if set(levels) - {None} else pa.string()).take(codes)


class Shares(Numbers):
    """A column that lay between -1 and 1 in the fit, so that 83.7% cannot be read as 83.7."""

    def read(self, values: pa.ChunkedArray, files: Files, decimal: str | None) -> Any:
        numbers = super().read(values, files, decimal)
        if self.unit == "%" and (pc.approximate_median(pc.abs(numbers)).as_py() or 0) > 1:
            row = pc.index(pc.greater(pc.abs(numbers), 1), True).as_py()
            problem = "is a percentage, but the model was fitted on numbers up to 1"
            raise BadCell(row, f"{values[row].as_py()!r} {problem}. Write the column as it was for the fit.")
        return numbers


def model_columns(
    known: Mapping[str, list[Any] | None], offset: str | None, shares: Collection[str] = ()
) -> dict[str, Numbers]:
    """The readers of a model's columns, from each category's values. Unseen levels are left to the model."""
    known = {**known, offset: known.get(offset)} if offset else known
    return {
        name: KnownLevels(values) if values is not None else Shares() if name in shares else Numbers()
        for name, values in known.items()
    }


def _meaning(text: str) -> Any:
    """The number or time that a text spells, unless that would lose something, as from 007."""
    if not isinstance(value := read_value(text), str) and str(value).lower() == text.lower() != "nan":
        return value
    with suppress(ValueError):
        return as_level(datetime.fromisoformat(text)) if ":" in text else text
    return text


def _sample(values: pa.ChunkedArray, files: Files) -> list[str]:
    """The first distinct texts that are not missing values."""
    missing = missing_texts(files.na)
    texts = values.unique()[:_SAMPLED_TEXTS].to_pylist()
    return [text.strip() for text in texts if text is not None and text.strip() not in missing]


def _all_booleans(texts: list[str]) -> bool:
    return bool(texts) and all(text.lower() in TRUTH for text in texts)
