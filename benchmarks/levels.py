"""Vector levels: which one the libraries use, and the settings that hold them all to a lower one."""

import os

from llvmlite import binding
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

from benchmarks import libraries as lib

NAMES = {"x86-64-v4": "AVX-512", "x86-64-v3": "AVX2"}
# Each library reads its variable as it loads, so these take effect only in a new process.
# OpenBLAS is left alone: held to its Haswell kernels on Zen 4, it crashes in a plain matrix product.
HELD = {
    "avx2": {
        "NUMBA_CPU_NAME": "x86-64-v3",
        "NUMBA_CPU_FEATURES": "+prefer-no-gather,+prefer-no-scatter",  # as on a processor of that level
        "NPY_DISABLE_CPU_FEATURES": " ".join(n for n in __cpu_dispatch__ if "512" in n or n == "X86_V4"),
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ARROW_USER_SIMD_LEVEL": "AVX2",
    }
}


def in_force(level):
    return HELD[level].items() <= os.environ.items()


def current():
    """What each library says that it uses in this process."""
    from fastlogit.kernels.runtime.target import TARGET  # asv imports the cases at commits that lack it

    blas = {pool.get("architecture") for pool in lib.threadpoolctl.threadpool_info()} - {None}
    return {
        "processor": binding.get_host_cpu_name(),  # a virtual machine's own name for it omits the generation
        "fastlogit": NAMES.get(TARGET.cpu, TARGET.cpu),
        "BLAS": ", ".join(sorted(blas)),
        "NumPy": next((name for name in __cpu_dispatch__[::-1] if __cpu_features__[name]), "baseline"),
    }
