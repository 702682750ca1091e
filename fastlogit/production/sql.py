"""A model as one SELECT that gives its probabilities from the raw table."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import Dialects, NormalizationStrategy

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_number, choice
from fastlogit.model.record import Record
from fastlogit.model.scoring import UNSEEN
from fastlogit.production.limits import check_exportable
from fastlogit.production.sql_arithmetic import LARGEST_PART, scaled
from fastlogit.production.sql_inputs import Inputs
from fastlogit.production.sql_steps import Steps
from fastlogit.production.sql_terms import part
from fastlogit.production.sql_trees import Sql, case, cast, joined, op
from fastlogit.terms.spec import INTERCEPT
from fastlogit.terms.weights import design_columns

_CERTAIN = 700  # log-odds beyond which EXP would soon fail, and a probability is within 1e-304 of 0 or 1
_OTHER_NAMES = {"postgresql": "postgres"}


def to_sql(
    model: Record, table: str | Sequence[str], dialect: str, keep: Sequence[str], offset: Any, unseen: str
) -> str:
    check_exportable(model, "SQL")
    dialect = _OTHER_NAMES.get(str(dialect).lower(), str(dialect).lower())
    steps = Steps(_table_parts(table), choice(dialect, "dialect", [d.value for d in Dialects if d.value]))
    inputs = Inputs(model, steps, choice(unseen, "unseen", UNSEEN))
    _check_case(model.features, dialect)
    offsets = _offsets(model, inputs, offset)
    scores = [_score(model, inputs, coef, offsets) for coef in model.centred_coef]
    if len(model.labels) == 2:
        outputs = {"probability": _sigmoid(scores[0])}
    else:
        shares = _ordered(steps, scores[0], model.cutpoints) if model.ordinal else _softmax(steps, scores)
        outputs = {f"probability_{label}": own for label, own in zip(model.labels, shares, strict=True)}
    keep = [keep] if isinstance(keep, str) else list(keep)
    if clashes := [name for name in keep if name in outputs]:
        raise InputError(f"The query has its own {listing(clashes)}. Take that out of keep=.")
    return steps.select({name: steps.source(name) for name in keep} | outputs)


def _table_parts(table: Any) -> list[str]:
    parts = table.split(".") if isinstance(table, str) else table
    if not isinstance(parts, list | tuple) or not 1 <= len(parts) <= 3 or not all(map(_is_name, parts)):
        raise InputError(
            f"table must be a name such as 'loans' or 'risk.loans', or a list of its parts, not {table!r}."
        )
    return list(parts)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _check_case(columns: list[str], dialect: str) -> None:
    """Such a database would give both names the same column."""
    own = Dialect.get_or_raise(dialect)
    if own.normalization_strategy is NormalizationStrategy.CASE_INSENSITIVE:
        counts = Counter(name.encode().lower() for name in columns)
        if alike := [name for name in columns if counts[name.encode().lower()] > 1]:
            raise InputError(
                f"{dialect} cannot tell the columns {listing(alike)} apart. Rename and fit again."
            )


def _offsets(model: Record, inputs: Inputs, offset: Any) -> list[Sql]:
    """The offset's part of the score, if there is one."""
    offset = model.offset_column if offset is None else offset
    if offset is None:
        if model.has_offset:
            raise InputError("This model was fitted with an offset: name its column in offset= (0 for none).")
        return []
    model.check_takes_offset()
    if isinstance(offset, str):
        return [scaled(inputs.finite(offset), 1.0)]
    return [as_number(offset, "offset", -LARGEST_PART, LARGEST_PART)]


def _score(model: Record, inputs: Inputs, coef: Array, offsets: list[Sql]) -> Sql:
    parts, constants = [], [coef[INTERCEPT]]
    for term in model.spec.terms:
        own = design_columns(model.spec, term)
        value, constant = part(inputs, term, coef[own], model.spec.centres[own])
        parts.append(value)
        constants.append(constant)
    score = cast(joined("+", [math.fsum(constants), *parts, *offsets]))
    conditions = list(inputs.readable.values())
    return inputs.steps.let(case([(joined("and", conditions), score)]) if conditions else score)


def _sigmoid(z: Sql) -> Sql:
    certain = [(op(z, "<", -_CERTAIN), 0.0), (op(z, ">", _CERTAIN), 1.0)]
    return case(certain, op(1.0, "/", op(1.0, "+", exp.Exp(this=exp.Neg(this=z)))))


def _ordered(steps: Steps, z: Sql, cutpoints: Array) -> list[Sql]:
    """`z` is the log-odds of being above the first class."""
    above = [steps.let(_sigmoid(steps.let(op(z, "-", gap)))) for gap in (cutpoints - cutpoints[0]).tolist()]
    return [op(more, "-", less) for more, less in pairwise([1.0, *above, 0.0])]


def _softmax(steps: Steps, scores: list[Sql]) -> list[Sql]:
    top = _greatest(steps, scores)
    gaps = [op(z, "-", top) for z in scores]
    weights = [steps.let(case([(op(gap, "<", -_CERTAIN), 0.0)], exp.Exp(this=gap))) for gap in gaps]
    total = steps.let(joined("+", weights))
    return [op(weight, "/", total) for weight in weights]


def _greatest(steps: Steps, values: list[Sql]) -> Sql:
    """GREATEST differs between databases in its name, its NULLs and how many values it takes."""
    if len(values) == 1:
        return values[0]
    a, b = _greatest(steps, values[::2]), _greatest(steps, values[1::2])
    return steps.let(case([(op(a, ">", b), a)], b))
