"""All use of Numba's private interfaces.

Each hook only saves time. If one fails in any way, as it may under a new Numba, the function is compiled
plainly and the error is kept in `FAILURES`, which the tests require to be empty.
"""

import gc
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from types import CodeType
from typing import Any

from llvmlite import binding
from numba import config

from fastlogit.kernels.runtime.cache import Entries
from fastlogit.kernels.runtime.target import TARGET

# Kept whole: a traceback keeps alive the half-made library that LLVM may still refer to.
FAILURES: list[Exception] = []

# Numba's passes for what kernels do not have: array expressions, `with` blocks, references to release.
_NEEDLESS_PASSES = {"nopython_rewrites", "with_lifting", "inline_overloads", "ir_legalization"}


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
        chosen["pipeline_class"] = _compiler(linked_only)
    return chosen


def _compiler(linked_only: bool) -> type:
    """Numba's compiler, with fewer passes, writing its code into a library of ours."""
    from numba.core.compiler import Compiler
    from numba.core.errors import ForceLiteralArg, TypingError

    class WithLibrary(Compiler):
        def __init__(self, *arguments: Any, **named: Any) -> None:
            with _with_shortcuts():
                super().__init__(*arguments, **named)
            self._afresh = lambda compiler: compiler(*arguments, **named)

        def define_pipelines(self) -> list[Any]:
            (pipeline,) = super().define_pipelines()
            if not self.state.flags.nrt:
                has_closures = any(isinstance(value, CodeType) for value in self.state.func_id.code.co_consts)
                needless = _NEEDLESS_PASSES | (set() if has_closures else {"inline_closure_likes"})
                pipeline.passes = [step for step in pipeline.passes if step[0].name() not in needless]
                pipeline.finalize()
            return [pipeline]

        def _compile_into_library(self, function: Any) -> Any:
            self.state.library = _library_class(linked_only)(_generator(), function.__qualname__)
            return super().compile_extra(function)

        def compile_extra(self, function: Any) -> Any:
            with suppress(Exception), _without_collections(), _with_shortcuts():
                return self._compile_into_library(function)
            try:  # it may use more of Numba than the basics
                _full_loader()(self.state.targetctx)
                return self._afresh(WithLibrary)._compile_into_library(function)
            except (TypingError, ForceLiteralArg):  # how Numba searches for a signature
                raise
            except Exception as error:
                FAILURES.append(error)
            return self._afresh(Compiler).compile_extra(function)

    return WithLibrary


@contextmanager
def _without_collections() -> Iterator[None]:
    """The compiler makes millions of objects, which the garbage collector would walk again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@cache
def _full_loader() -> Callable[[Any], None]:
    from numba.core.cpu import CPUContext

    return CPUContext.load_additional_registries


def _load_basics(context: Any) -> None:
    from numba.core import optional  # noqa: F401
    from numba.core.runtime import rtsys
    from numba.cpython import builtins, iterators, mathimpl, numbers, rangeobj, slicing, tupleobj  # noqa: F401
    from numba.np import arrayobj, npyimpl  # noqa: F401

    rtsys.initialize(context)
    context.install_registry(mathimpl.registry)
    context.install_registry(npyimpl.registry)


@cache
def _shortcuts() -> list[tuple[type, str, Any]]:
    """Methods of Numba's classes, each with what stands in for it while a kernel compiles."""
    from numba.core.cpu import CPUContext
    from numba.core.types.functions import BaseFunction

    _full_loader()
    search, measure, signatures, sizes = BaseFunction.get_call_type, CPUContext.get_abi_sizeof, {}, {}

    def get_call_type(function: Any, context: Any, arguments: Any, named: Any) -> Any:
        """Numba tries every NumPy loop for each `i + 1`, in each round of type inference."""
        if named or getattr(function.typing_key, "__module__", None) != "_operator":
            return search(function, context, arguments, named)
        if (key := (function, context, *arguments)) not in signatures:
            signatures[key] = search(function, context, arguments, named)
        return signatures[key]

    def get_abi_sizeof(context: Any, kind: Any) -> int:
        """Numba has LLVM parse a module for each answer."""
        if (key := str(kind)) not in sizes:
            sizes[key] = measure(context, kind)
        return sizes[key]

    return [
        # Numba would import all that it can compile, and SciPy's BLAS.
        (CPUContext, "load_additional_registries", _load_basics),
        (CPUContext, "get_abi_sizeof", get_abi_sizeof),
        (BaseFunction, "get_call_type", get_call_type),
    ]


