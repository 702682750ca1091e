"""Time fastlogit beside its peers, at equal accuracy: python -m benchmarks.scoreboard --help"""

import argparse
import re
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import fastlogit as fl
from benchmarks import calibration, measure, results, trial
from benchmarks.cases import CASES, GROUPS
from benchmarks.libraries import threadpoolctl

SLOW = 2  # seconds, beyond which calibration's time on one thread is trusted


def _budget(case):
    """Seconds for which each contestant is repeated."""
    if case.workload.rows <= 100_000:
        return 0.3 if case.group == "headline" else 0.08
    return 0.6 if case.group == "headline" else 0.25


@contextmanager
def _threads(count):
    fl.set_threads(count)
    try:
        with threadpoolctl.threadpool_limits(count):
            yield
    finally:
        fl.set_threads(None)


def measure_ours(case):
    record = {"name": case.name, "rows": case.workload.rows, "group": case.group, "commit": results.commit()}
    with _threads(case.threads):
        case.miniature().bind(case.ours)()
        call = case.bind(case.ours)
        if case.max_bytes:
            record |= {"bytes": measure.peak_bytes(call), "max_bytes": int(case.bind(case.max_bytes)())}
        timing = measure.best_of(call, _budget(case))
        record |= {"seconds": timing.seconds, "passes": measure.passes(timing.result)}
        record["answer"] = case.answer(case.data, timing.result)
        del timing
        for role in ("floor", "yardstick"):
            if other := getattr(case, role):
                other_call = case.bind(other.run)
                if role == "yardstick":
                    other_call()  # it may have code of its own to compile
                seconds = measure.best_of(other_call, _budget(case) / (3 if role == "floor" else 1)).seconds
                record[role] = {"name": other.name, "seconds": seconds, "at_most": other.at_most}
    return record


def _lowest(calibrated, *answers):
    """The best objective known: calibration has the optimum only if it used all the rows."""
    return np.min([calibrated.get("optimum") or answers[0], *answers], axis=0)


def _one_thread_may_win(outcome, calibrated, to_beat):
    seconds = outcome["seconds"]
    if outcome["threads"] == 1 or SLOW < seconds < calibrated or min(seconds, calibrated) > 1.5 * to_beat:
        return False
    return outcome["cpu_seconds"] > 1.1 * seconds or seconds > 1.25 * calibrated


def measure_peers(case, ours, intelex):
    """Each peer that calibration kept, on all threads and, if it uses them and may win, on one."""
    if not case.peers:
        return {"peers": {}, "left_out": {}}
    stored = calibration.load().get(case.key) or calibration.calibrate(case, intelex)
    timed, left_out = {}, calibration.left_out(case, stored)

    def falls_short(outcome):
        return "answer" in outcome and not case.agrees(outcome["answer"], _lowest(stored, ours))

    def run(peer, threads):
        tol = stored["peers"][peer.name].get("tol")
        outcome = trial.run(case, peer, tol=tol, threads=threads, budget=_budget(case), intelex=intelex)
        return outcome | {"library": peer.library, "rival": peer.rival, "tol": tol, "threads": threads}

    for peer in [peer for peer in case.peers if peer.name not in left_out]:
        outcome, settings = run(peer, case.threads or measure.CPUS), stored["peers"][peer.name]
        while peer.tunable and falls_short(outcome) and settings["tol"] > calibration.TIGHT:
            settings["tol"] = calibration.tighter(settings["tol"])
            outcome = run(peer, case.threads or measure.CPUS)
            calibration.save(case.key, stored)
        if "failure" in outcome:
            left_out[peer.name] = outcome["failure"]
        else:
            timed[peer] = outcome
    for peer, outcome in timed.items():
        to_beat = min(
            other["seconds"]
            for other in timed.values()
            if other["library"] == peer.library
            or (other["rival"] and peer.library not in case.library_targets)
        )
        if _one_thread_may_win(outcome, stored["peers"][peer.name]["cpu_seconds"], to_beat):
            timed[peer] = min(outcome, run(peer, 1), key=lambda one: one.get("seconds", np.inf))
    peers = {peer.name: outcome for peer, outcome in timed.items()}
    return {"peers": peers, "left_out": left_out, "optimum": stored.get("optimum")}


