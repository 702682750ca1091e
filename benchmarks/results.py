"""The scoreboard on disk: JSON that partial runs are merged into, and a Markdown page made from it."""

import json
import platform
import statistics
import subprocess
from functools import cache
from importlib import metadata

from benchmarks import levels, measure
from benchmarks import libraries as lib
from benchmarks.cases import CASES, GROUPS
from benchmarks.processes import ROOT

FOLDER = ROOT / "bench_results"
DISAGREES = "EQUAL ACCURACY"
_PACKAGES = (
    "numpy numba scipy scikit-learn glum skglm statsmodels numexpr scors pandas polars polars-ds dask-ml "
    "scikit-learn-intelex"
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


def _path(folder, level):
    return folder / (f"scoreboard.{level}.json" if level else "scoreboard.json")


def load(folder, intelex, level=None):
    """The stored scoreboard, less whatever was measured on other hardware or with other versions."""
    path = _path(folder, level)
    board = {"hardware": hardware(), "level": levels.current(), "versions": _versions(), "cases": {}}
    stored = json.loads(path.read_text()) if path.exists() else board
    same_machine = all(stored.get(name) == board[name] for name in ("hardware", "level"))
    if same_machine and board["versions"].items() <= stored["versions"].items():
        board = stored | {"cases": {key: record for key, record in stored["cases"].items() if key in CASES}}
    if intelex:
        board["versions"]["scikit-learn-intelex"] = _output(intelex, "-c", _INTELEX_VERSION)
    return board


def save(board, folder, level=None):
    folder.mkdir(parents=True, exist_ok=True)
    cases = ",\n".join(
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(board["cases"].items())
    )
    head = json.dumps({name: board[name] for name in ("hardware", "level", "versions")})
    _path(folder, level).write_text(f'{head[:-1]}, "cases": {{\n{cases}\n}}}}\n')  # a case a line
    paths = [_path(folder, held) for held in (None, *levels.HELD)]
    boards = [json.loads(path.read_text()) for path in paths if path.exists()]
    alike = [b for b in boards if "level" in b and b["hardware"] == board["hardware"]]
    (folder / "scoreboard.md").write_text(markdown(*alike), encoding="utf-8")


def counts(peer):
    """Whether a peer's answer is good enough for its time to be compared."""
    return peer["agrees"] or peer.get("may_stop_short", False)


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _others(record):
    """Our ratio to the best setting of each other library."""
    best = {}
    for peer in sorted(record["peers"].values(), key=lambda peer: peer["seconds"]):
        if counts(peer):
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


def spread(records):
    """The median ratio and the worst, of all the cases and of those with a target above 1×."""
    rated = [record for record in records if "ratio" in record]
    parts = {"All": rated, "Large": [record for record in rated if record["target"] > 1]}
    sentences = []
    for name, part in parts.items():
        if part:
            worst = min(part, key=lambda record: record["ratio"])
            median = statistics.median(record["ratio"] for record in part)
            figures = f"median {median:.1f}×, worst {worst['ratio']:.1f}× ({worst['name']})"
            sentences.append(f"{name} tables ({len(part)}): {figures}.")
    return " ".join(sentences)


def _table(headings, rows):
    return [f"| {' | '.join(row)} |" for row in (headings, ("---",) * len(headings), *rows)]


def _side_by_side(boards):
    """The headline cases, with our time and the ratio at each vector level."""

    def cells(record):
        ratio = f"{record['ratio']:.1f}×" if "ratio" in record else ""
        return (
            (duration(record["seconds"]), ratio + " (missed)" * bool(record["misses"]))
            if record
            else ("", "")
        )

    names = ["{fastlogit} on {processor}".format(**board["level"]) for board in boards]
    keys = sorted(
        {key for b in boards for key, record in b["cases"].items() if record["group"] == "headline"}
    )
    rows = [(key, *(cell for b in boards for cell in cells(b["cases"].get(key, {})))) for key in keys]
    headings = ("Case", *(f"{what}, {name}" for name in names for what in ("Ours", "Ratio")))
    return ["", "## Headline by vector level", "", *_table(headings, rows)]


def _sections(board):
    records, level = board["cases"].values(), board["level"]
    lines = [
        "",
        f"## {level['fastlogit']}",
        "",
        f"The cores are {level['processor']}. BLAS uses its {level['BLAS']} kernels, and NumPy dispatches up "
        f"to {level['NumPy']}.",
        "",
        ", ".join(f"{name} {version}" for name, version in board["versions"].items()) + ".",
    ]
    for group in GROUPS:
        ranked = sorted(
            (r for r in records if r["group"] == group), key=lambda r: r.get("ratio", float("inf"))
        )
        if ranked:
            met = (
                f"{sum(not record['misses'] for record in ranked)} of {len(ranked)} cases meet every target."
            )
            commits = ", ".join(sorted({record["commit"] for record in ranked}))
            summary = f"{met} {spread(ranked)}" if group == "real" else met
            lines += [
                "",
                f"### {group.capitalize()}",
                "",
                f"{summary} Measured at {commits}.",
                "",
                *_table(_HEADINGS, map(_cells, ranked)),
            ]
    return lines


def markdown(*boards):
    """The page for one machine, with a board for each vector level."""
    machine = boards[0]["hardware"]
    lines = [
        "# Scoreboard",
        "",
        f"{machine['cpu']}, {machine['num_cpu']} CPUs, {machine['ram']}, {machine['os']} {machine['arch']}.",
        "",
        "Ratio is the fastest peer's time ÷ ours, worst first. Floor is our time as a multiple of one plain",
        "pass over the input. [scoreboard.json](scoreboard.json) has each peer's settings and those left",
        "out; [the method](../docs/benchmarking.md) explains the rest.",
        *(_side_by_side(boards) if len(boards) > 1 else ()),
        *(line for board in boards for line in _sections(board)),
    ]
    return "\n".join(lines) + "\n"
