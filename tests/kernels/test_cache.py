import os
import shutil

import pytest

from tests.trust.processes import ROOT, finish, run, start

PROBE = """
    import fastlogit as fl
    from fastlogit.kernels import elementwise
    print(fl.odds(0.75), "loaded" if elementwise.odds.stats.cache_hits else "compiled")
"""
NO_FOLDERS = {"FASTLOGIT_CACHE_DIR": None, "NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": None}


def test_a_damaged_entry_is_compiled_again_and_replaced(tmp_path):
    code = f"""
        import pathlib, numpy as np
        from fastlogit.kernels.inputs import scans
        from fastlogit.kernels.runtime.compile import kernel

        def state():
            fresh, out = kernel(scans.translate.py_func), np.zeros(2)
            fresh(np.array([1, 0]), np.array([5.0, 7.0]), out)
            assert out.tolist() == [7, 5]
            return "loaded" if fresh.stats.cache_hits else "compiled"

        print(state(), state())
        (entry,) = pathlib.Path({str(tmp_path)!r}).iterdir()
        whole = entry.read_bytes()
        for damaged in (b"", whole[:500], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
            entry.write_bytes(damaged)
            print(state(), state())
    """
    assert run(code, FASTLOGIT_CACHE_DIR=tmp_path).splitlines() == ["compiled loaded"] * 4


@pytest.fixture
def install(tmp_path):
    shutil.copytree(ROOT / "fastlogit", tmp_path / "fastlogit", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.mark.slow
@pytest.mark.lean
def test_an_edit_recompiles_only_the_kernels_that_import_the_file(install):
    assert run(PROBE, install, **NO_FOLDERS) == "3.0 compiled"
    for name, outcome in [("ranking.py", "loaded"), ("simd.py", "compiled")]:
        with next((install / "fastlogit/kernels").rglob(name)).open("a") as file:
            file.write("# changed\n")
        assert run(PROBE, install, **NO_FOLDERS) == f"3.0 {outcome}"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="finds the home folder through HOME")
@pytest.mark.parametrize(
    ("home", "second_run"), [("home", "loaded"), ("file/home", "compiled"), (None, "compiled")]
)
def test_an_install_that_cannot_be_written(install, home, second_run):
    """A file in a folder's place stops even root from writing."""
    (install / "fastlogit/kernels/__pycache__").touch()
    (install / "file").touch()
    no_account = "import pwd; pwd.getpwuid = {}.__getitem__"
    code, variables = f"    {no_account}{PROBE}", NO_FOLDERS | {"HOME": home and install / home}
    assert [run(code, install, **variables) for _ in range(2)] == ["3.0 compiled", f"3.0 {second_run}"]
    assert {path.name for path in install.iterdir()} <= {"fastlogit", "file", "home"}


@pytest.mark.slow
@pytest.mark.lean
def test_eight_processes_on_a_cold_cache(tmp_path):
    code = """
        import numpy as np, fastlogit as fl
        from fastlogit.kernels.runtime.compile import KERNELS
        for dtype in {}:
            assert fl.sigmoid(np.zeros(3, dtype)).tolist() == [0.5] * 3
            assert fl.odds(np.full(3, 0.75, dtype)).tolist() == [3] * 3
        print(sum(len(kernel.stats.cache_misses) for kernel in KERNELS))
    """
    orders = [("f4", "f8"), ("f8", "f4")] * 4
    for process in [start(code.format(order), FASTLOGIT_CACHE_DIR=tmp_path) for order in orders]:
        finish(process)
    assert run(code.format(orders[0]), FASTLOGIT_CACHE_DIR=tmp_path) == "0"
    assert [path.suffix for path in tmp_path.iterdir()] == [".kernel"] * 4


@pytest.mark.slow
def test_numba_without_its_compiler_is_refused():
    code = """
        import fastlogit as fl
        try:
            fl.sigmoid(0)
        except fl.FastlogitError as error:
            print(error)
    """
    assert "Unset NUMBA_DISABLE_JIT" in run(code, NUMBA_DISABLE_JIT=1)


def test_closures_within_closures_are_cached_apart(tmp_path):
    (script := tmp_path / "nested.py").write_text(
        """
from fastlogit.kernels.runtime import hooks
from fastlogit.kernels.runtime.compile import helper, kernel

def chooser(flag):
    inner = helper(lambda: 1 if flag else 2)
    return kernel(lambda: inner())

for flag in (True, False, True, False):
    choose = chooser(flag)
    print(choose(), bool(choose.stats.cache_hits), *hooks.FAILURES)
"""
    )
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run(code, FASTLOGIT_CACHE_DIR=tmp_path).splitlines() == ["1 False", "2 False", "1 True", "2 True"]
