"""What names a cache entry: the files that a kernel depends on, its argument types and the vector level."""

import ast
from collections import namedtuple

import numba
import pytest

from fastlogit.kernels.runtime import cache, sources, target


def test_no_import_of_a_kernel_module_is_overlooked():
    for module in sources.ROOT.rglob("*.py"):
        statements = [
            node
            for node in ast.walk(ast.parse(module.read_bytes()))
            if isinstance(node, ast.ImportFrom)
            or (isinstance(node, ast.Import) and "fastlogit" in ast.dump(node))
        ]
        expected = {path for statement in statements for path in sources._imported(statement, module)}
        assert sources._read(module).imports == expected, module


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import math\nfrom fastlogit.errors import InputError", ""),
        ("from fastlogit.kernels.a import X  # (see b)", "a"),
        ("from fastlogit.kernels.b import (\n    X,\n    Y,\n)", "a b"),
        ("from fastlogit.kernels import \\\n    b as c", "a b"),
        ("def f():\n    from ..a import X", "a"),
        ("from . import c", "sub/__init__ sub/c a b"),
        ("from fastlogit.kernels.sub.c import X", "sub/c a b"),
        ("from fastlogit.kernels import sub", "sub/__init__ sub/c a b"),
        ("import fastlogit.kernels.a", "sub/__init__ sub/c a b unused"),
    ],
)
def test_imports_are_followed_through_modules_and_folders(monkeypatch, tmp_path, source, expected, newline):
    root = tmp_path / "fastlogit/kernels"
    (root / "sub").mkdir(parents=True)
    files = {"a": "", "b": "from .a import X", "sub/c": "from .. import b", "sub/__init__": "", "unused": ""}
    for name, text in (files | {"sub/main": source}).items():
        (root / f"{name}.py").write_text(text + "\n", newline=newline)
    monkeypatch.setattr(sources, "ROOT", root)
    assert sources.needed_by(root / "sub/main.py") == {
        root / f"{name}.py" for name in ["sub/main", *expected.split()]
    }


def test_named_tuples_of_one_name_are_told_apart_by_their_fields():
    first, second = (numba.typeof(((namedtuple("Pair", names)(1, 2), 0.5),)) for names in ("a b", "b a"))
    assert cache._described(first) != cache._described(second)


HASWELL = "cx16 popcnt sahf sse3 ssse3 sse4.1 sse4.2 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
SKYLAKE = HASWELL + " avx512f avx512bw avx512cd avx512dq avx512vl"


@pytest.mark.parametrize(
    ("instructions", "cpu"),
    [
        (SKYLAKE, "x86-64-v4"),
        (SKYLAKE + " avx512vbmi gfni sse4a", "x86-64-v4"),
        (HASWELL + " avx512f avx512cd", "x86-64-v3"),
        (HASWELL, "x86-64-v3"),
        (HASWELL.replace("fma", ""), "x86-64-v2"),
        ("neon crc", "generic"),
    ],
)
def test_a_processor_gets_the_highest_level_that_it_can_run(instructions, cpu):
    assert target.level_of(set(instructions.split())).cpu == cpu


def test_numba_s_settings_choose_the_processor(monkeypatch):
    monkeypatch.setattr(numba.config, "CPU_NAME", "haswell")
    monkeypatch.setattr(numba.config, "CPU_FEATURES", "+avx2,+fma")
    assert target._chosen() == ("haswell", "+avx2,+fma")
