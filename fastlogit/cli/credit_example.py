"""The demo: card holders who default by a known model."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import fastlogit as fl
from fastlogit.cli import numpy_reference
from fastlogit.cli.printing import print_text
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.notices import on_first_compile


class Effect(NamedTuple):
    name: str
    per: int
    odds_ratio: float
    draw: Callable[[np.random.Generator, int], Array]


INTERCEPT = -3.6
EFFECTS = [
    Effect("balance", 1000, 3.0, lambda random, n: random.gamma(3.0, 300.0, n)),
    Effect("income", 10_000, 0.9, lambda random, n: random.lognormal(10.6, 0.45, n)),
    Effect("age", 10, 0.85, lambda random, n: random.integers(18, 80, n)),
    Effect("late payments", 1, 1.8, lambda random, n: random.poisson(0.6, n)),
    Effect("credit used, %", 10, 1.25, lambda random, n: 100 * random.beta(2, 4, n)),
    Effect("years as customer", 5, 0.8, lambda random, n: random.exponential(6.0, n)),
    Effect("student", 1, 1.3, lambda random, n: random.random(n) < 0.2),
    Effect("home owner", 1, 0.7, lambda random, n: random.random(n) < 0.45),
]


def generate(rows: int) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    X = np.column_stack([effect.draw(random, rows) for effect in EFFECTS])
    coef = np.array([np.log(effect.odds_ratio) / effect.per for effect in EFFECTS])
    # Not X @ coef: the BLAS threads would keep spinning into the timings.
    return X, random.random(rows) < numpy_reference.sigmoid(np.einsum("ij,j->i", X, coef) + INTERCEPT)


def run(rows: int, html: Path | None) -> None:
    click.echo(f"Generating {rows:,} card holders...", err=True)
    X, y = generate(rows)
    # The rows are independent draws, so the last fifth is a random test set.
    cut = rows * 4 // 5
    train, test = (X[:cut], y[:cut]), (X[cut:], y[cut:])

    with on_first_compile(lambda: click.echo("Compiling for this CPU; later runs skip this...", err=True)):
        _with_fastlogit(train, test)  # untimed, so that compiling and loading do not count
    model, p, auroc, loss, seconds = _with_fastlogit(train, test)
    click.echo("Doing the same in plain NumPy...", err=True)
    numpy_auroc, numpy_loss, numpy_seconds = _with_numpy(train, test)

    print_text(
        f"Fitted on {cut:,} rows, of which {train[1].mean():.1%} default; tested on {rows - cut:,}.",
        _odds_ratios(model),
        f"Test AUROC     {auroc:.6f}  (NumPy {numpy_auroc:.6f})\n"
        f"Test log loss  {loss:.6f}  (NumPy {numpy_loss:.6f})",
        _times(seconds, numpy_seconds),
    )
    if html:
        fl.evaluate(test[1], p).to_html(html)
        click.echo(f"Wrote {click.format_filename(html)}.", err=True)


def _with_fastlogit(train: tuple[Array, Array], test: tuple[Array, Array]) -> tuple[Any, ...]:
    (X, y), clock = test, _Clock()
    model = clock("fit, with standard errors", lambda: fl.fit(*train))
    p = clock("score", lambda: model.probability(X))
    return (
        model,
        p,
        clock("AUROC", lambda: fl.auroc(y, p)),
        clock("log loss", lambda: fl.log_loss(y, p)),
        clock.seconds,
    )


def _with_numpy(train: tuple[Array, Array], test: tuple[Array, Array]) -> tuple[Any, ...]:
    (X, y), clock = test, _Clock()
    intercept, coef, _ = clock("fit, with standard errors", lambda: numpy_reference.newton_fit(*train))
    p = clock("score", lambda: numpy_reference.sigmoid(X @ coef + intercept))
    auroc = clock("AUROC", lambda: numpy_reference.auroc(y, p))
    return auroc, clock("log loss", lambda: numpy_reference.log_loss(y, p)), clock.seconds


class _Clock:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def __call__(self, step: str, work: Callable[[], Any]) -> Any:
        """Keeps the best of five tries, or of as many as start within a second."""
        tries: list[float] = []
        while len(tries) < 5 and sum(tries) < 1:
            start = time.perf_counter()
            result = work()
            tries.append(time.perf_counter() - start)
        self.seconds[step] = min(tries)
        return result


def _odds_ratios(model: "fl.Model") -> "fl.Table":
    table = model.coefficients(per={f"x{place}": effect.per for place, effect in enumerate(EFFECTS)})
    return fl.Table(
        {
            "feature": [effect.name for effect in EFFECTS],
            "per": [effect.per for effect in EFFECTS],
            "true odds ratio": [effect.odds_ratio for effect in EFFECTS],
            "fitted": table["odds_ratio"][1:].round(3),
            "95% from": table["odds_ratio_low"][1:].round(3),
            "to": table["odds_ratio_high"][1:].round(3),
        }
    )


def _times(ours: dict[str, float], numpy: dict[str, float]) -> "fl.Table":
    return fl.Table(
        {
            "step": list(ours),
            "fastlogit, ms": [round(1000 * ours[step], 1) for step in ours],
            "NumPy, ms": [round(1000 * numpy[step], 1) for step in ours],
            "times faster": [round(numpy[step] / ours[step], 1) for step in ours],
        }
    )