def judge(case, record):
    """Add to `record` who agrees with whom, the ratio to the fastest rival, and every target missed."""
    peers, seconds = record["peers"], record["seconds"]
    answers = [peer["answer"] for peer in peers.values()]
    if case.minimised:
        expected = _lowest(record, record["answer"], *answers)
    else:
        expected = answers[0] if answers else record["answer"]
    misses = [] if case.agrees(record["answer"], expected) else [results.DISAGREES]
    for peer in peers.values():
        peer["agrees"] = case.agrees(peer["answer"], expected)
    rivals = {name: peer for name, peer in peers.items() if peer["rival"] and peer["agrees"]}
    if rivals:
        fastest = min(rivals, key=lambda name: rivals[name]["seconds"])
        record |= {"fastest": fastest, "ratio": rivals[fastest]["seconds"] / seconds, "target": case.target}
        if record["ratio"] < case.target:
            misses.append("target")
    elif any(peer.rival for peer in case.peers):
        misses.append("no peer to compare with")
    for library, target in case.library_targets.items():
        times = [peer["seconds"] for peer in rivals.values() if peer["library"] == library]
        if times and min(times) / seconds < target:
            misses.append(f"{target:g}× {library}")
    if case.yardstick and seconds > case.yardstick.at_most * record["yardstick"]["seconds"]:
        misses.append(f"at most {case.yardstick.at_most:g}× {case.yardstick.name}")
    if case.max_seconds and seconds > case.max_seconds:
        misses.append(f"at most {case.max_seconds:g} s")
    if case.max_bytes and record["bytes"] > record["max_bytes"]:
        misses.append(f"at most {record['max_bytes'] / 1e6:.0f} MB")
    return record | {"misses": misses}


def _arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.scoreboard", description=__doc__.split(":")[0]
    )
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression, searched for in each case's NAME/ROWS")
    add("--group", action="append", choices=GROUPS, help="may be repeated; default: all but huge")
    add("--intelex", metavar="PYTHON", help="an interpreter that has scikit-learn-intelex")
    add("--results", type=Path, default=results.FOLDER, metavar="FOLDER", help="default: bench_results")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--list", action="store_true", help="name the cases and stop")
    mode(
        "--calibrate",
        type=float,
        metavar="SHARE",
        help="find the peers' best settings on this share of the rows",
    )
    mode("--ours-only", action="store_true", help="for tuning: use the stored peer times, and save nothing")
    return parser.parse_args()


def select(pattern, groups):
    """The matching cases, with those that share a workload next to each other."""
    cases = [case for key, case in CASES.items() if re.search(pattern, key) and case.group in groups]
    workloads = list(dict.fromkeys(case.workload for case in cases))
    return sorted(cases, key=lambda case: workloads.index(case.workload))


def _run(case, board, options):
    if options.calibrate:
        return (
            calibration.calibrate(case, options.intelex, options.calibrate)["peers"]
            if case.peers
            else "no peers"
        )
    if options.ours_only:
        stored = board["cases"].get(case.key, {})
        others = {
            "peers": stored.get("peers", {}),
            "optimum": calibration.load().get(case.key, {}).get("optimum"),
        }
        return results.line(judge(case, measure_ours(case) | others))
    board["cases"].pop(case.key, None)  # a case that now fails must not keep its old figures
    try:
        ours = measure_ours(case)
        board["cases"][case.key] = judge(case, ours | measure_peers(case, ours["answer"], options.intelex))
    finally:
        results.save(board, options.results)
    return results.line(board["cases"][case.key])


def main():
    options = _arguments()
    cases = select(options.pattern, options.group or GROUPS[:-1])
    if not cases:
        return "No case matches. --list names them."
    if options.list:
        return print("\n".join(f"{case.key:42}{case.group}" for case in cases))
    board, failed = results.load(options.results, options.intelex), []
    for case in cases:
        start = time.perf_counter()
        try:
            outcome = _run(case, board, options)
        except Exception:
            outcome = traceback.format_exc(limit=-1).strip()
        if isinstance(outcome, str) and (results.DISAGREES in outcome or outcome.startswith("Traceback")):
            failed.append(case.key)
        print(f"[{time.perf_counter() - start:3.0f} s] {case.key:38} {outcome}", flush=True)
    return f"Failed, or gave a different answer: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
