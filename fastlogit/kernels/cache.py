"""A disk cache of machine code that cannot go stale.

Numba's own cache keeps one index per function, which concurrent processes corrupt, and overlooks
changes to helpers in other files. Here each entry is one file, named by everything that shapes it.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from fastlogit.output import replacing

_PACKAGE = Path(__file__).parent
_DIGEST_BYTES = hashlib.sha256().digest_size


@cache
def _build_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(_PACKAGE.glob("*.py")))
    toolchain = (numba.__version__, sys.version, numba.config.BOUNDSCHECK, int(numba.config.OPT))
    return hashlib.sha256(sources + repr(toolchain).encode()).hexdigest()


def _folders() -> list[Path]:
    """Where entries may live, in order of preference."""
    if chosen := os.environ.get("FASTLOGIT_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    import platformdirs

    folders = [_PACKAGE / "__pycache__"]
    with suppress(RuntimeError):  # no home folder
        folders.append(platformdirs.user_cache_path("fastlogit"))
    return [folder for folder in folders if folder.is_absolute()]


class KernelCache(NullCache):
    """The entries of one kernel. A missing, damaged or unwritable entry means compiling again."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = repr((_build_digest(), str(signature), codegen.magic_tuple()))
        name = f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        return [folder / name for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                stored = path.read_bytes()
                checksum, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                return
