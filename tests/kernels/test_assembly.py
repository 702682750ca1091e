"""The hot loops are vector code and call no scalar exp or log. Cached kernels cannot be inspected."""

import platform
import re

import pytest
from numba.core.caching import NullCache

from fastlogit.kernels import elementwise
from fastlogit.kernels.families import binomial
from fastlogit.kernels.many import newton
from fastlogit.kernels.matrix import passes
from fastlogit.kernels.metrics import losses
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES
from tests.trust.calls import CALLS, data

SCALAR_CALL = re.compile(r"\b_?(?:exp|log|log1p|expm1|pow)f?\b")
PACKED_DIVISION_OR_PRODUCT = re.compile(r"(?:mul|div|fn?madd\d+)pd|f(?:mul|mla|div)(?:\.2d|\s+v\d+\.2d)")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow, id=values[1])


def assembly(cached):
    fresh = kernel(cached.py_func)
    fresh._cache = NullCache()
    fresh.compile(cached.signatures[0])
    return fresh.inspect_asm(cached.signatures[0])


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64", "arm64", "aarch64"), reason="unknown assembly"
)
@pytest.mark.parametrize(
    ("module", "name", "call"),
    [
        (elementwise, "sigmoid", "sigmoid"),
        slow(elementwise, "log_sigmoid", "log_sigmoid"),
        slow(elementwise, "logit", "logit"),
        slow(losses, "binary_loss", "log_loss"),
        slow(losses, "class_loss", "log_loss, classes"),
        slow(passes, "softmax", "softmax"),
        slow(passes, "times", "probability"),
        slow(binomial, "accumulate", "gradient"),
        slow(newton, "newton_steps", "fit"),
    ],
)
def test_hot_kernels_are_vector_code(module, name, call):
    CALLS[call](data())
    code = assembly(getattr(module, name))
    assert len(PACKED_DIVISION_OR_PRODUCT.findall(code)) >= 10
    assert not SCALAR_CALL.findall(code)
    if LANES == 8:  # LLVM can split a vector over two registers of half the width
        assert len(re.findall(r"pd\s.*zmm", code)) > 2 * len(re.findall(r"pd\s.*ymm", code))
