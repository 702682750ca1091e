"""Work that is timed as a whole process, imports included."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
_COMMAND_LINE = ("-m", "fastlogit")
_FIRST_FIT = """
import numpy as np, fastlogit as fl
random = np.random.default_rng(0)
fl.fit(random.normal(size=({rows}, 10)), random.random({rows}) < 0.3)
"""
_BARE_NUMBA = """
import numba, numpy as np
@numba.njit(cache=True)
def total(values):
    return values.sum()
total(np.ones(10))
"""
# A child's peak counts its parent's memory too, so a small process stands between.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@dataclass(frozen=True)
class Resident:
    peak_bytes: int


def python(*arguments, folder, **variables):
    """Run Python in `folder`, with bytecode cached as in an installed package, and return its output."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout


def program(name, *arguments, folder=None):
    """Run an outside program, such as Rscript, and return its output."""
    if not shutil.which(name):
        raise ModuleNotFoundError(name)
    done = subprocess.run([name, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr.strip())
    return done.stdout


def command(folder, *arguments):
    return python(*_COMMAND_LINE, *arguments, folder=folder)


def command_writing(output, *arguments):
    output.unlink(missing_ok=True)
    command(output.parent, *arguments, "-o", output)
    return output


def command_peak(folder, *arguments):
    return Resident(int(python("-c", _PRINT_PEAK, sys.executable, *_COMMAND_LINE, *arguments, folder=folder)))


def peer_job(job, *arguments, threads):
    """Call `job` in a new process. Its module should import little, since that is on the clock."""
    plain = tuple(str(value) if isinstance(value, Path) else value for value in arguments)
    code = f"from {job.__module__} import {job.__name__} as job; job(*{plain!r})"
    return python("-c", code, folder=ROOT, OMP_NUM_THREADS=str(threads))


def warm_start(folder, rows):
    python("-c", _FIRST_FIT.format(rows=rows), folder=folder)


def cold_start(folder, rows):
    with TemporaryDirectory() as empty:
        python("-c", _FIRST_FIT.format(rows=rows), folder=folder, FASTLOGIT_CACHE_DIR=empty)


def bare_numba(folder):
    script = folder / "bare_numba.py"
    if not script.exists():  # writing it again would void Numba's cache
        script.write_text(_BARE_NUMBA)
    python(script, folder=folder)
