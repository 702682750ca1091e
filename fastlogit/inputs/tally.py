"""How many rows, and how much weight, each level of a column has."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded, sort_levels


@dataclass
class Tally:
    """The weight and the number of rows of each level that has any, in order of declaration."""

    weights: dict[Any, float]
    rows: dict[Any, float]
    declared: bool = False  # all the parts declare one order
    typed: bool = False  # each part declares an order, if only its own

    def merge(self, other: "Tally") -> None:
        self.typed &= other.typed
        self.declared &= other.declared
        if self.declared:
            # Parts that each found their own categories would make the order depend on the rows.
            fewer, more = sorted((self.weights, other.weights), key=len)
            self.declared = list(fewer) == [level for level in more if level in fewer]
            self.weights = dict.fromkeys(more, 0.0) | self.weights
        for mine, theirs in ((self.weights, other.weights), (self.rows, other.rows)):
            for level, amount in theirs.items():
                mine[level] = mine.get(level, 0.0) + amount

    def with_weight(self, without: Iterable[Any] = ()) -> list[Any]:
        levels = list(compress(self.weights, self.weights.values()))
        for level in filter(self.weights.get, without):
            levels.remove(level)
        return levels

    def present(self, without: Iterable[Any] = ()) -> list[Any]:
        """The levels with weight: in their declared order, or else sorted."""
        return self.with_weight(without) if self.declared else sort_levels(self.with_weight(without))


def tally_of(coded: Coded, weight: Array | None) -> Tally:
    weights = dict(zip(coded.levels, coded.totals(weight).tolist(), strict=True))
    rows = (
        dict(weights)
        if weight is None
        else dict(zip(coded.levels, coded.totals(weight > 0).tolist(), strict=True))
    )
    return Tally(weights, rows, coded.declared, coded.declared)
