"""The only place where functions are handed to Numba.

Compiled code runs without Numba's memory manager: it can slice arrays but not create them. Callers
allocate, and no reference count is touched inside a loop.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import config, njit
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from fastlogit.errors import FastlogitError
from fastlogit.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Every flag is explicit, because a helper without its own inherits those of its first caller.
_FLAGS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}

KERNELS: list[Any] = []

if config.DISABLE_JIT:
    raise FastlogitError("fastlogit's kernels exist only as machine code. Unset NUMBA_DISABLE_JIT.")


class _LinkedOnly(JITCodeLibrary):
    """Numba would optimise a helper and make machine code of it, and then again inside each caller."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *rest)


def kernel(function: Function) -> Function:
    """Compile an entry point from Python: cached on disk, and running without the GIL."""
    dispatcher = njit(nogil=True, **_FLAGS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    KERNELS.append(dispatcher)
    return dispatcher


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only other compiled code calls. Numba checks those calls' types, not mypy."""
    return njit(no_cpython_wrapper=True, pipeline_class=_HelperCompiler, **_FLAGS)(function)


def inline(function: Function) -> Function:
    """A helper for inner loops, which is always merged into its caller."""
    return njit(no_cpython_wrapper=True, pipeline_class=_HelperCompiler, forceinline=True, **_FLAGS)(function)
