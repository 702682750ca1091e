"""Running code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def start(code, folder=ROOT, **variables):
    """A variable set to None is removed from the environment."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)


def finish(process):
    """The output of a process that must succeed in silence."""
    try:
        output, errors = process.communicate(timeout=900)
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, ""), output + errors
    return output.strip()


def run(code, folder=ROOT, **variables):
    return finish(start(code, folder, **variables))
