"""The source files that a kernel's machine code depends on, and their digest."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fastlogit.kernels import __file__ as _package_file

ROOT = Path(_package_file).parent
# Parsing whole files would slow every start, so only the statements that import from the package are parsed.
_IMPORT = re.compile(rb"\n *((?:from +(?:\.|fastlogit)|import +fastlogit)(?:[^\n(\\]+|\\\s+|\([^)]*\))*)")


class _File(NamedTuple):
    digest: bytes
    imports: frozenset[Path]


def digest_of(function: Callable[..., Any]) -> str:
    """Of a function's module and the kernel modules that it imports, directly or not. Files are read once."""
    return _digest(inspect.getfile(sys.modules[function.__module__]))


@cache
def _digest(module: str) -> str:
    files = sorted(needed_by(Path(module)))
    return hashlib.sha256(b"".join(_read(path).digest for path in files)).hexdigest()


def needed_by(module: Path) -> set[Path]:
    found, waiting = {module}, [module]
    while waiting:
        new = _read(waiting.pop()).imports - found
        found |= new
        waiting += new
    return found


@cache
def _read(module: Path) -> _File:
    source = module.read_bytes()
    statements = ast.parse(b"\n".join(_IMPORT.findall(b"\n" + source))).body
    imports = frozenset(path for statement in statements for path in _imported(statement, module))
    return _File(hashlib.sha256(source).digest(), imports)


def _imported(statement: ast.stmt, module: Path) -> Iterator[Path]:
    if not isinstance(statement, ast.ImportFrom):
        yield from ROOT.rglob("*.py")  # `import fastlogit.a` binds the whole package
        return
    start = module.parents[statement.level - 1] if statement.level else ROOT.parents[1]
    origin = start.joinpath(*(statement.module or "").split("."))
    if not origin.is_dir():
        yield from _files_of(origin)
        return
    if origin.is_relative_to(ROOT) and (origin / "__init__.py").exists():
        yield origin / "__init__.py"
    for alias in statement.names:
        yield from _files_of(origin / alias.name)


@cache
def _files_of(name: Path) -> list[Path]:
    """A kernel module's file, or all of a package's: any of them can be reached through its name."""
    if not name.is_relative_to(ROOT):  # errors and output, which no kernel reads
        return []
    if name.is_dir():
        return list(name.rglob("*.py"))
    return [path for path in [name.with_suffix(".py")] if path.exists()]
