"""Kernels read arrays by address, where Numba's bounds checks cannot see. The processor can."""

import os
import signal

import pytest

from tests.trust.processes import start

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
PRELUDE = """
import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from tests.trust.guarded import *
"""


def outcome(code):
    """The exit code, and the last case that was begun with any error."""
    with start(PRELUDE + code) as process:
        cases, errors = process.communicate()
    return process.returncode, "".join(cases.splitlines(keepends=True)[-1:]) + errors


@pytest.mark.parametrize("sweep", ["every_call", "every_shape", "every_label_size"])
def test_no_read_leaves_its_array(sweep):
    code, last_case = outcome(f"{sweep}()")
    assert code == 0 and last_case, last_case


@pytest.mark.parametrize(("layout", "side"), [("C", "end"), ("reversed", "start")])
def test_one_element_too_many_would_be_seen(layout, side):
    longer = f"np.lib.stride_tricks.as_strided(guarded(np.zeros(5), {layout!r}, {side!r}), (6,))"
    code, errors = outcome(f"fl.sigmoid({longer})")
    assert -code in (signal.SIGSEGV, signal.SIGBUS), errors
