"""The table of cases, which feeds the scoreboard, asv, pytest-benchmark and the gates.

Every module of this package adds its `CASES`. Groups: "headline" has a target of its own; "real" is published
tables as they come; "sizes" is every public function at the standard sizes; "shapes" is input that nobody
tuned for; "huge" takes minutes and runs only when asked for.
"""

from importlib import import_module
from pkgutil import iter_modules

GROUPS = ("headline", "real", "sizes", "shapes", "huge")


def _discover():
    found = {}
    for module in iter_modules(__path__):
        for case in getattr(import_module(f"{__name__}.{module.name}"), "CASES", ()):
            if found.setdefault(case.name, case) is not case:
                raise ValueError(f"Two cases are called {case.name}.")
    return found


def _at_every_size(case):
    return [*case.smaller(), case] if case.group in ("headline", "sizes") else [case]


MAIN = _discover()
CASES = {sized.key: sized for case in MAIN.values() for sized in _at_every_size(case)}
