"""One column that is computed from others, such as log(income) or the mark of a missing value."""

from dataclasses import dataclass
from typing import Any, Self

from fastlogit.inputs.arrays import Array
from fastlogit.terms.expression import Expression
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import Columns, NumericTerm


@dataclass(frozen=True)
class Arithmetic(NumericTerm):
    kind = "arithmetic"
    name: str
    expression: Expression

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.expression.inputs

    @property
    def labels(self) -> list[str]:
        return [self.name]

    def fill(self, columns: Columns, out: Array) -> None:
        out[0] = self.expression.evaluate(columns)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"of": self.expression.to_json()}

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: Schema) -> Self:
        return cls(entry["name"], Expression.from_json(entry["of"], schema.numbers))
