"""All use of Numba's private interfaces.

Each hook only saves time. If one fails in any way, as it may under a new Numba, the function is compiled
plainly and the error is kept in `FAILURES`, which the tests require to be empty.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from fastlogit.kernels.runtime.cache import Entries
from fastlogit.kernels.runtime.target import TARGET

# Kept whole: a traceback keeps alive the half-made library that LLVM may still refer to.
FAILURES: list[Exception] = []


@contextmanager
def optional() -> Iterator[None]:
    """Give up on the block at any error."""
    try:
        yield
    except Exception as error:
        FAILURES.append(error)


@cache
def options(linked_only: bool) -> dict[str, Any]:
    """The private arguments of `njit`, for a kernel or for a function that is only linked into kernels."""
    flags = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": linked_only}
    chosen: dict[str, Any] = {}
    with optional():
        from numba.core.cpu import CPUTargetOptions

        for name, value in flags.items():
            getattr(CPUTargetOptions, name)  # Numba would refuse an unknown flag only at the first call
            chosen[name] = value
    with optional():
        chosen["pipeline_class"] = _compiler(_helper_library if linked_only else _kernel_library)
    return chosen


def _compiler(new_library: Callable[[str], Any]) -> type:
    """Numba's compiler, writing its code into a library of ours."""
    from numba.core.compiler import Compiler
    from numba.core.errors import ForceLiteralArg, TypingError

    class WithLibrary(Compiler):
        def __init__(self, *arguments: Any, **named: Any) -> None:
            super().__init__(*arguments, **named)
            self._plain = lambda: Compiler(*arguments, **named)

        def compile_extra(self, function: Any) -> Any:
            try:
                self.state.library = new_library(function.__qualname__)
                return super().compile_extra(function)
            except (TypingError, ForceLiteralArg):  # how Numba searches for a signature
                raise
            except Exception as error:
                FAILURES.append(error)
            return self._plain().compile_extra(function)

    return WithLibrary


@cache
def _generator() -> Any:
    """A code generator for `TARGET`. Numba's own serves the whole process, so it is left as it is."""
    from numba.core.codegen import JITCPUCodegen

    class ForTarget(JITCPUCodegen):
        def _get_host_cpu_name(self) -> str:
            return TARGET.cpu

        def _get_host_cpu_features(self) -> str:
            return TARGET.features

    generator = ForTarget("fastlogit")
    if generator.magic_tuple()[1:] != TARGET:
        raise RuntimeError(f"Numba would compile for {generator.magic_tuple()}, not {TARGET}.")
    return generator


def _kernel_library(name: str) -> Any:
    library = _generator().create_library(name)
    library.enable_object_caching()
    return library


def _helper_library(name: str) -> Any:
    from numba.core.codegen import JITCodeLibrary

    class LinkedOnly(JITCodeLibrary):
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

    return LinkedOnly(_generator(), name)


def attach_cache(dispatcher: Any, entries: Entries) -> None:
    """Make a dispatcher look in `entries` before it compiles, and store there what it has compiled."""
    dispatcher._cache = _cache_class()(entries)


@cache
def _cache_class() -> type:
    from numba.core import serialize
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult

    class Cache(NullCache):
        def __init__(self, entries: Entries) -> None:
            self._entries = entries

        def load_overload(self, *arguments: Any, **_: Any) -> Any:
            with optional():
                signature, context = arguments
                if payload := self._entries.read(signature):
                    return CompileResult._rebuild(context, *pickle.loads(payload))
            return None

        def save_overload(self, *arguments: Any, **_: Any) -> None:
            with optional():
                signature, compiled = arguments
                if compiled.library.codegen is _generator():  # plain code is for this CPU model alone
                    self._entries.write(signature, serialize.dumps(compiled._reduce()))

    return Cache


def check_bounds(context: Any, builder: Any, index: Any, length: Any) -> None:
    """Emit the check that NUMBA_BOUNDSCHECK adds to ordinary indexing."""
    with optional():
        from numba.core import cgutils

        cgutils.do_boundscheck(context, builder, index, length)


@contextmanager
def on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Within the block, call `notify` whenever a function starts to compile."""
    with ExitStack() as stack:
        with optional():
            from numba.core import event

            class Listener(event.Listener):
                def on_start(self, _: Any) -> None:
                    notify()

                def on_end(self, _: Any) -> None:
                    pass

            stack.enter_context(event.install_listener("numba:compile", Listener()))
        yield
