"""The scoreboard on disk: JSON that partial runs are merged into, and a Markdown page made from it."""

import json
import platform
import subprocess
from functools import cache
from importlib import metadata

from benchmarks import libraries as lib
from benchmarks import measure
from benchmarks.cases import CASES, GROUPS
from benchmarks.processes import ROOT

FOLDER = ROOT / "bench_results"
DISAGREES = "EQUAL ACCURACY"
_PACKAGES = (
    "numpy numba scipy scikit-learn glum skglm statsmodels numexpr scors pandas polars polars-ds dask-ml"
)
_INTELEX_VERSION = "from importlib.metadata import version; print(version('scikit-learn-intelex'))"
_HEADINGS = ("Case", "Rows", "Ours", "Fastest peer", "Ratio", "Target", "Floor", "Others", "Notes", "Missed")


def _output(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()


@cache
def commit():
    changed = _output("git", "status", "--porcelain", "fastlogit")
    return _output("git", "rev-parse", "--short", "HEAD") + (" with changes" if changed else "")


def hardware():
    """The machine, in asv's terms, and named after its processor and not its host."""
    cpu = lib.asv_util.get_cpu_info()
    return {
        "machine": "-".join([*cpu.lower().split(), f"{measure.CPUS}cpu"]),
        "cpu": cpu,
        "num_cpu": str(measure.CPUS),
        "ram": f"{int(lib.asv_util.get_memsize()) / 2**30:.0f}GB",
        "arch": platform.machine(),
        "os": platform.system(),
    }


def _versions():
    installed = {
        package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()
    }
    return {"Python": platform.python_version()} | {
        n: installed[n] for n in _PACKAGES.split() if n in installed
    }


def load(folder, intelex):
    """The stored scoreboard, less whatever was measured on other hardware or with other versions."""
    path, board = folder / "scoreboard.json", {"hardware": hardware(), "versions": _versions(), "cases": {}}
    stored = json.loads(path.read_text()) if path.exists() else board
    if stored["hardware"] == board["hardware"] and board["versions"].items() <= stored["versions"].items():
        board = stored | {"cases": {key: record for key, record in stored["cases"].items() if key in CASES}}
    if intelex:
        board["versions"]["scikit-learn-intelex"] = _output(intelex, "-c", _INTELEX_VERSION)
    return board


def save(board, folder):
    folder.mkdir(parents=True, exist_ok=True)
    cases = ",\n".join(
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(board["cases"].items())
    )
    head = json.dumps({name: board[name] for name in ("hardware", "versions")})
    (folder / "scoreboard.json").write_text(f'{head[:-1]}, "cases": {{\n{cases}\n}}}}\n')  # a case a line
    (folder / "scoreboard.md").write_text(markdown(board), encoding="utf-8")


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _others(record):
    """Our ratio to the best setting of each other library."""
    best = {}
    for peer in sorted(record["peers"].values(), key=lambda peer: peer["seconds"]):
        if peer["agrees"]:
            best.setdefault(peer["library"] + ("" if peer["rival"] else " reference"), peer["seconds"])
    best.pop(record["peers"].get(record.get("fastest"), {}).get("library"), None)
    return ", ".join(f"{library} {seconds / record['seconds']:.1f}×" for library, seconds in best.items())


def _multiple(record, role):
    other = record.get(role)
    return f"{record['seconds'] / other['seconds']:.1f}× {other['name']}" if other else ""


def _cells(record):
    fastest = record.get("fastest")
    notes = [
        _multiple(record, "yardstick"),
        f"{record['passes']} passes" if record["passes"] else "",
        f"{record['bytes'] / 1e6:.1f} MB" if "bytes" in record else "",
        *(f"{name} is less accurate" for name, peer in record["peers"].items() if not peer["agrees"]),
    ]
    return (
        record["name"],
        f"{record['rows']:,}",
        duration(record["seconds"]),
        f"{fastest}, {duration(record['peers'][fastest]['seconds'])}" if fastest else "",
        f"{record['ratio']:.2f}×" if fastest else "",
        f"{record['target']:g}×" if fastest else "",
        _multiple(record, "floor"),
        _others(record),
        ", ".join(filter(None, notes)),
        ", ".join(record["misses"]),
    )


def line(record):
    _, _, ours, peer, ratio, target, *rest, missed = _cells(record)
    parts = [f"{ours:>8}", peer and f"{ratio} of {target} ({peer})", *rest, missed and f"MISSED {missed}"]
    return " | ".join(filter(None, parts))


def markdown(board):
    machine, records = board["hardware"], board["cases"].values()
    lines = [
        "# Scoreboard",
        "",
        f"{machine['cpu']}, {machine['num_cpu']} CPUs, {machine['ram']}, {machine['os']} {machine['arch']}. "
        f"Commit {', '.join(sorted({record['commit'] for record in records}))}.",
        "",
        ", ".join(f"{name} {version}" for name, version in board["versions"].items()) + ".",
        "",
        "Ratio is the fastest peer's time ÷ ours, worst first. Floor is our time as a multiple of one plain",
        "pass over the input. [scoreboard.json](scoreboard.json) has each peer's settings and those left",
        "out; [the method](../docs/benchmarking.md) explains the rest.",
    ]
    for group in GROUPS:
        ranked = sorted(
            (r for r in records if r["group"] == group), key=lambda r: r.get("ratio", float("inf"))
        )
        if ranked:
            met = sum(not record["misses"] for record in ranked)
            rows = [_HEADINGS, ("---",) * len(_HEADINGS), *map(_cells, ranked)]
            lines += [
                "",
                f"## {group.capitalize()}",
                "",
                f"{met} of {len(ranked)} cases meet every target.",
                "",
            ]
            lines += [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join(lines) + "\n"
