"""Set fastlogit up in a virtual environment and run its demo or its tests. Needs only Python.

    python run.py demo [--rows N]
    python run.py test [PYTEST OPTIONS]

The environment is .venv beside this file, or the folder that FASTLOGIT_VENV names.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# For each command: what to install, and the arguments for Python.
COMMANDS = {
    "demo": (".", ["-m", "fastlogit", "demo"]),
    "test": (".[test]", ["-m", "pytest", "-n", "2"]),
}


def prepare(folder: Path, requirement: str) -> Path:
    """Install `requirement` in the environment at `folder`, and return its interpreter."""
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    python = scripts / "python"
    if not any(scripts.glob("pip*")):
        print(f"Making a virtual environment in {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    print("Installing fastlogit and what it needs; the first time takes a minute or two", file=sys.stderr)
    if subprocess.call([python, "-m", "pip", "install", "--quiet", "--editable", requirement], cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    return python


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in COMMANDS:
        print(__doc__)
        return 0 if arguments in (["-h"], ["--help"]) else 2
    requirement, command = COMMANDS[arguments[0]]
    python = prepare(Path(os.environ.get("FASTLOGIT_VENV", ROOT / ".venv")).resolve(), requirement)
    return subprocess.call([python, *command, *arguments[1:]], cwd=ROOT if arguments[0] == "test" else None)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
