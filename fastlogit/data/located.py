"""Messages that say which file or partition is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastlogit.errors import InputError


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where bad input was found."""
    try:
        yield
    except InputError as error:
        if place is None:
            raise
        raise InputError(f"{place}: {error}") from None
