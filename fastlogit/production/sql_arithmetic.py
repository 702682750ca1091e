"""Arithmetic that never stops a query: NULL where NumPy gives NaN or infinity, and 0 where it underflows.

Each function takes named values or numbers, which are finite or NULL.
"""

import sys
from collections.abc import Callable
from functools import partial

from sqlglot import exp

from fastlogit.production.sql_trees import Sql, case, cast, node, op, size

LARGEST = sys.float_info.max
LARGEST_PART = 1e304  # of a score, so that thousands can be added
_LEAST_PART = 1e-300
_LEAST_LOG, _LARGEST_LOG = -744.0, 709.78


def within(value: Sql, least: float, largest: float, result: Sql) -> Sql:
    """`result` for a value of such a size; 0 for a smaller one, and NULL for a larger."""
    least, largest = max(least, sys.float_info.min), min(largest, LARGEST)
    return case([(op(size(value), "<", least), 0.0), (op(size(value), "<=", largest), result)])


def scaled(value: Sql, coef: float) -> Sql:
    """A part of a score."""
    factor = abs(coef) or 1.0
    return within(value, _LEAST_PART / factor, LARGEST_PART / factor, op(coef, "*", value))


def _exponential(a: Sql) -> Sql:
    return _if_in_range(a, exp.Exp(this=node(a)))


def product(a: Sql, b: Sql) -> Sql:
    return _if_in_range(op(_log_size(a), "+", _log_size(b)), op(a, "*", b))


def _if_in_range(log_size: Sql, result: Sql) -> Sql:
    branches = [(op(log_size, "<", _LEAST_LOG), 0.0), (op(log_size, ">", _LARGEST_LOG), exp.Null())]
    return case(branches, result)


def _unless_zero(a: Sql) -> Sql:
    return exp.Nullif(this=node(a), expression=node(0))


def _log_size(a: Sql) -> Sql:
    return exp.Ln(this=_unless_zero(size(a)))


def _only(a: Sql, comparison: str, limit: int) -> Sql:
    return case([(op(a, comparison, limit), a)])


def _sum(operator: str, a: Sql, b: Sql) -> Sql:
    fits = op(op(size(a), "<=", LARGEST / 2), "and", op(size(b), "<=", LARGEST / 2))
    return case([(fits, op(a, operator, b))])


def _quotient(a: Sql, b: Sql) -> Sql:
    return _if_in_range(op(_log_size(a), "-", _log_size(b)), op(a, "/", _unless_zero(b)))


def _power(a: Sql, b: Sql) -> Sql:
    # Beyond these sizes an exponent's effect is settled, and its product with a logarithm could fail.
    limited = case(
        [(op(b, ">", 1e30), 1e30), (op(b, "<", -1e30), -1e30), (op(size(b), "<", 1e-30), 0.0)], otherwise=b
    )
    no_value = op(
        op(op(a, "==", 0), "and", op(b, "<", 0)),
        "or",
        op(op(a, "<", 0), "and", op(b, "!=", exp.Floor(this=node(b)))),
    )
    result = _if_in_range(op(limited, "*", _log_size(a)), exp.Pow(this=node(a), expression=node(b)))
    return case([(no_value, exp.Null())], result)


def _log1p(a: Sql) -> Sql:
    """The second factor makes up for the rounding of 1 + a."""
    rounded = op(1, "+", _only(a, ">", -1))
    result = op(exp.Ln(this=rounded), "*", op(a, "/", _unless_zero(op(rounded, "-", 1))))
    return case([(op(size(a), "<", 1e-15), a)], result)


def _truth(condition: Sql) -> Sql:
    return cast(case([(condition, 1), (exp.Not(this=exp.Paren(this=condition)), 0)]))


def _compared(operator: str, a: Sql, b: Sql) -> Sql:
    return _truth(op(a, operator, b))


def _at_least(count: int, a: Sql, b: Sql) -> Sql:
    """By counting, since SQL's own AND and OR would hide a NULL."""
    return _compared(">=", op(_compared("!=", a, 0), "+", _compared("!=", b, 0)), count)


# One for each of `terms.expression.OPERATIONS`.
OPERATIONS: dict[str, Callable[..., Sql]] = {
    "log": lambda a: exp.Ln(this=_only(a, ">", 0)),
    "log1p": _log1p,
    "sqrt": lambda a: exp.Sqrt(this=_only(a, ">=", 0)),
    "exp": _exponential,
    "abs": size,
    "negative": lambda a: exp.Neg(this=a),
    "+": partial(_sum, "+"),
    "-": partial(_sum, "-"),
    "*": product,
    "/": _quotient,
    "**": _power,
    **{operator: partial(_compared, operator) for operator in ("<", "<=", ">", ">=", "==", "!=")},
    "and": partial(_at_least, 2),
    "or": partial(_at_least, 1),
}
