"""Other tests, run again in a fresh interpreter: after the warm-up, and compiled in other ways."""

import pytest
from llvmlite.binding import get_host_cpu_features

from fastlogit.kernels.runtime.simd import LANES
from tests.trust.processes import run

pytestmark = pytest.mark.slow
needs_avx2 = pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="needs AVX2")

EVERY_CALL = ["tests/trust/test_forms.py::test_every_form_gives_the_same_result"]
ACCURACY = ["tests/test_functions.py", "tests/test_hard_cases.py"]
INPUT = ["tests/trust/test_forms.py", "tests/inputs/test_frames.py"]
GUARD_PAGES = ["tests/trust/test_guard_pages.py"]
FOUR_LANES = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
# Naming AVX-512 selects eight lanes. LLVM obeys the last word, and puts each vector in two AVX2 registers.
EIGHT_LANES = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx512f,-avx512f"}


def passing(tests):
    """A statement that fails unless the tests pass."""
    return f"assert __import__('pytest').main(['-q', '--tb=short', '-p', 'no:cacheprovider', *{tests}]) == 0"


@pytest.mark.parametrize(
    "tests",
    [
        pytest.param(EVERY_CALL + ACCURACY, marks=pytest.mark.lean, id="every call"),
        pytest.param([*INPUT, "tests/metrics", "tests/model", "tests/selection"], id="every feature"),
    ],
)
def test_nothing_compiles_after_warmup(tests):
    code = f"""
        import fastlogit as fl
        from fastlogit.kernels.runtime import hooks
        from fastlogit.kernels.runtime.compile import KERNELS

        def compiled():
            return set((kernel.__name__, str(types)) for kernel in KERNELS for types in kernel.signatures)

        fl.warmup()
        ready = compiled()
        {passing(tests)}
        assert compiled() == ready, sorted(compiled() - ready)
        assert not hooks.FAILURES, hooks.FAILURES
    """
    run(code)


@needs_avx2
@pytest.mark.lean
def test_the_other_lane_count():
    code = f"""
        from fastlogit.kernels.runtime.simd import LANES
        assert LANES != {LANES}
        {passing(ACCURACY + GUARD_PAGES)}
    """
    run(code, **FOUR_LANES if LANES == 8 else EIGHT_LANES)


@pytest.mark.parametrize(
    "variables",
    [
        pytest.param({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, id="generic"),
        pytest.param(FOUR_LANES, marks=needs_avx2, id="AVX2"),
        pytest.param({"NUMBA_BOUNDSCHECK": "1"}, id="bounds checked"),
    ],
)
def test_accuracy_under_other_compiler_settings(variables):
    run(passing([*ACCURACY, *INPUT, *GUARD_PAGES, "tests/kernels", "tests/metrics"]), **variables)
