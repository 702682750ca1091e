"""One factor of a formula, such as `age`, `log(income)` or `spline(age, df=4)`, read as data.

Python's parser gives the tree of a call. Only the nodes named here are taken from it, and none is run.
"""

import ast
import inspect
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NoReturn

from fastlogit.errors import InputError
from fastlogit.terms.expression import FUNCTIONS, Expression, column
from fastlogit.terms.kinds import OF_NUMBERS

_BIN_OPTIONS = ("max_bins", "min_share", "monotone", "cuts")
_OF_COLUMNS = {"C": ("baseline",), "bins": _BIN_OPTIONS, "woe": _BIN_OPTIONS}
_ELSEWHERE = {  # other libraries' names
    **dict.fromkeys(["ns", "bs", "cr", "s", "rcs", "poly"], "Use spline() for a curve."),
    **dict.fromkeys(["factor", "as.factor"], "Use C() for a category."),
    "cut": "Use bins().",
    "offset": "Pass the column's name as offset=.",
    "scale": "Columns need no scaling; for a penalty, pass standardize=True.",
}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.And: "and", ast.Or: "or"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
# R's spellings. Python would read the signs, but with another precedence.
_RESPELLED = {"^": "**", "&": " and ", "|": " or ", "TRUE": "True", "FALSE": "False", "NULL": "None"}
_WORDS = re.compile(
    r"""(?P<literal>"[^"]*"|'[^']*'|\.?\d[\d.]*(?:[eE][-+]?\d+)?|\b(?:True|False|None|and|or)\b(?!\.))"""
    r"|(?P<respelled>[\^&|]|\b(?:TRUE|FALSE|NULL)\b(?!\.))|`(?P<quoted>[^`]*)`|(?P<name>[\w.]+)"
)


@dataclass(frozen=True)
class Factor:
    function: str  # "column", "arithmetic", or one that makes a term
    expression: Expression
    options: tuple[tuple[str, Any], ...] = ()
    name: str = field(default="", compare=False)  # as it was written
    place: int = field(default=0, compare=False)  # in the formula

    @property
    def column(self) -> str:
        """Its first input."""
        return self.expression.inputs[0]


def column_factor(name: str, place: int = 0) -> Factor:
    return Factor("column", column(name), (), name, place)


def formula_error(formula: str, place: int, problem: str) -> InputError:
    start = max(0, place - 60)
    shown = re.sub(r"\s", " ", formula[start : place + 60])
    return InputError(f"{problem}\n    {shown}\n    {' ' * (place - start)}^")


