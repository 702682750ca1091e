"""The columns of a raw table, read as `Schema.read` reads them, whatever their types in the database."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from fastlogit.errors import InputError
from fastlogit.inputs.marks import MARKS_AMONG_NUMBERS, number_in
from fastlogit.inputs.matching import kind_of_level, meaning
from fastlogit.model.record import Record
from fastlogit.production.sql_arithmetic import LARGEST
from fastlogit.production.sql_steps import Steps
from fastlogit.production.sql_trees import Sql, among, case, cast, is_known, is_null, joined, op, size, text
from fastlogit.terms.category import MISSING, POOLED, Category

_NUMBER = r"^ *[-+]?(([0-9]{1,99}[.]?[0-9]{0,99}|[.][0-9]{1,99})([eE][-+]?[0-9]{1,2})?|NaN|Infinity) *$"
_EXACT_WHOLE = 2**53


class Inputs:
    def __init__(self, model: Record, steps: Steps, unseen: str) -> None:
        self.steps, self.schema, self._unseen = steps, model.spec.schema, unseen
        self._ranges = {} if model.extents is None else dict(zip(model.features, model.extents, strict=True))
        self._marked_numbers = [float(n) for n in map(number_in, self.schema.na) if n is not None]
        self.readable: dict[str, Sql] = {}  # conditions without which a row has no score

    def finite(self, column: str) -> Sql:
        """NULL unless it is a finite number."""
        value = self._number(column)
        return self.steps.let(case([(op(size(value), "<=", LARGEST), value)]))

    def number_or_gap(self, column: str) -> Sql:
        """NULL where it is missing, for terms that score such rows. Other text must not pass for a gap."""
        raw, marks = self.steps.source(column), self.schema.na
        trimmed = exp.Trim(this=cast(raw, "text"))
        marked = (
            among(trimmed, map(text, ["", *marks]))
            if marks
            else among(exp.Lower(this=trimmed), map(text, sorted(MARKS_AMONG_NUMBERS)))
        )
        is_fine = joined("or", [is_null(raw), is_known(self._double(column)), marked])
        self.readable[column] = op(self.steps.let(case([(is_fine, 1)], 0)), "==", 1)
        return self._number(column)

    def _number(self, column: str) -> Sql:
        value = self.steps.let(self._double(column))
        # This is false for NaN, also where NaN equals itself and is above all numbers.
        is_number = op(op(value, "<=", 0), "or", op(exp.Neg(this=value), "<", 0))
        is_feature = column in self.schema.features
        marks = [(op(value, "==", mark), exp.Null()) for mark in self._marked_numbers if is_feature]
        return self.steps.let(case([*marks, (is_number, value)]))

    def _double(self, column: str) -> Sql:
        """NULL for text that is no number, which SQLite would read as 0 and PostgreSQL would stop at."""
        raw, may_be_flag = self.steps.source(column), self._may_be_flag(column)
        as_text, value = cast(raw, "text"), cast(raw)
        if self.steps.dialect == "sqlite":
            is_whole = op(exp.Anonymous(this="TYPEOF", expressions=[raw]), "==", text("integer"))
            value = case([(op(is_whole, "or", op(raw, "==", value)), value)])
        elif self.steps.dialect == "postgres":
            kind = exp.Anonymous(this="PG_TYPEOF", expressions=[raw])
            if may_be_flag:  # a cast from boolean to double is an error even in a branch that no row takes
                is_real = op(kind, "==", exp.Anonymous(this="PG_TYPEOF", expressions=[cast(0, "float")]))
                value = case([(is_real, cast(cast(as_text, "float")))], cast(as_text))
            is_text = among(kind, map(text, ("text", "varchar", "bpchar")))
            is_number = exp.RegexpLike(this=as_text, expression=text(_NUMBER))
            value = case([(op(is_text, "and", exp.Not(this=is_number)), exp.Null())], value)
        else:
            value = exp.TryCast(this=raw, to=exp.DataType.build("double"))
        if not may_be_flag or self.steps.dialect == "duckdb":
            return value
        words = [
            (op(exp.Lower(this=as_text), "==", text(word)), n) for n, word in enumerate(("false", "true"))
        ]
        return case(words, value)

    def _may_be_flag(self, column: str) -> bool:
        """A model does not know which of its numbers came as booleans."""
        if category := self.schema.categories.get(column):
            return all(level in (0, 1) for level in category.known_values if not isinstance(level, str))
        return column not in self._ranges or {*self._ranges[column][::2]} <= {0, 1}

    def by_level(self, category: Category, group_of_level: Sequence[int], values: Sequence[Sql]) -> Sql:
        """The value of the row's group of levels."""
        as_text = self.steps.let(cast(self.steps.source(category.name), "text"))
        words: dict[int, list[Sql]] = {}
        numbers: dict[int, list[float]] = {}
        for level, place in _spellings(category).items():
            if isinstance(level, str) or (isinstance(level, int) and abs(level) >= _EXACT_WHOLE):
                words.setdefault(group_of_level[place], []).append(text(str(level)))
            else:
                numbers.setdefault(group_of_level[place], []).append(float(level))
        branches = [(among(as_text, own), values[group]) for group, own in words.items()]
        gaps = [is_null(as_text)]
        if self.schema.na:
            gaps.append(among(exp.Trim(this=as_text), map(text, self.schema.na)))
        if numbers:
            number = self._number(category.name)
            branches += [(among(number, own), values[group]) for group, own in numbers.items()]
            gaps.append(op(is_null(number), "and", is_known(self.steps.let(self._double(category.name)))))
        stand_in = self._stand_in(category)
        missing = category.place_of(MISSING)
        missing = stand_in if missing is None else missing
        if missing is None or category.name not in self.schema.gapped:
            if_missing = exp.Null()
        else:
            if_missing = values[group_of_level[missing]]
        otherwise = None if stand_in is None else values[group_of_level[stand_in]]
        return case([(joined("or", gaps), if_missing), *branches], otherwise)

    def _stand_in(self, category: Category) -> int | None:
        """The place of the level as which an unseen one is scored."""
        if self._unseen == "other":
            return category.place_of(POOLED)
        return 0 if self._unseen == "baseline" else None


def _spellings(category: Category) -> dict[Any, int]:
    """The place of each value that the fit saw, and of the other ways in which a database may hold it."""
    places: dict[Any, Any] = {
        level: category.place_of(level) for level in [*category.levels, *category.pooled]
    }
    if any(isinstance(level, float) and not np.isfinite(level) for level in places):
        raise InputError(f"Column {category.name!r} has an infinite level. Give it as text and fit again.")
    for level, place in list(places.items()):
        if isinstance(level, float) and abs(level) < 2**24:
            for other in (meaning(level), float(np.float32(level))):
                if meaning(other) == meaning(level):
                    places.setdefault(other, place)
        elif kind_of_level(level) == "times":
            time = meaning(level).isoformat(" ")
            short = time.rstrip("0") if "." in time else time.removesuffix(" 00:00:00")
            for other in (time, time.replace(" ", "T"), short):
                places.setdefault(other, place)
    return places
