"""The table of cases, which feeds the scoreboard, asv, pytest-benchmark and the gates.

Groups: "headline" has a target of its own; "sizes" is every public function at the standard sizes; "shapes"
is input that nobody tuned for; "huge" takes minutes and runs only when asked for.
"""

from benchmarks.cases import fits, functions, jobs, metrics, scoring

GROUPS = ("headline", "sizes", "shapes", "huge")
MAIN = {case.name: case for part in (functions, metrics, fits, scoring, jobs) for case in part.CASES}


def _at_every_size(case):
    return [*case.smaller(), case] if case.group in ("headline", "sizes") else [case]


CASES = {sized.key: sized for case in MAIN.values() for sized in _at_every_size(case)}
