"""Time fastlogit beside its peers, at equal accuracy: python -m benchmarks.scoreboard --help"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import fastlogit as fl
from benchmarks import calibration, contest, levels, measure, results, trial
from benchmarks.cases import CASES, GROUPS
from benchmarks.libraries import threadpoolctl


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
        call = case.bind(case.ours)
        if not case.cold:
            call()  # on all the rows, since few would leave some kernels to compile on the clock
        if case.max_bytes:
            record |= {"bytes": measure.peak_bytes(call), "max_bytes": int(case.bind(case.max_bytes)())}
        timing = measure.best_of(call, case.budget, once=case.cold)
        record |= {"seconds": timing.seconds, "passes": measure.passes(timing.result)}
        record["answer"] = case.answer(case.data, timing.result)
        del timing
        for role in ("floor", "yardstick"):
            if other := getattr(case, role):
                other_call = case.bind(other.run)
                if role == "yardstick" and not case.cold:
                    other_call()  # it may have code of its own to compile
                seconds = measure.best_of(other_call, case.budget / (3 if role == "floor" else 1)).seconds
                record[role] = {"name": other.name, "seconds": seconds, "at_most": other.at_most}
    return record


def judge(case, record):
    """Add to `record` who agrees with whom, the ratio to the fastest rival, and every target missed."""
    peers, seconds = record["peers"], record["seconds"]
    answers = [peer["answer"] for peer in peers.values()]
    if case.minimised:
        expected = contest.lowest(record["optimum"], record["answer"], *answers)
    else:
        expected = answers[0] if answers else record["answer"]
    misses = [] if case.agrees(record["answer"], expected) else [results.DISAGREES]
    for peer in peers.values():
        peer["agrees"] = case.agrees(peer["answer"], expected)
    rivals = {name: peer for name, peer in peers.items() if peer["rival"] and results.counts(peer)}
    if rivals:
        fastest = min(rivals, key=lambda name: rivals[name]["seconds"])
        record |= {"fastest": fastest, "ratio": rivals[fastest]["seconds"] / seconds, "target": case.target}
        if record["ratio"] < case.target:
            misses.append("target")
    elif any(peer.rival for peer in case.peers):
        misses.append("no peer to compare with")
    # An absent peer may be the fastest, so the ratio proves nothing.
    absent = [name for name, why in record.get("left_out", {}).items() if why == trial.NOT_INSTALLED]
    misses += [f"{name} is {trial.NOT_INSTALLED}" for name in absent]
    for library, target in case.library_targets.items():
        times = [peer["seconds"] for peer in rivals.values() if peer["library"] == library]
        if times and min(times) / seconds < target:
            misses.append(f"{target:g}× {library}")
    for role in ("floor", "yardstick"):
        other = getattr(case, role)
        if other and other.at_most and role in record and seconds > other.at_most * record[role]["seconds"]:
            misses.append(f"at most {other.at_most:g}× {other.name}")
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
    add("--level", choices=levels.HELD, help="hold every library to this vector level; stored separately")
    add("--results", type=Path, default=results.FOLDER, metavar="FOLDER", help="default: bench_results")
    add("--like", type=Path, metavar="JSON", help="skip slow peers that were far behind in this scoreboard")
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


def _run(case, board, options, earlier):
    if options.calibrate:
        return (
            calibration.calibrate(case, options.intelex, options.calibrate)["peers"]
            if calibration.searched(case)
            else "nothing to calibrate"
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
        peers = contest.measure_peers(case, ours["answer"], options.intelex, earlier)
        board["cases"][case.key] = judge(case, ours | peers)
    finally:
        results.save(board, options.results, options.level)
    return results.line(board["cases"][case.key])


def main():
    options = _arguments()
    if options.level and not levels.in_force(options.level):
        command = [sys.executable, "-m", "benchmarks.scoreboard", *sys.argv[1:]]
        return subprocess.call(command, env=os.environ | levels.HELD[options.level])
    cases = select(options.pattern, options.group or GROUPS[:-1])
    if not cases:
        return "No case matches. --list names them."
    if options.list:
        return print("\n".join(f"{case.key:42}{case.group}" for case in cases))
    if options.intelex and subprocess.run([options.intelex, "-c", "import sklearnex"]).returncode:
        return f"{options.intelex} cannot import scikit-learn-intelex. See docs/benchmarking.md."
    board, failed = results.load(options.results, options.intelex, options.level), []
    earlier = json.loads(options.like.read_text())["cases"] if options.like else {}
    for case in cases:
        start = time.perf_counter()
        try:
            outcome = _run(case, board, options, earlier.get(case.key, {}))
        except Exception:
            outcome = traceback.format_exc(limit=-1).strip()
        if isinstance(outcome, str) and (results.DISAGREES in outcome or outcome.startswith("Traceback")):
            failed.append(case.key)
        print(f"[{time.perf_counter() - start:3.0f} s] {case.key:38} {outcome}", flush=True)
    if not (options.calibrate or options.ours_only) and any(case.group == "real" for case in cases):
        print(results.spread([record for record in board["cases"].values() if record["group"] == "real"]))
    return f"Failed, or gave a different answer: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
