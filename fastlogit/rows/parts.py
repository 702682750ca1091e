"""Data that comes in parts: one in memory, many from a file or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

from fastlogit.kernels.runtime import threads

Result = TypeVar("Result")
ROLES = ("y", "sample_weight", "offset", "cluster")


class Part(NamedTuple):
    """One part of a fit's arguments, as the user gave them. All but `X` may be names of its columns."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    cluster: Any = None
    first_row: int = 0  # for messages

    def row_values(self) -> dict[str, Any]:
        return {
            "y": self.y,
            "sample_weight": self.sample_weight,
            "offset": self.offset,
            "cluster": self.cluster,
        }


class Parts(ABC):
    """A sequence of parts. The functions applied to them, and their results, can be pickled."""

    held: tuple[Any, ...] = ()  # all the parts, if they are in memory

    @abstractmethod
    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        """`function(part)` for each part, in order."""

    @abstractmethod
    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> "Parts":
        """Apply `function` once, and keep the results as parts that can be read until `cleanup` closes."""

    def map(self, function: Callable[[Any], Any]) -> "Parts":
        """The parts after `function`: made now if they are in memory, else at each reading."""
        return InMemory(*self.gather(function)) if self.held else _Mapped(self, function)

    def total(self, function: Callable[[Any], Result], add: Callable[[Result, Result], Result]) -> Result:
        """The results added up in order. `add` may change its first argument."""
        return reduce(add, self.gather(function))


class InMemory(Parts):
    def __init__(self, *parts: Any) -> None:
        self.held = parts

    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        return map(function, self.held)

    def total(self, function: Callable[[Any], Result], add: Callable[[Result, Result], Result]) -> Result:
        return threads.fold(function, self.held, add)

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Parts:
        return InMemory(*self.gather(function))


class _Mapped(Parts):
    def __init__(self, parts: Parts, first: Callable[[Any], Any]) -> None:
        self._parts, self._first = parts, first

    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        return self._parts.gather(partial(_in_turn, self._first, function))

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Parts:
        return self._parts.keep(partial(_in_turn, self._first, function), cleanup)


def _in_turn(first: Callable[[Any], Any], second: Callable[[Any], Result], part: Any) -> Result:
    return second(first(part))
