"""The main cases compute the same thing as the libraries they are timed against."""

import pytest
from threadpoolctl import threadpool_limits

from benchmarks.cases import MAIN
from benchmarks.measure import Reported
from benchmarks.twins import OWN_TWINS, numpy_run
from benchmarks.workloads import Files

ALWAYS_INSTALLED = {"NumPy", "SciPy", "scikit-learn"}


def _checkers(case):
    """Of a fit's many solvers one is enough, and NumPy's is the quickest."""
    peers = [peer for peer in case.peers if peer.library in ALWAYS_INSTALLED and not peer.may_stop_short]
    return sorted(peers, key=lambda peer: peer.library != "NumPy")[: 1 if case.minimised else None]


COMPARABLE = [
    name
    for name, case in MAIN.items()
    if case.group not in ("shapes", "real") and _checkers(case) and not isinstance(case.workload, Files)
] + ["real.credit_data", "real.penguins", "real.wine"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", COMPARABLE)
def test_case_agrees_with_its_peers(name):
    case = MAIN[name].miniature()
    ours = case.answer(case.data, case.bind(case.ours)())
    assert ours
    for peer in _checkers(case):
        try:
            with threadpool_limits(1):
                result = case.bind(peer.run, solver=peer.solver, tol=1e-8, threads=1)()
        except ModuleNotFoundError as error:
            pytest.skip(f"needs {error.name}")
        except (TypeError, ValueError) as error:
            if "'solver' parameter" in str(error):
                pytest.skip("needs a newer scikit-learn")
            raise
        result = result.result if isinstance(result, Reported) else result
        assert case.agrees(ours, case.answer(case.data, result)), peer.name


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", OWN_TWINS)
def test_numpy_twin_gives_our_answer(name):
    twin = OWN_TWINS[name]
    ours, theirs = (twin.answer(twin.data, twin.bind(run)()) for run in (twin.ours, numpy_run(twin)))
    assert ours
    assert twin.agrees(ours, theirs) and twin.agrees(theirs, ours)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, case in MAIN.items() if case.group == "real"])
def test_real_table_has_the_rows_and_classes_listed(name):
    table = MAIN[name].workload
    rows = table.complete_rows()
    assert (len(rows), rows[table.outcome].nunique()) == (table.rows, table.classes)
