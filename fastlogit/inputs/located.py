"""Messages that say which file or partition is at fault."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fastlogit.errors import InputError


class Row(int):
    """A row number that prints with the file or partition in which it counts."""

    place: str
    later: Sequence[tuple[int, "Row"]]  # the numbers at which other places take over, with their first rows

    def __new__(cls, number: int, place: str = "", later: Sequence[tuple[int, "Row"]] = ()) -> "Row":
        row = super().__new__(cls, number)
        row.place, row.later = place, later
        return row

    def __add__(self, rows: int) -> "Row":
        return Row(int(self) + rows, self.place, self.later)

    __radd__ = __add__

    def __format__(self, style: str) -> str:
        for start, first in reversed(self.later):
            if self >= start:
                return format(first + (self - start), style)
        return f"{int(self):{style}} of {self.place}"


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where bad input was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
