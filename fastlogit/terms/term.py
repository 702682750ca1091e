"""What every kind of term provides, and how one is learned from the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeAlias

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
    def values(self, columns: Columns) -> list[Array]:
        """Its columns."""


class CodedTerm(Term):
    """Each row has a 1 in just one of its columns. The first is the baseline."""

    @abstractmethod
    def codes(self, columns: Columns, refuse_unseen: bool) -> tuple[Array, Array]:
        """A code for each row, and the table from codes to its columns."""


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

    def learn(self) -> Learning:
        """Yields each question, is sent its answer, and returns the term."""
