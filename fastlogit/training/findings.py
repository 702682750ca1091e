"""Everything that is wrong with the columns of a fit, in one error with one remedy."""

import math
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fastlogit.errors import InputError, listing
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.marks import marks_among, number_in
from fastlogit.inputs.missing import column_place, describe_faults, fault_error, merge_faults
from fastlogit.inputs.tally import Tally, tally_of
from fastlogit.rows.parts import Parts
from fastlogit.terms.category import MISSING
from fastlogit.training.batch import Batch
from fastlogit.training.survey import Survey

_LEAST_IDENTIFIERS, _IDENTIFIER_SHARE = 20, 0.9  # of the rows, each with a text of its own
_DECORATION = str.maketrans("", "", "$€£%,")


@dataclass
class Findings:
    sentences: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)

    def refuse(self, name: str, sentence: str) -> None:
        self.sentences.append(sentence)
        self.exclude.append(name)


def check_columns(
    batches: Parts, survey: Survey, orders: Mapping[str, Any], na: Sequence[str] | None, counts: bool
) -> None:
    """`orders` has the columns that the user calls categories."""
    if not (survey.levels or survey.faulty) and survey.classes.weights.keys() <= {0, 1}:
        return  # there is no text
    found = Findings()
    for name, sentence in survey.notes.refused.items():
        found.refuse(name, sentence)
    tallies: Mapping[Any, Tally] = {**survey.levels, None: survey.classes}
    if survey.faulty:
        tallies = batches.total(_tallies, _merge_tallies)
    for name, tally in tallies.items():
        levels = tally.with_weight(without=(None, MISSING))
        if name is not None and name not in orders and not tally.typed:
            rows = sum((tally.weights if counts else tally.rows).values())
            if _note_numbers(found, name, levels) or _note_identifier(found, name, levels, rows):
                continue
        if na is None and orders.get(name) is None and (marks := marks_among(levels)):
            what = "class" if name is None else "level"
            found.sentences.append(
                f"{'y' if name is None else f'Column {name!r}'} has {listing(marks)}, which may be a {what} "
                f"or a missing value; na=[] says that it is a {what}."
            )
            found.marks += marks
    if found.marks:
        found.marks = [*(na or ()), *found.marks, *(mark for _, mark in survey.notes.marks)]
    if found.sentences or survey.faulty:
        raise columns_error(batches, found)


def columns_error(batches: Parts, found: Findings, can_drop: bool = True) -> InputError:
    """The findings, and with them the missing and infinite values."""
    faults, rows = batches.total(Batch.faults, merge_faults), sum(batches.gather(_rows))
    for name in dict.fromkeys(name for names in batches.gather(_names) for name in names):
        empty = faults.get((column_place(name), "missing"))
        if empty and empty.count == rows and name not in found.exclude:
            found.refuse(name, f"Column {name!r} has only missing values.")
    gone = set(map(column_place, found.exclude))
    faults = {key: fault for key, fault in faults.items() if key[0] not in gone}
    causes = [
        f"{'y' if name is None else f'Column {name!r}'} holds numbers, apart from {mark!r}, which is missing."
        for name, mark in batches.total(_marks, operator.or_)
        if ("y" if name is None else column_place(name), "missing") in faults
    ]
    if not found.sentences:
        if can_drop:
            return InputError(" ".join([*causes, str(fault_error(faults, can_drop))]))
        return InputError(
            f"There are no rows to fit: each has a missing value. {describe_faults(faults)}. "
            "Fill them, or leave columns out with exclude=."
        )
    arguments = [f"exclude={found.exclude!r}"] * bool(found.exclude)
    arguments += [f"na={list(dict.fromkeys(found.marks))!r}"] * bool(found.marks)
    arguments += ['missing="drop"'] * (bool(found.marks) or any(what == "missing" for _, what in faults))
    lines = found.sentences + causes + ([f"{describe_faults(faults)}."] if faults else [])
    infinite = ", and replace the infinite values" * any(what == "infinite" for _, what in faults)
    lines.append(
        f"To fit without {'these' if len(lines) > 1 else 'it'}, pass {', '.join(arguments)}{infinite}."
    )
    return InputError(("\n" if len(lines) > 2 else " ").join(lines))


def _rows(batch: Batch) -> int:
    return batch.features.rows


def _marks(batch: Batch) -> dict[tuple[str | None, str], None]:
    return batch.notes.marks


def _names(batch: Batch) -> list[str]:
    return batch.features.names or []


def _tallies(batch: Batch) -> dict[str | None, Tally]:
    columns: dict[str | None, Any] = {None: batch.y}
    columns.update(batch.features.columns or {})
    return {name: tally_of(column, None) for name, column in columns.items() if isinstance(column, Coded)}


def _merge_tallies(tallies: dict[Any, Tally], later: dict[Any, Tally]) -> dict[Any, Tally]:
    for name, tally in later.items():
        if tallies.setdefault(name, tally) is not tally:
            tallies[name].merge(tally)
    return tallies


def _note_identifier(found: Findings, name: str, levels: Collection[Any], rows: float) -> bool:
    if len(levels) < _LEAST_IDENTIFIERS or len(levels) <= _IDENTIFIER_SHARE * rows:
        return False
    found.refuse(
        name,
        f"Column {name!r} looks like an identifier: nearly every row has its own text "
        f"({len(levels):,} values). If it is a category, list it in categorical=.",
    )
    return True


def _note_numbers(found: Findings, name: str, levels: Collection[Any]) -> bool:
    numbers: list[Any] = []
    words: list[Any] = []
    for level in levels:
        (numbers if _is_amount(str(level)) else words).append(level)
        if len(words) > max(3, len(levels) // 20):
            return False
    texts = [number for number in numbers if words or isinstance(number, str)]
    decimals = any(mark in str(number).removesuffix(".0") for number in texts for mark in ".,")
    if not ((words and len(numbers) >= (2 if decimals else 5)) or (decimals and len(numbers) > 10)):
        return False
    cause = f"apart from {listing(words)}" if words else "stored as text"
    sentence = (
        f"Column {name!r} holds numbers, {cause}. Convert it to numbers, "
        "or list it in categorical= if it is a category."
    )
    if words and all(number_in(number) is not None for number in numbers):
        found.sentences.append(sentence)
        found.marks += map(str, words)
    else:
        found.refuse(name, sentence)
    return True


def _is_amount(text: str) -> bool:
    try:
        return math.isfinite(float(text.translate(_DECORATION)))
    except ValueError:
        return False
