"""Recorded figures are where asv looks for them."""

import math

import pytest

from benchmarks import history

asv_results = pytest.importorskip("asv.results")
NAME, SIZES = "suites.fit_tall.time_fastlogit", [["1000", "2000000"]]
OUTCOMES = [
    {"suite": "fit_tall", "figures": {"time_fastlogit": [2_000_000, [0.3, 0.1, 0.2]]}},
    {"suite": "fit_panel", "skipped": "TypeError: no absorb= in /some/folder"},
]


def test_a_figure_is_stored_at_its_size_and_a_skipped_case_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_git", lambda *arguments: b"1700000000")
    monkeypatch.setattr(history, "_sweep", lambda *arguments: OUTCOMES)
    benchmarks = {NAME: {"name": NAME, "version": "1", "type": "time", "params": SIZES}}
    assert history.record("a" * 40, "", benchmarks, tmp_path, {}) == 1
    (stored,) = asv_results.iter_results(tmp_path)
    assert list(stored.get_all_result_keys()) == [NAME]
    assert stored.get_result_value(NAME, SIZES) == pytest.approx([math.nan, 0.2], nan_ok=True)
    assert all("/" not in path.read_text() for path in tmp_path.rglob("*.json"))
