"""A disk cache of machine code that cannot go stale.

Numba's own cache keeps one index per function, which concurrent processes corrupt, and overlooks
changes to helpers in other files. Here each entry is one file, named by everything that shapes it.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding
from numba import types

from fastlogit.kernels.runtime import sources
from fastlogit.kernels.runtime.target import TARGET
from fastlogit.output import replacing

_DIGEST_BYTES = hashlib.sha256().digest_size
_TOOLCHAIN = (numba.__version__, llvmlite.__version__, sys.version, binding.get_process_triple(), TARGET)


def _folders() -> list[Path]:
    """Where entries may live, in order of preference."""
    if chosen := os.environ.get("FASTLOGIT_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    import platformdirs

    folders = [sources.ROOT / "__pycache__"]
    with suppress(RuntimeError):  # no home folder
        folders.append(platformdirs.user_cache_path("fastlogit"))
    return [folder for folder in folders if folder.is_absolute()]


def _described(kind: Any) -> Any:
    """An argument's type. Numba's name for a named tuple leaves out its fields and its module."""
    if isinstance(kind, types.BaseNamedTuple):
        return str(kind), kind.instance_class.__module__, kind.fields, [_described(item) for item in kind]
    return [_described(item) for item in kind] if isinstance(kind, tuple | types.BaseTuple) else str(kind)


def _identity(function: Callable[..., Any]) -> Any:
    """What fixes a function's code: its source, and the flags and compiled functions that it encloses."""
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    inner = [value if isinstance(value, bool) else _identity(value.py_func) for value in enclosed]
    return function.__qualname__, sources.digest_of(function), inner


class Entries:
    """The entries of one function. A missing, damaged or unwritable entry means compiling again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = _identity(function)

    def _paths(self, signature: Any) -> list[Path]:
        module, name = self._function.__module__, self._function.__name__
        settings = (numba.config.BOUNDSCHECK, int(numba.config.OPT))
        key = repr((module, self._sources, _described(signature), _TOOLCHAIN, settings))
        file = f"{module.rpartition('.')[2]}.{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        return [folder / file for folder in _folders()]

    def read(self, signature: Any) -> bytes | None:
        for path in self._paths(signature):
            with suppress(OSError):
                stored = path.read_bytes()
                checksum, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return payload
        return None

    def write(self, signature: Any, payload: bytes) -> None:
        for path in self._paths(signature):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                return
