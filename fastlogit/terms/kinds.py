"""Every kind of term, by its name in a model file and in a formula."""

from collections.abc import Callable
from typing import Any

from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.bins import Bins
from fastlogit.terms.category import Category
from fastlogit.terms.interaction import Interaction
from fastlogit.terms.number import FilledNumber, Number
from fastlogit.terms.schema import Schema
from fastlogit.terms.spline import Spline, request_spline
from fastlogit.terms.term import Request, Term
from fastlogit.terms.woe import Woe

_ALL: tuple[type[Term], ...] = (Number, FilledNumber, Category, Arithmetic, Spline, Interaction, Bins, Woe)
KINDS = {kind.kind: kind for kind in _ALL}
# The functions of a number. Each takes an `Argument`, and then the options that a formula may give.
OF_NUMBERS: dict[str, Callable[..., Term | Request]] = {"spline": request_spline}


def term_from_json(entry: dict[str, Any], schema: Schema) -> Term:
    if type(entry["name"]) is not str:
        raise ValueError("wrong terms")
    return KINDS[entry["kind"]].from_json(entry, schema)
