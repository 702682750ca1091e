"""Small pieces of sqlglot's trees. Users' names and levels enter only through `name` and `text`."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from sqlglot import exp

from fastlogit.errors import InputError

Sql: TypeAlias = Any  # a node of sqlglot's; where one is taken, a plain number will do

_OPERATORS = {
    **{"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div, "and": exp.And, "or": exp.Or},
    **{"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE, "==": exp.EQ, "!=": exp.NEQ},
}


def name(value: str) -> Sql:
    return exp.to_identifier(_writable(value), quoted=True)


def text(value: str) -> Sql:
    return exp.Literal.string(_writable(value))


def _writable(value: str) -> str:
    if "\0" in value:
        raise InputError(f"SQL cannot hold the NUL character in {value!r}. Remove it and fit again.")
    return value


def node(value: Sql) -> Sql:
    """A float has an exponent, or DuckDB would read it as a decimal and round it otherwise."""
    if isinstance(value, int):
        return exp.Literal.number(value)
    if not isinstance(value, float):
        return value
    # SQLite can misread the shortest 16 digits by one bit, which at a cut is another bin.
    size = abs(value)
    digits = f"{size:.15g}" if float(f"{size:.15g}") == size else f"{size:.17g}"
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def op(left: Sql, operator: str, right: Sql) -> Sql:
    left, right = (exp.Paren(this=own) if isinstance(own, exp.Binary) else node(own) for own in (left, right))
    built = _OPERATORS[operator](this=left, expression=right)
    if operator == "/":
        built.set("typed", True)  # both sides are doubles already
    return built


def joined(operator: str, operands: Sequence[Sql]) -> Sql:
    """As a balanced tree: databases limit how deep an expression may be."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    return op(joined(operator, operands[:half]), operator, joined(operator, operands[half:]))


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql = None) -> Sql:
    """The value of the first condition that holds; by default NULL."""
    ifs = [exp.If(this=condition, true=node(value)) for condition, value in branches]
    return exp.Case(ifs=ifs, default=node(otherwise)) if ifs else node(otherwise)


def among(value: Sql, options: Iterable[Sql]) -> Sql:
    return exp.In(this=value, expressions=list(map(node, options)))


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def is_known(value: Sql) -> Sql:
    return exp.Not(this=is_null(value))


def size(value: Sql) -> Sql:
    return exp.Abs(this=node(value))


def cast(value: Sql, to: str = "double") -> Sql:
    return exp.Cast(this=node(value), to=exp.DataType.build(to))