def suggestion(name: str, known: Iterable[str]) -> str:
    folded = {own.casefold(): own for own in known}
    shuffled = [own for own in folded if sorted(own) == sorted(name.casefold())]
    close = get_close_matches(name.casefold(), shuffled or folded, 1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


class Call:
    """The call that lies in `formula[start:stop]`."""

    def __init__(self, formula: str, start: int, stop: int) -> None:
        self._formula, self._start, self._text = formula, start, formula[start:stop]
        self._names: dict[str, tuple[str, int]] = {}  # each stand-in's name, and its place

    def factor(self) -> Factor:
        source = f"I({self._text[1:-1]})" if self._text.startswith("{") else self._text
        try:
            node = ast.parse(_WORDS.sub(self._stand_in, source), mode="eval").body
            factor = self._factor(node)
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, OverflowError, MemoryError):
            self._refuse(None, f"{self._text} cannot be read. Put an odd column name in `backticks`.")
        if not factor.expression.inputs:
            self._refuse(None, f"{self._text} uses no column.")
        return factor

    def _stand_in(self, word: re.Match[str]) -> str:
        """A column may have a name that Python would not take, such as `class` or Sepal.Length."""
        if word.lastgroup in ("literal", "respelled"):
            return _RESPELLED.get(word[0], word[0])
        key = f"name{len(self._names)}"
        self._names[key] = word["name"] or word["quoted"], self._start + word.start()
        return key

    def _refuse(self, key: str | None, problem: str) -> NoReturn:
        raise formula_error(self._formula, self._names[key][1] if key else self._start, problem) from None

    def _function(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self._names[node.func.id][0].removeprefix("np.")
        return None

    def _factor(self, node: Any) -> Factor:
        function = self._function(node)
        if function in OF_NUMBERS:
            allowed = tuple(inspect.signature(OF_NUMBERS[function]).parameters)[1:]
        elif function in _OF_COLUMNS:
            allowed = _OF_COLUMNS[function]
        else:
            return Factor("arithmetic", self._expression(node), (), self._text, self._start)
        if not 1 <= len(node.args) <= 1 + len(allowed):
            self._refuse(None, f"{function}() takes one column, and then {', '.join(allowed)}.")
        options = {name: self._value(value) for name, value in zip(allowed, node.args[1:], strict=False)}
        for keyword in node.keywords:
            name = self._names[keyword.arg][0] if keyword.arg else "**"
            if name not in allowed or name in options:
                advice = suggestion(name, set(allowed) - {name})
                self._refuse(keyword.arg, f"{function}() takes {', '.join(allowed)}, once each.{advice}")
            options[name] = self._value(keyword.value)
        expression = self._expression(node.args[0])
        if function in _OF_COLUMNS and expression.operation != "column":
            self._refuse(None, f"{function}() takes the name of a column, not arithmetic.")
        return Factor(function, expression, tuple(sorted(options.items())), self._text, self._start)

    def _value(self, node: Any) -> Any:
        """An option: a constant, or a list of values."""
        if isinstance(node, ast.List | ast.Tuple) or self._function(node) == "c":
            return tuple(map(self._value, node.args if isinstance(node, ast.Call) else node.elts))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and _is_number(node.operand):
            return -self._value(node.operand)
        if not isinstance(node, ast.Constant):
            key = node.id if isinstance(node, ast.Name) else None
            self._refuse(key, "An option must be written out: a number, a text in quotes, or a list of them.")
        return node.value

    def _expression(self, node: Any) -> Expression:
        if isinstance(node, ast.Name):
            return column(self._names[node.id][0])
        if _is_number(node):
            return Expression("number", (float(node.value),))
        if (function := self._function(node)) is not None:
            return self._applied(function, node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            inner = self._expression(node.operand)
            return Expression("negative", (inner,)) if isinstance(node.op, ast.USub) else inner
        operator: Any = getattr(node, "op", None)
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            operator, operands = node.ops[0], [node.left, *node.comparators]
        else:
            operands = [node.left, node.right] if isinstance(node, ast.BinOp) else getattr(node, "values", [])
        if type(operator) not in _OPERATORS:
            self._refuse(
                None,
                f"{self._text} is not a formula's arithmetic, which takes numbers, columns of numbers, "
                f"+ - * / **, comparisons, & and |, and {', '.join(FUNCTIONS)}.",
            )
        result, *others = map(self._expression, operands)
        for other in others:
            result = Expression(_OPERATORS[type(operator)], (result, other))
        return result

    def _applied(self, function: str, node: Any) -> Expression:
        known = [*FUNCTIONS, "I", *OF_NUMBERS, *_OF_COLUMNS]
        if function in OF_NUMBERS or function in _OF_COLUMNS:
            self._refuse(node.func.id, f"{function}() cannot be used inside another function.")
        if function not in known:
            advice = f" {_ELSEWHERE[function]}" if function in _ELSEWHERE else suggestion(function, known)
            self._refuse(node.func.id, f"A formula has no {function}(), only {', '.join(known)}.{advice}")
        if len(node.args) != 1 or node.keywords:
            self._refuse(node.func.id, f"{function}() takes one argument.")
        inner = self._expression(node.args[0])
        return inner if function == "I" else Expression(function, (inner,))


def _is_number(node: Any) -> bool:
    value = node.value if isinstance(node, ast.Constant) else None
    return isinstance(value, int | float) and math.isfinite(value)
