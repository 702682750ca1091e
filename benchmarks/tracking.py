"""Follow speed from commit to commit with asv: python -m benchmarks.tracking --help"""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import history, results
from benchmarks import libraries as lib
from benchmarks.processes import ROOT

CONFIG = ROOT / "asv.conf.json"
SLOWER = 1.25  # the factor that fails a comparison
SUSPECT = 1.1  # the factor that earns more measurements
ATTEMPTS = 4
THIS_ENVIRONMENT = ("--environment", f"existing:{sys.executable}")


def _environment():
    # The compile cache is keyed by the kernels' source, so commits can share one that outlives reinstalls.
    cache = {"FASTLOGIT_CACHE_DIR": str(ROOT / ".asv" / "kernels")}
    python_first = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    return cache | dict(os.environ) | {"PATH": python_first}


def _asv(*arguments, config=CONFIG):
    command = [sys.executable, "-m", "asv", "--config", config, *arguments]
    return subprocess.call(command, cwd=ROOT, env=_environment())


def _asv_run(patterns, *arguments, config=CONFIG):
    machine = results.hardware()
    lib.asv_machine.MachineCollection.save(machine["machine"], machine)
    filters = [f"--bench={pattern}" for pattern in patterns]
    return _asv("run", "--machine", machine["machine"], "--show-stderr", *filters, *arguments, config=config)


def _scratch_config(folder):
    """asv's configuration, with results going to `folder` and not among the published ones."""
    config = json.loads(CONFIG.read_text())
    config |= {key: str(ROOT / config[key]) for key in ("repo", "benchmark_dir", "env_dir")}
    (path := Path(folder, CONFIG.name)).write_text(
        json.dumps(config | {"results_dir": f"{folder}/results", "branches": ["HEAD"]})
    )
    return path


def _hash(name):
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    return found or sys.exit(f"No commit is called {name!r}.")


def _hash_file(folder, names):
    (path := Path(folder, "commits.txt")).write_text("\n".join(map(_hash, names)))
    return f"HASHFILE:{path}"


def _samples(folder, commit):
    """Everything measured for each benchmark at `commit`; None where it failed."""
    found = {}
    for run in lib.asv_results.iter_results(f"{folder}/results"):
        for name in run.get_all_result_keys() if run.commit_hash == commit else ():
            params = run.get_result_params(name)
            values = run.get_result_value(name, params)
            samples = run.get_result_samples(name, params) or [None] * len(values)
            for rows, value, taken in zip(params[0], values, samples, strict=True):
                if value is None or not math.isnan(value):  # NaN marks a size that was not selected
                    found[f"{name}({rows})"] = None if value is None else taken or [value]
    return found


def _slowdown(before, after):
    """Noise only adds time, so only the quick samples count. A real slowdown shows in both of these
    quantiles, whereas one lucky sample moves only the first and a busy spell only the second."""
    return float(min(np.quantile(after, [0, 0.25]) / np.quantile(before, [0, 0.25])))


def slowdowns(before, after):
    """after ÷ before for each benchmark, and infinity for one that fails now."""
    return {
        name: math.inf if samples is None else _slowdown(before[name], samples)
        for name, samples in after.items()
        if samples is None or before.get(name)
    }


def compare(options):
    """fail if a benchmark is slower at one commit than at another"""
    base, head = _hash(options.base), _hash(options.head)
    if base == head:
        return f"{options.base} and {options.head} are the same commit."
    # The share of NumPy's time is left out: it repeats the time, with more noise.
    patterns = [f"^(?!.*share_of_numpy).*(?:{pattern})" for pattern in options.bench or [""]]
    with TemporaryDirectory() as folder:
        config, commits = _scratch_config(folder), _hash_file(folder, [base, head])
        for _ in range(ATTEMPTS):
            _asv_run(patterns, commits, "--interleave-rounds", "--append-samples", config=config)
            ratios = slowdowns(_samples(folder, base), _samples(folder, head))
            patterns = [re.escape(name) for name, ratio in ratios.items() if SUSPECT < ratio < math.inf]
            if not patterns:
                break
    if not ratios:
        return "Nothing could be measured at both commits; asv's message is above."
    for name, ratio in sorted(ratios.items(), key=lambda item: item[1]):
        print(f"{ratio:6.2f}×  {name}{'  WORSE' if ratio > SLOWER else ''}")
    worse = sum(ratio > SLOWER for ratio in ratios.values())
    return f"{worse} of {len(ratios)} benchmarks fail or are over {SLOWER}× worse." if worse else 0


def record(options):
    """measure commits into bench_results/asv"""
    commits = [_hash(name) for name in options.commits]
    benchmarks, pattern = _discover(options.results), "|".join(options.bench)
    for commit in commits:
        if not history.record(commit, pattern, benchmarks, options.results, _environment()):
            return f"Nothing was measured at {commit[:8]}."
    return 0


def _discover(folder):
    """Have asv describe the benchmarks, and put that description in `folder` for its site."""
    with TemporaryDirectory() as scratch:
        if _asv_run(["just-discover"], *THIS_ENVIRONMENT, config=_scratch_config(scratch)):
            sys.exit("asv could not list the benchmarks; its message is above.")
        folder.mkdir(parents=True, exist_ok=True)
        return json.loads(Path(shutil.copy(Path(scratch, "results", "benchmarks.json"), folder)).read_text())


def site(options):
    """build asv's site from bench_results/asv into .asv/html"""
    return _asv("publish")


def check(options):
    """run every benchmark of 1,000 rows once, in this environment"""
    with TemporaryDirectory() as folder:
        arguments = (*THIS_ENVIRONMENT, "--quick", "--dry-run")
        return _asv_run([r"\(1000\)"], *arguments, config=_scratch_config(folder))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tracking", description=__doc__.split(":")[0])
    commands, sub = parser.add_subparsers(required=True), {}
    for action in (compare, record, site, check):
        sub[action] = commands.add_parser(action.__name__, help=action.__doc__)
        sub[action].set_defaults(action=action)
    sub[compare].add_argument("base")
    sub[compare].add_argument("head", nargs="?", default="HEAD")
    sub[record].add_argument("commits", nargs="+")
    sub[record].add_argument("--results", type=Path, default=results.FOLDER / "asv", metavar="FOLDER")
    for action, names in ((compare, "benchmarks, as in asv"), (record, "suites, such as fit_tall")):
        sub[action].add_argument("-b", "--bench", action="append", default=[], metavar="REGEX", help=names)
    options = parser.parse_args()
    return options.action(options)


if __name__ == "__main__":
    sys.exit(main())