@contextmanager
def _with_shortcuts() -> Iterator[None]:
    """Numba's lock keeps other compilers out meanwhile."""
    with ExitStack() as stack:
        with optional():
            for owner, name, shortcut in _shortcuts():
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, shortcut)
        yield


@cache
def _generator() -> Any:
    """A code generator for `TARGET`. Numba's own serves the whole process, so it is left as it is."""
    from numba.core.codegen import JITCPUCodegen

    class ForTarget(JITCPUCodegen):
        def _get_host_cpu_name(self) -> str:
            return TARGET.cpu

        def _get_host_cpu_features(self) -> str:
            return TARGET.features

        def set_env(self, name: str, environment: Any) -> None:
            if self._engine.is_symbol_defined(name):  # a helper has no symbols
                super().set_env(name, environment)

    generator = ForTarget("fastlogit")
    if generator.magic_tuple()[1:] != TARGET:
        raise RuntimeError(f"Numba would compile for {generator.magic_tuple()}, not {TARGET}.")
    return generator


def _pass_builder(level: int, unroll: bool) -> Any:
    tuning = binding.create_pipeline_tuning_options(speed_level=min(level, int(config.OPT)))
    tuning.loop_unrolling, tuning.loop_vectorization, tuning.slp_vectorization = unroll, True, False
    return binding.create_pass_builder(_generator()._tm, tuning)


def _defined_in(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


def _is_wrapper(function: Any) -> bool:
    """Whether it only unpacks Python's arguments."""
    return function.name.startswith("_ZN7cpython")


@cache
def _library_class(linked_only: bool) -> type:
    """Each function is simplified once, by itself, and a kernel with its helpers is optimised once more.

    Only the first stage unrolls, and so only loops whose length is a constant in their own function.
    """
    from numba.core.codegen import JITCodeLibrary

    class Library(JITCodeLibrary):
        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._codegen._data_layout
            for function in _defined_in(module):
                if not _is_wrapper(function):
                    builder = _pass_builder(3, unroll=True)
                    builder.getFunctionPassManager().run(function, builder)

    class ForHelper(Library):
        """Numba would optimise a helper and make machine code of it, and then again inside each caller."""

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        def get_pointer_to_function(self, name: str) -> int:
            return 0

    class ForKernel(Library):
        def finalize(self) -> None:
            self.enable_object_caching()
            self._entry_points = {function.name for function in _defined_in(self._final_module)}
            super().finalize()

        def _optimize_final_module(self) -> None:
            for function in _defined_in(self._final_module):
                if function.name not in self._entry_points:
                    function.linkage = "internal"
                    continue
                function.add_function_attribute("noinline")  # or the wrapper would get a copy of the kernel
                if _is_wrapper(function):
                    function.add_function_attribute("optnone")
            builder = _pass_builder(2, unroll=False)
            builder.getModulePassManager().run(self._final_module, builder)

    return ForHelper if linked_only else ForKernel


def attach_cache(dispatcher: Any, entries: Entries) -> None:
    """Make a dispatcher look in `entries` before it compiles, and store there what it has compiled."""
    dispatcher._cache = _cache_class()(entries)
    # Numba would search every installed package for extensions, and import them. No kernel uses one.
    dispatcher._compilation_chain_init_hook = lambda: None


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
