"""Numba's private interfaces work in every supported version, and their failure costs only time."""

import re

import pytest

from fastlogit.kernels.runtime import sources
from tests.trust.processes import run

# `odds` is a kernel with helpers. It is compiled twice, so that the second can come from the cache.
PROBE = """
import numpy as np
from fastlogit.kernels import elementwise
from fastlogit.kernels.runtime import hooks
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.notices import on_first_compile
import fastlogit as fl

with on_first_compile(lambda: print("compiling")):
    for _ in range(2):
        elementwise.odds = kernel(elementwise.odds.py_func)
        assert fl.odds(np.arange(11) / 16).tolist() == [n / (16 - n) for n in range(11)]
        print("loaded" if elementwise.odds.stats.cache_hits else "compiled")
print("fell back" if hooks.FAILURES else "whole", *hooks.FAILURES)
"""
PRELUDE = """
import builtins
from numba.core import codegen, compiler

def broken(*arguments, **named):
    raise ZeroDivisionError

def without_private_imports(name, scope=None, *rest, real=builtins.__import__, **named):
    if name.startswith("numba.core") and (scope or {}).get("__name__", "").startswith("fastlogit"):
        raise ImportError(name)
    return real(name, scope, *rest, **named)

def only_for_ours(method):
    return lambda self, *rest: (
        broken if type(self).__module__.startswith("fastlogit") else method
    )(self, *rest)
"""
BEYOND_THE_BASICS = """
import gc, numba, numpy as np
from fastlogit.kernels.runtime import hooks
from fastlogit.kernels.runtime.compile import kernel

print(kernel(lambda values: np.searchsorted(values, 1.5))(np.arange(4.0)), hooks.FAILURES, gc.isenabled())
print(numba.njit(lambda values: np.median(values))(np.arange(3.0)))  # the user's own Numba is whole
"""
BREAKS = {
    "imports": "builtins.__import__ = without_private_imports",
    "load": "compiler.CompileResult._rebuild = broken",
    "save": "del compiler.CompileResult._reduce",
    "target": "codegen.JITCPUCodegen.magic_tuple = broken",
    "libraries": "L = codegen.JITCodeLibrary; L.add_ir_module = only_for_ours(L.add_ir_module)",
}


def test_this_numba_needs_no_fallback(tmp_path):
    assert run(PROBE, FASTLOGIT_CACHE_DIR=tmp_path).split() == ["compiling", "compiled", "loaded", "whole"]


@pytest.mark.slow
@pytest.mark.lean
@pytest.mark.parametrize("name", BREAKS)
def test_a_broken_hook_still_gives_right_answers(tmp_path, name):
    output = run(PRELUDE + BREAKS[name] + PROBE, FASTLOGIT_CACHE_DIR=tmp_path)
    assert "fell back" in output
    # Code that Numba made for this very CPU must not be stored under the name of a whole level.
    assert any(tmp_path.iterdir()) == (name == "load")


def test_a_kernel_may_use_more_of_numba_than_the_basics(tmp_path):
    (script := tmp_path / "beyond.py").write_text(BEYOND_THE_BASICS)
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run(code, FASTLOGIT_CACHE_DIR=tmp_path).split() == ["2", "[]", "True", "1.0"]


def test_one_module_holds_all_private_use():
    private = re.compile(r"numba\.(core|np|cpython|_[a-z])|from numba import .*\bcore\b")
    users = [
        path.name for path in sources.ROOT.parent.rglob("*.py") if private.search(path.read_text("utf-8"))
    ]
    assert users == ["hooks.py"]
