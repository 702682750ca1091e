"""Messages that say which file or partition is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastlogit.errors import InputError


class Row(int):
    """A row number that prints with the file or partition in which it counts."""

    place: str

    def __new__(cls, number: int, place: str = "") -> "Row":
        row = super().__new__(cls, number)
        row.place = place
        return row

    def __add__(self, rows: int) -> "Row":
        return Row(int(self) + rows, self.place)

    __radd__ = __add__

    def __format__(self, style: str) -> str:
        return f"{int(self):{style}} of {self.place}"


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where bad input was found."""
    try:
        yield
    except InputError as error:
        if place is None:
            raise
        raise InputError(f"{place}: {error}") from None
