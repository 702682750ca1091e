"""What a benchmark case is.

The functions of a case name their inputs as parameters: `lambda y, p: ...` gets the workload's `y` and `p`,
which are made before the clock starts. A peer may also ask for `solver`, `tol` and `threads`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np

from benchmarks import answers
from benchmarks.workloads import Workload

SMALL = 1000
MOST_SMALL_CLASSES = 100  # more would be separated on so few rows, which a peer takes minutes to give up on
OBJECTIVE_GAP = 1e-8  # equal accuracy for fits: this close to the lowest mean objective found


@dataclass(frozen=True)
class Peer:
    library: str
    run: Callable
    solver: str | None = None
    rival: bool = True  # False for an algorithm written for this project: shown, but not a peer to beat
    slow: bool = False  # timed once, as it is written, and never calibrated
    may_stop_short: bool = False  # sets the ratio even where it ends above the optimum

    def __post_init__(self):
        if (self.slow or self.may_stop_short) and self.tunable:
            raise ValueError(f"{self.name} is not calibrated, so its function must fix its own tolerance.")

    @property
    def name(self):
        return f"{self.library} {self.solver}" if self.solver else self.library

    @property
    def tunable(self):
        tol = inspect.signature(self.run).parameters.get("tol")
        return tol is not None and tol.default is tol.empty


@dataclass(frozen=True)
class Yardstick:
    """Other work of which our time is given as a multiple, such as one read of the input."""

    name: str
    run: Callable
    at_most: float | None = None


@dataclass(frozen=True)
class Case:
    name: str
    workload: Workload
    ours: Callable
    peers: tuple[Peer, ...] = ()
    target: float = 2  # the fastest rival's time ÷ ours
    library_targets: dict[str, float] = field(default_factory=dict)
    floor: Yardstick | None = None
    yardstick: Yardstick | None = None
    max_seconds: float | None = None
    max_bytes: Callable | None = None
    answer: Callable = answers.numbers  # (workload, result) to a few numbers that can be compared
    minimised: bool = False  # the answer is an objective, so lower is better
    rtol: float = 1e-9
    threads: int | None = None
    cold: bool = False  # our first call is the thing measured, so it is made once
    sizes: tuple[int, ...] = (SMALL, 100_000)
    group: str = "shapes"

    @property
    def key(self):
        return f"{self.name}/{self.workload.rows}"

    @property
    def budget(self):
        """Seconds for which each contestant is repeated."""
        return (0.08 if self.workload.rows <= 100_000 else 0.2) * (2 if self.group == "headline" else 1)

    def at(self, rows):
        return replace(self, workload=replace(self.workload, rows=rows))

    def miniature(self):
        """The case on few rows, with both classes present: enough to import and compile what it needs."""
        changes = {"rows": SMALL, "mean_logit": -1.0}
        if getattr(self.workload, "classes", 0) > MOST_SMALL_CLASSES:
            changes["classes"] = MOST_SMALL_CLASSES
        return replace(self, workload=replace(self.workload, **changes))

    def smaller(self):
        """The case at the standard sizes below its own, where only the general targets apply."""
        general = {"library_targets": {}, "yardstick": None, "max_seconds": None, "group": "sizes"}
        general["floor"] = self.floor and replace(self.floor, at_most=None)
        return [
            replace(self.at(rows), target=1 if rows == SMALL else 2, **general)
            for rows in self.sizes
            if rows < self.workload.rows
        ]

    def agrees(self, answer, expected):
        if len(answer) != len(expected):
            return False
        error = np.subtract(answer, expected)
        if self.minimised:
            return bool(np.all(error <= OBJECTIVE_GAP))
        return bool(np.all(np.abs(error) <= self.rtol * np.abs(expected).max(initial=0)))

    @property
    def data(self):
        return shared(self.workload)

    def bind(self, function, **settings):
        """`function` with its inputs in place, ready to be timed."""
        parameters = inspect.signature(function).parameters.values()
        names = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        return partial(function, *(settings[n] if n in settings else getattr(self.data, n) for n in names))


@lru_cache(maxsize=2)
def shared(workload):
    """A copy of `workload` that keeps its arrays for the next case, and frees them soon after."""
    return replace(workload)
