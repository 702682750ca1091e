"""Population stability of a book of loans against a later one, with the same bins in NumPy."""

from dataclasses import dataclass
from functools import cached_property

import fastlogit as fl
from benchmarks import table_peers
from benchmarks.book import NUMBERS, Book
from benchmarks.spec import Case, Peer


@dataclass(frozen=True)
class TwoBooks(Book):
    @cached_property
    def later(self):
        """As many rows, in which every number has grown by 3%."""
        return self.X.assign(**{name: 1.03 * self.X[name] for name in NUMBERS})


CASES = [
    Case(
        "stability.book",
        TwoBooks(),
        lambda X, later: fl.stability(X, later)["psi"],
        (Peer("NumPy", lambda X, later: table_peers.stability(X, later)),),
        target=3,
        sizes=(),
        group="headline",
    ),
]
