"""The instruments' own decisions, on made-up measurements."""

import math

import numpy as np
import pytest

from benchmarks import calibration, contest, measure, processes, results, scoreboard, tracking, trial
from benchmarks.cases import MAIN
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Scores


def _peer(library, seconds, objective=0.5, rival=True):
    return {"library": library, "seconds": seconds, "answer": [objective], "rival": rival}


def _judge_tall(peers, objective=0.5, allocated=1, left_out=()):
    record = {"seconds": 1.0, "answer": [objective], "optimum": [0.5], "bytes": allocated, "max_bytes": 1e8}
    record["left_out"] = dict(left_out)
    return scoreboard.judge(MAIN["fit.tall"], record | {"peers": {peer["library"]: peer for peer in peers}})


def test_ratio_is_to_the_fastest_accurate_rival():
    sloppy, reference = _peer("sloppy", 2, objective=0.5 + 2e-8), _peer("NumPy", 3, rival=False)
    record = _judge_tall([sloppy, reference, _peer("glum", 9), _peer("scikit-learn", 18)])
    assert (record["fastest"], record["ratio"], record["misses"]) == ("glum", 9, [])


def test_every_missed_target_is_named():
    record = _judge_tall([_peer("glum", 7), _peer("scikit-learn", 13)], objective=0.5 + 2e-8, allocated=2e8)
    assert record["misses"] == [results.DISAGREES, "target", "17× scikit-learn", "at most 100 MB"]


@pytest.mark.parametrize(("floor", "misses"), [(1 / 6.9, []), (1 / 7.1, ["at most 7× X @ w"])])
def test_a_floor_can_be_a_target(floor, misses):
    record = _judge_tall([_peer("scikit-learn", 18)]) | {"floor": {"seconds": floor}}
    assert scoreboard.judge(MAIN["fit.tall"], record)["misses"] == misses


def test_a_case_whose_peers_all_failed_does_not_pass():
    assert _judge_tall([])["misses"] == ["no peer to compare with"]


def test_a_case_does_not_pass_while_a_peer_is_absent():
    left_out = {"glum": trial.TOO_SLOW, "scikit-learn-intelex": trial.NOT_INSTALLED}
    record = _judge_tall([_peer("scikit-learn", 20)], left_out=left_out)
    assert record["misses"] == ["scikit-learn-intelex is not installed"]


@pytest.mark.parametrize(("needed", "found"), [(0.05, 0.03), (1e-4, 1e-4), (2e-7, 1e-7), (1e-20, None)])
def test_calibration_finds_the_loosest_tolerance(needed, found):
    tol, _ = calibration.loosest(lambda tol: {"answer": tol}, lambda answer: answer <= needed)
    assert tol == found


def test_slowdowns_ignore_noise_and_count_new_failures():
    before = {"same": [2], "slower": [2, 2, 9], "lucky": [1, 2, 2, 2, 2], "broken": [2], "mended": None}
    after = {"same": [2], "slower": [3, 3, 3], "lucky": [2] * 5, "broken": None, "mended": [1], "new": [1]}
    assert tracking.slowdowns(before, after) == {"same": 1, "slower": 1.5, "lucky": 1, "broken": math.inf}


def test_allocation_counts_temporaries():
    assert measure.peak_bytes(lambda: np.ones(1_000_000).sum()) == pytest.approx(8e6, rel=0.01)


def test_a_peer_that_may_stop_short_sets_the_ratio():
    short = _peer("default call", 2, objective=0.6) | {"may_stop_short": True}
    assert _judge_tall([short, _peer("glum", 9)])["fastest"] == "default call"


def test_fixed_peers_are_not_calibrated_and_may_keep_their_own_time(monkeypatch):
    monkeypatch.delattr(calibration, "calibrate")
    outside = Peer("outside", lambda y: measure.Reported(40.0, y.mean()), slow=True)
    absent = Peer("absent", lambda: processes.program("a-program-that-nobody-has"), slow=True)
    case = Case("mean", Scores(1000), lambda y: y.mean(), (outside, absent))
    found = contest.measure_peers(case, [case.data.y.mean()], None, {})
    assert (found["peers"]["outside"]["seconds"], found["left_out"]) == (40, {"absent": trial.NOT_INSTALLED})
    assert found["peers"]["outside"]["answer"] == [case.data.y.mean()]


@pytest.mark.parametrize(("quick_agrees", "skipped"), [(True, ["behind"]), (False, [])])
def test_an_earlier_run_spares_only_peers_far_behind_one_that_counts(quick_agrees, skipped):
    seconds = {"quick": 2.0, "near": 3.9, "behind": 4.1}
    peers = tuple(Peer(name, lambda y: y.mean(), slow=True) for name in seconds)
    earlier = {name: {"seconds": s, "agrees": name != "quick" or quick_agrees} for name, s in seconds.items()}
    case = Case("mean", Scores(1000), lambda y: y.mean(), peers)
    found = contest.measure_peers(case, [case.data.y.mean()], None, {"peers": earlier})
    assert list(found["left_out"]) == skipped
    assert found["peers"].keys() == seconds.keys() - set(skipped)
    again = contest.measure_peers(case, [case.data.y.mean()], None, {"left_out": found["left_out"]})
    assert list(again["left_out"]) == skipped
