"""Run the sweep on a commit's package, with today's cases, and store its figures as asv's results."""

import compileall
import json
import math
import shutil
import subprocess
import sys
import time
import zipfile
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import levels, results
from benchmarks import libraries as lib
from benchmarks.processes import ROOT

asv_runner = lib.Lazy("asv.runner")


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=True).stdout


def _sweep(commit, pattern, environment):
    """The outcome of each suite, as it comes."""
    with TemporaryDirectory() as folder:
        zipfile.ZipFile(BytesIO(_git("archive", "--format=zip", commit, "fastlogit"))).extractall(folder)
        shutil.copytree(ROOT / "benchmarks", Path(folder, "benchmarks"))
        compileall.compile_dir(folder, quiet=1)  # as in an installed package
        command, variables = [sys.executable, "-m", "benchmarks.sweep", pattern], {"PYTHONPATH": folder}
        with subprocess.Popen(
            command, cwd=folder, env=environment | variables, stdout=subprocess.PIPE
        ) as sweep:
            yield from map(json.loads, sweep.stdout)
    if sweep.returncode:
        sys.exit(f"The sweep of {commit[:8]} stopped; its message is above.")


def _stored(commit, folder):
    """The commit's results on this machine so far. Their name holds no path, as asv's own would."""
    machine, python = results.hardware(), "{}.{}".format(*sys.version_info)
    machine["machine"] += f"-{levels.current()['processor']}"
    (folder / machine["machine"]).mkdir(exist_ok=True)
    lib.asv_util.write_json(folder / machine["machine"] / "machine.json", machine, 1)
    milliseconds = 1000 * int(_git("show", "--no-patch", "--format=%ct", commit))
    parameters = machine | {"python": python}
    stored = lib.asv_results.Results(parameters, {}, commit, milliseconds, python, f"existing-py{python}", {})
    stored.load_data(folder)
    return stored


def _add(stored, benchmark, rows, samples):
    """NaN marks the sizes that were not measured."""
    here = [size == str(rows) for size in benchmark["params"][0]]
    calls_a_sample = 1 if benchmark["type"] == "time" else None
    result = asv_runner.BenchmarkResult(
        result=[min(samples) if measured else math.nan for measured in here],
        samples=[samples if measured else None for measured in here],
        number=[calls_a_sample] * len(here),
        errcode=0,
        stderr="",
        profile=None,
    )
    stored.add_result(benchmark, result)


def record(commit, pattern, benchmarks, folder, environment):
    """Returns the number of suites measured."""
    stored, measured, start = _stored(commit, folder), 0, time.perf_counter()
    for outcome in _sweep(commit, pattern, environment):
        if figures := outcome.get("figures"):
            for name, (rows, samples) in figures.items():
                _add(stored, benchmarks[f"suites.{outcome['suite']}.{name}"], rows, samples)
            stored.save(folder)
            measured += 1
        shown = (
            results.duration(min(figures["time_fastlogit"][1]))
            if figures
            else f"skipped ({outcome['skipped']:.70})"
        )
        print(
            f"[{time.perf_counter() - start:3.0f} s] {commit[:8]} {outcome['suite']:40} {shown}", flush=True
        )
    return measured
