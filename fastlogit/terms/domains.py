"""Finding the row in which a formula's arithmetic has no value, such as the log of zero."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.kernels.runtime import threads
from fastlogit.terms.encoding import rows_of
from fastlogit.terms.expression import Expression
from fastlogit.terms.gaps import without_gaps
from fastlogit.terms.interaction import factors_of
from fastlogit.terms.term import Columns, Term

_SPAN_ROWS = 1 << 15


@dataclass(frozen=True)
class Domains:
    expressions: Mapping[str, Expression]  # by the name of their term
    special: Mapping[str, tuple[float, ...]]  # for each of their inputs

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Domains":
        expressions = {f.name: f.expression for f in factors_of(terms) if hasattr(f, "expression")}
        leaves = [leaf for expression in expressions.values() for leaf in expression.leaves()]
        filled = [leaf.arguments for leaf in leaves if leaf.operation == "filled"]
        return cls(expressions, {name: tuple(special) for name, _, _, *special in filled})

    def check(self, columns: Columns, rows: int, first_row: int = 0, skipped: Array | None = None) -> None:
        """Inputs that are missing, special, infinite or not numbers are left to other checks."""
        for name, expression in self.expressions.items():
            if all(own in columns and not isinstance(columns[own], Coded) for own in expression.inputs):
                inputs = {own: columns[own] for own in expression.inputs}
                outside = partial(self._outside, expression, inputs, skipped)
                if len(found := np.concatenate(threads.run(outside, threads.spans(rows, _SPAN_ROWS)))):
                    row = int(found[0])
                    values = " and ".join(f"{own} is {inputs[own][row : row + 1][0]:g}" for own in inputs)
                    raise InputError(
                        f"{name} has no finite value in row {first_row + row}, where {values}"
                        f"{f', nor in {len(found) - 1:,} more' * (len(found) > 1)}. Correct that, or fit "
                        "with another function, such as log1p or spline, or with the value in special=."
                    )

    def _outside(self, expression: Expression, inputs: Columns, skipped: Array | None, span: slice) -> Array:
        columns = rows_of(inputs, span)
        outside = ~np.isfinite(expression.evaluate(columns))
        if outside.any():
            for name in columns:
                outside &= np.isfinite(without_gaps(name, self.special.get(name, ())).evaluate(columns))
        return span.start + np.flatnonzero(outside if skipped is None else outside & ~skipped[span])
