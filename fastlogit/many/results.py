"""The fits' results as they come in, from any thread, and the one warning about them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastlogit.errors import InputError, warn
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import sort_levels
from fastlogit.many.fits import Fits
from fastlogit.many.general import OK, SEPARATED, UNDECIDED, UNUSABLE, Attempt, failures
from fastlogit.many.stack import ALIASED, Stack
from fastlogit.model.fitted import Model


class Results:
    def __init__(self, count: int, advance: Callable[[int], object]) -> None:
        self.status, self.dropped = np.full(count, UNDECIDED, np.int8), np.zeros(count, np.int64)
        self._advance, self._reason = advance, ""
        self._stacks: list[Stack] = []
        self._models: dict[int, Model] = {}

    def settle(self, places: Array, status: Array | int, stack: Stack | None = None) -> None:
        """Some may stay undecided."""
        self.status[places] = status
        if stack is not None and len(stack.places):
            self._stacks.append(stack)
        self._advance(int(np.count_nonzero(self.status[places] != UNDECIDED)))

    def attempt_the_rest(self, places: Array, attempt: Callable[[int], Attempt]) -> None:
        for place in places[self.status[places] == UNDECIDED].tolist():
            self.status[place], model, reason = attempt(place)
            self._reason = self._reason or reason
            if model is not None:
                self._models[place] = model
            self._advance(1)

    def fits(self, kind: str, labels: Sequence[Any], terms: list[str], dropped: int, **fields: Any) -> Fits:
        """`terms` are the whole data's, and `dropped` counts the rows that no fit has."""
        if (self.status == UNUSABLE).all():
            raise InputError(self._reason)
        alike: dict[int, list[Stack]] = {}
        for stack in sorted(self._stacks, key=lambda stack: stack.places[0]):
            alike.setdefault(id(stack.template), []).append(stack)
        stacks, models = [Stack.joined(own) for own in alike.values()], self._models.values()
        others = (term for model in models for term in model.terms)
        classes = {*fields.pop("classes", ())}.union(
            *(m.labels for m in [*models, *(s.template for s in stacks)])
        )
        many = any(len(model.labels) > 2 for model in models) or (kind != "target" and len(classes) > 2)
        fits = Fits(
            kind,
            tuple(labels),
            self.status,
            self.dropped,
            stacks,
            self._models,
            list(dict.fromkeys([*terms, *others])),
            tuple(sort_levels(classes)) if many else (),
            **fields,
        )
        collinear = sum(bool(model.aliased_terms) for model in models)
        collinear += sum(int((stack.roles == ALIASED).any(axis=1).sum()) for stack in stacks)
        remarks = {
            failures(self.status, labels): (self.status != OK).any(),
            "Separated ones have an answer with firth=True or alpha=1.": SEPARATED in self.status,
            f"The first that is unusable: {self._reason}": self._reason,
            f"Constant or collinear columns were left out of {collinear:,} of the fits.": collinear,
            f"Dropped {dropped:,} rows for missing values.": dropped,
        }
        if any(remarks.values()):
            warn(" ".join(remark for remark, applies in remarks.items() if applies))
        return fits
