"""A sweep across each threshold at which the solver changes its route or its tolerance.

A smaller problem may take at most 1.5 times as long as a larger one. `python -m benchmarks.cliffs` prints
each that takes longer, and then exits with 1. Give parts of the names of sweeps to run only those.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import fastlogit as fl
from benchmarks.workloads import Dense, Sparse

MOST_RATIO = 1.5
BUDGET = 0.1  # seconds for which a fit is repeated
RETRIES = 2  # of a pair that seems to break the limit, since a busy machine can make it seem so


@dataclass(frozen=True)
class Sweep:
    name: str
    sizes: tuple[int, ...]  # rising
    call: Callable  # from a size to a fit that is ready to be timed


def _fit(workload, **options):
    return partial(fl.fit, workload.X, workload.y, **options)


def by_rows(name, sizes, columns, classes=2, **options):
    """Each size takes the first rows of one table."""

    def call(rows):
        return partial(fl.fit, table.X[:rows], table.y[:rows], **options)

    table = Dense(sizes[-1], columns=columns, classes=classes)
    return Sweep(f"rows, {name}", sizes, call)


def by_columns(name, sizes, rows, classes=2, **options):
    return Sweep(
        f"columns, {name}", sizes, lambda n: _fit(Dense(rows, columns=n, classes=classes), **options)
    )


def by_classes(name, sizes, rows, columns, **options):
    def call(classes):
        random = np.random.default_rng(0)
        X = random.normal(size=(rows, columns))
        scores = X @ random.normal(0, 0.5 / np.sqrt(columns), (columns, classes))
        return partial(fl.fit, X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1), **options)

    return Sweep(f"classes, {name}", sizes, call)


def by_levels(name, sizes, rows, **options):
    def call(levels):
        random = np.random.default_rng(0)
        x, level = random.normal(size=rows), random.permutation(rows) % levels
        y = 0.5 * x + random.normal(0, 0.2, levels)[level] + random.logistic(size=rows) > 0
        return partial(fl.fit, {"x": x, "level": level}, y, categorical=["level"], **options)

    return Sweep(f"levels, {name}", sizes, call)


def sweeps():
    """One at a time, so that only one's data is held."""
    rows = (2_000, 9_700, 9_900, 20_000, 35_000, 37_000, 60_000, 99_000, 101_000, 140_000, 200_000, 300_000)
    yield by_rows("ridge, 50 columns", rows, 50, alpha=1)
    yield by_rows("no penalty, 50 columns", rows, 50)
    yield by_rows("lasso, 50 columns", rows, 50, alpha=30, l1_ratio=1)
    yield by_rows(
        "ridge, 5 columns", (5_000, 10_000, 15_000, 35_000, 37_000, 83_000, 84_000, *rows[7:]), 5, alpha=1
    )
    yield by_rows(
        "ridge, 400 columns", (1_200, 1_300, 5_000, 12_000, 24_000, 26_000, 47_000, 50_000), 400, alpha=1
    )
    yield by_rows(
        "10 classes", (5_000, 12_000, 13_000, 24_000, 25_000, 45_000, 99_000, 101_000), 40, 10, alpha=1
    )
    sparse_rows = (10_000, 17_000, 18_000, 24_000, 26_000, 50_000, 99_000, 101_000, 150_000)
    yield Sweep("rows, sparse ridge", sparse_rows, lambda n: _fit(Sparse(n), alpha=1))
    columns = (50, 100, 190, 210, 300, 450, 600, 800, 1_200, 1_900, 2_100)
    yield by_columns("ridge", columns, 5_000, alpha=1)
    yield by_columns("lasso", columns, 5_000, alpha=20, l1_ratio=1)
    yield by_columns("ridge, 400 rows", (150, 190, 210, 400, 1_200, 1_300, 4_900, 5_100), 400, alpha=1)
    yield by_columns("5 classes", (10, 20, 38, 42, 60, 95, 105, 150, 300), 20_000, 5, alpha=1)
    yield by_classes("ridge, 10 columns", (3, 5, 8, 12, 17, 19, 25, 50, 100, 400, 600), 5_000, 10, alpha=1)
    yield by_classes("ridge, 30 columns", (3, 4, 6, 7, 9, 12, 16, 17, 30), 20_000, 30, alpha=1)
    yield by_classes("no errors", (10, 19, 25, 50, 100, 200, 400, 600), 10_000, 10, covariance=None)
    levels = (50, 190, 210, 400, 800, 1_600, 3_200, 4_900, 5_100)
    yield by_levels("ridge", levels, 200_000, alpha=1)
    yield by_levels("no penalty", levels, 200_000)


def seconds(call):
    """The least of several runs."""
    times, end = [], time.perf_counter() + BUDGET
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def cliffs(times):
    """Each size that takes too long, with the fastest larger one."""
    sizes = sorted(times)
    pairs = [(size, min(sizes[i + 1 :], key=times.get)) for i, size in enumerate(sizes[:-1])]
    return [(small, large) for small, large in pairs if times[small] > MOST_RATIO * times[large]]


def main(wanted):
    found = 0
    for sweep in sweeps():
        if wanted and not any(part in sweep.name for part in wanted):
            continue
        times = {size: seconds(sweep.call(size)) for size in sweep.sizes}
        for _ in range(RETRIES):
            for size in {small for small, _ in cliffs(times)}:
                times[size] = min(times[size], seconds(sweep.call(size)))
        print(
            f"{sweep.name} (ms):",
            "  ".join(f"{size}: {1e3 * t:.1f}" for size, t in times.items()),
            flush=True,
        )
        for small, large in cliffs(times):
            found += 1
            print(f"  CLIFF: {small:,} takes {times[small] / times[large]:.1f} times as long as {large:,}")
    return int(found > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
