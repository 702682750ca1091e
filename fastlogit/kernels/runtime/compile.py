"""The only place where functions are handed to Numba.

Compiled code runs without Numba's memory manager: it can slice arrays but not create them. Callers
allocate, and no reference count is touched inside a loop.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import config, njit

from fastlogit.errors import FastlogitError
from fastlogit.kernels.runtime import hooks, sources
from fastlogit.kernels.runtime.cache import Entries

Function = TypeVar("Function", bound=Callable[..., Any])

# Every flag is explicit, because a helper without its own inherits those of its first caller.
_FLAGS = {"error_model": "numpy", "fastmath": False}

KERNELS: list[Any] = []

if config.DISABLE_JIT:
    raise FastlogitError("fastlogit's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")


def kernel(function: Function) -> Function:
    """Compile an entry point from Python: cached on disk, and running without the GIL."""
    dispatcher = njit(nogil=True, **hooks.options(linked_only=False), **_FLAGS)(function)
    with hooks.optional():
        hooks.attach_cache(dispatcher, Entries(function))
    KERNELS.append(dispatcher)
    return dispatcher


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled code calls. Numba checks those calls' types, not mypy."""
    return _linked(function)


def inline(function: Function) -> Function:
    """A helper for inner loops, which is always merged into its caller."""
    return _linked(function, forceinline=True)


def _linked(function: Function, **flags: bool) -> Function:
    with hooks.optional():
        # Read the source as it is imported. Later, an upgrade may have replaced the file.
        sources.digest_of(function)
    return njit(**hooks.options(linked_only=True), **_FLAGS, **flags)(function)
