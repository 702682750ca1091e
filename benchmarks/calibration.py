"""Find each peer's best settings once, and remember them in calibration.json.

The search runs on one thread and counts CPU time, so other work on the machine hardly disturbs it.
"""

import json
import statistics
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import measure, trial
from benchmarks.workloads import Files

FILE = Path(__file__).with_name("calibration.json")
TIGHT = 1e-10
# A peer this many times slower than the best on one thread cannot catch up by using them all.
HOPELESS = max(measure.CPUS, 2)
# In a headline case, a library that cannot win is still shown if it takes under this many seconds.
AFFORDABLE = 1.0
NEGLIGIBLE = 0.001
PATIENCE = 600
FEWEST_ROWS = 20_000


def load():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def save(key, entry):
    entries = sorted((load() | {key: entry}).items())
    FILE.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in entries) + "\n}\n")


def searched(case):
    """The peers to calibrate: none, unless there is a tolerance to find."""
    peers = [peer for peer in case.peers if not (peer.slow or peer.may_stop_short)]
    return peers if any(peer.tunable for peer in peers) else []


def _rounded(value, digits):
    return float(f"{value:.{digits}e}")


def loosest(attempt, agrees, start=1e-4):
    """The loosest tolerance whose answer agrees, to half a decade, and its outcome."""
    outcomes = {}

    def too_loose(digits):
        if digits not in outcomes:
            outcomes[digits] = attempt(_rounded(10.0**-digits, 0))
        answer = outcomes[digits].get("answer")
        return answer is not None and not agrees(answer)

    digits = round(-2 * np.log10(start)) / 2
    while too_loose(digits):
        digits += 1
        if digits > 12:
            return None, {"failure": "never reaches the optimum"}
    while digits > -3 and not too_loose(digits - 1):
        digits -= 1
        if "failure" in outcomes[digits] and "failure" in outcomes[digits + 1]:
            return None, outcomes[digits]
    if not too_loose(digits - 0.5) and "failure" not in outcomes[digits - 0.5]:
        digits -= 0.5
    return _rounded(10.0**-digits, 0), outcomes[digits]


def _usual_tolerance(peer):
    """What this solver needed in other cases: a start that shortens the search."""
    found = [
        settings["tol"]
        for entry in load().values()
        for name, settings in entry["peers"].items()
        if name.endswith(peer.name.rpartition("+ ")[2]) and "tol" in settings
    ]
    return statistics.median_low(found or [1e-4])


def tighter(tol):
    return _rounded(tol / 10**0.5, 0)


def _limit(case, peer, seconds):
    """The time beyond which `peer` is not worth running, given the `seconds` of the others."""
    of_library = min(
        (time for other, time in seconds.items() if other.library == peer.library), default=np.inf
    )
    limit = HOPELESS * min((time for other, time in seconds.items() if other.rival), default=np.inf)
    if peer.library in case.library_targets:
        return max(limit, of_library)
    return max(limit, min(AFFORDABLE, of_library) if case.group == "headline" else 0, NEGLIGIBLE)


def calibrate(whole, intelex, share=1.0):
    """Search for the settings of the peers of a case, on a `share` of its rows, and store them."""
    rows = max(round(share * whole.workload.rows), min(whole.workload.rows, FEWEST_ROWS))
    if isinstance(whole.workload, Files):  # a process's time is not in proportion to its rows
        rows = whole.workload.rows
    case, scale = whole.at(rows), whole.workload.rows / rows

    def attempt(peer, limit, tol):
        cpu_limit = min(limit / scale + 0.05, PATIENCE)
        return trial.run(case, peer, tol=tol, threads=1, budget=0.03, intelex=intelex, cpu_limit=cpu_limit)

    peers = searched(case)
    first = attempt(peers[0], np.inf, TIGHT)
    expected, settings, seconds = first.get("answer"), {}, {}
    if expected is None:
        raise RuntimeError(f"{case.key} is calibrated against {peers[0].name}: {first['failure']}.")
    for peer in peers:
        run = partial(attempt, peer, _limit(case, peer, seconds))
        if peer.tunable:
            start = _usual_tolerance(peer)
            tol, outcome = loosest(run, partial(case.agrees, expected=expected), start)
        else:
            tol, outcome = None, run(None)
        if "failure" in outcome:
            if outcome["failure"] != trial.NOT_INSTALLED:
                settings[peer.name] = {"dropped": outcome["failure"]}
        elif not case.agrees(outcome["answer"], expected):
            settings[peer.name] = {"dropped": "gives another answer"}
        else:
            seconds[peer] = outcome["cpu_seconds"] * scale
            settings[peer.name] = ({"tol": tol} if tol else {}) | {"cpu_seconds": _rounded(seconds[peer], 2)}
    entry = {"rows": rows, "peers": settings} | (
        {"optimum": expected} if case.minimised and scale == 1 else {}
    )
    save(whole.key, entry)
    return entry
