"""The headline cases under pytest-benchmark. Skipped unless pytest gets --benchmark-only."""

import pytest

from benchmarks.cases import CASES

CONTESTANTS = [
    pytest.param(case, run, id=f"{key}-{who}")
    for key, case in CASES.items()
    if case.group == "headline"
    for who, run in [
        ("fastlogit", case.ours),
        *(("numpy", p.run) for p in case.peers if p.library == "NumPy"),
    ]
]


@pytest.mark.parametrize(("case", "run"), CONTESTANTS)
def test_time(benchmark, case, run):
    call = case.bind(run)
    call()
    benchmark.group = case.key
    benchmark(call)
