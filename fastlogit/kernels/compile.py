"""The only place where functions are handed to Numba.

Compiled code runs without Numba's memory manager: it can slice arrays but not create them. Callers
allocate, and no reference count is touched inside a loop.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import config, njit

from fastlogit.errors import FastlogitError
from fastlogit.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Every flag is explicit, because a helper without its own inherits those of its first caller.
_FLAGS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}

KERNELS: list[Any] = []

if config.DISABLE_JIT:
    raise FastlogitError("fastlogit's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")


def kernel(function: Function) -> Function:
    """Compile an entry point from Python: cached on disk, and running without the GIL."""
    dispatcher = njit(nogil=True, **_FLAGS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    KERNELS.append(dispatcher)
    return dispatcher


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled code calls. Numba checks those calls' types, not mypy."""
    return njit(no_cpython_wrapper=True, **_FLAGS)(function)


def inline(function: Function) -> Function:
    """A helper for inner loops, which is always merged into its caller."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function)
