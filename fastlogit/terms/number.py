"""A column of numbers, as it is."""

from dataclasses import dataclass
from typing import Any

from fastlogit.inputs.arrays import Array
from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import Columns, NumericTerm


@dataclass(frozen=True)
class Number(NumericTerm):
    kind = "number"
    name: str

    @property
    def labels(self) -> list[str]:
        return [self.name]

    def fill(self, columns: Columns, out: Array) -> None:
        out[0] = columns[self.name]

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: Schema) -> "Number":
        if entry["name"] not in schema.numbers:
            raise ValueError("wrong terms")
        return cls(entry["name"])


class FilledNumber(Arithmetic, Number):
    """With its mean for missing or special values."""

    kind = "filled"
