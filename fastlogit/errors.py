"""The errors and warnings that fastlogit raises. Each message says what to do next."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib import import_module
from types import ModuleType


class FastlogitError(Exception):
    """The base of every error that fastlogit raises."""


class InputError(FastlogitError, ValueError):
    """An argument or a file cannot be used as it is."""


class SeparationError(FastlogitError):
    """Some rows are predicted perfectly, so the terms in `terms` have no finite estimate."""

    def __init__(self, message: str, terms: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.terms = list(terms)


class ConvergenceError(FastlogitError):
    """The optimum was not reached."""


class MissingExtraError(FastlogitError, ImportError):
    """A feature needs an optional dependency."""


class FastlogitWarning(UserWarning):
    """The result is right, but columns, rows or unknown levels were set aside to get it."""


def warn(message: str) -> None:
    """Give a `FastlogitWarning`, attributed to the first caller outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("fastlogit."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, FastlogitWarning, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, from fastlogit's '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of fastlogit.'
        ) from error


def listing(items: Sequence[object], limit: int = 10) -> str:
    """Quote items for a message, cutting a long list short."""
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"
