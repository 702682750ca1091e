"""Every kind of term, by its name in a model file."""

from typing import Any

from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.bins import Bins
from fastlogit.terms.category import Category
from fastlogit.terms.interaction import Interaction
from fastlogit.terms.number import FilledNumber, Number
from fastlogit.terms.schema import Schema
from fastlogit.terms.spline import Spline
from fastlogit.terms.term import Term
from fastlogit.terms.woe import Woe

_ALL: tuple[type[Term], ...] = (Number, FilledNumber, Category, Arithmetic, Spline, Interaction, Bins, Woe)
KINDS = {kind.kind: kind for kind in _ALL}


def term_from_json(entry: dict[str, Any], schema: Schema) -> Term:
    if type(entry["name"]) is not str:
        raise ValueError("wrong terms")
    return KINDS[entry["kind"]].from_json(entry, schema)
