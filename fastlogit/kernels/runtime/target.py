"""Which processors the kernels are compiled for.

Code is made for a vector level and not for one model, so a cache filled on one machine serves any
other of that level.
"""

from typing import NamedTuple

from llvmlite import binding
from numba import config


class Target(NamedTuple):
    cpu: str
    features: str  # in LLVM's form: "+avx2,-fma"


# The levels of the x86-64 ABI, each with the instructions that it requires.
_SSE4 = {"cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2"}
_AVX2 = _SSE4 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
# On AMD, and on Intel with current microcode, gathers are slower than plain loads.
_NO_GATHER = "+prefer-no-gather,+prefer-no-scatter"
_LEVELS = [
    # Left alone, LLVM tunes this level to use half of each register in the loops that it vectorises.
    (_AVX512, Target("x86-64-v4", "+avx512f,-prefer-256-bit," + _NO_GATHER)),
    (_AVX2, Target("x86-64-v3", _NO_GATHER)),
    (_SSE4, Target("x86-64-v2", "")),
]


def level_of(instructions: set[str]) -> Target:
    """The highest level that a processor with these instructions can run."""
    return next((level for needed, level in _LEVELS if needed <= instructions), Target("generic", ""))


def _host_features() -> dict[str, bool]:
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot ask this system
        return {}
    return {name: on and (config.ENABLE_AVX or not name.startswith("avx")) for name, on in features.items()}


def _chosen() -> Target:
    host = _host_features()
    if config.CPU_NAME is None and config.CPU_FEATURES is None:
        return level_of({name for name, on in host.items() if on})
    # NUMBA_CPU_NAME and NUMBA_CPU_FEATURES mean what they do to Numba: the host fills in the other.
    listed = ",".join(("+" if on else "-") + name for name, on in sorted(host.items()))
    return Target(
        binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME,
        listed if config.CPU_FEATURES is None else config.CPU_FEATURES,
    )


TARGET = _chosen()
