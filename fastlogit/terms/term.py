"""What every kind of term provides, and how one is learned from the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array

if TYPE_CHECKING:
    from fastlogit.terms.schema import Schema

Columns: TypeAlias = Mapping[str, Any]  # the input columns, by name


class Term(ABC):
    """Turns named inputs into adjacent columns of a design."""

    kind: ClassVar[str]  # its name in a model file
    name: str

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The name of each of its columns."""

    @property
    def width(self) -> int:
        return len(self.labels)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name}

    @classmethod
    @abstractmethod
    def from_json(cls, entry: dict[str, Any], schema: "Schema") -> "Term":
        """Raises ValueError, LookupError or TypeError at an unsound entry: the kernels check nothing."""


class NumericTerm(Term):
    @abstractmethod
    def fill(self, columns: Columns, out: Array) -> None:
        """Write its columns for a block of rows, each as a row of `out`, which is contiguous."""

    def outliers(self, columns: Columns) -> Array | None:
        """The mask of the few rows that weigh on its coefficients too much to be left out of a sample."""
        return None

    def computed(self, columns: Columns, rows: int) -> Array:
        self.fill(columns, out := np.empty((self.width, rows)))
        return out


class ScatteredTerm(Term):
    """Each row has values in a few of its many columns."""

    @property
    @abstractmethod
    def entries_in_row(self) -> int: ...

    @abstractmethod
    def entries(self, columns: Columns, rows: int) -> tuple[Array, Array]:
        """For a block, the columns and the values: (entries, rows), with the columns rising."""


class CodedTerm(Term):
    """Each row has a 1 in just one of its columns. The first is the baseline."""

    may_replace_intercept: ClassVar[bool] = True

    @abstractmethod
    def codes(self, columns: Columns, refuse_unseen: bool) -> tuple[Array, Array]:
        """A code for each row, and the table from codes to its columns."""


class NotLearnable(Exception):
    """A column has missing or infinite values. Whoever holds the rows says where."""


class Question(NamedTuple):
    """A summary of the rows, made for each block and merged in order. Both functions can be pickled."""

    summarise: Callable[[Block], Any]
    merge: Callable[[Any, Any], Any]


Learning: TypeAlias = Generator[Question, Any, Term]


class Request(Protocol):
    """A term that is still to be learned."""

    @property
    def name(self) -> str: ...

    @property
    def uses_outcome(self) -> bool:
        """If so, it is learned again in each fold."""

    def learn(self) -> Generator[Question, Any, Any]:
        """Yields each question, is sent its answer, and returns the term."""
