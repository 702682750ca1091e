"""The demo: a raw table of card holders, who default by a known model."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import fastlogit as fl
from fastlogit.cli.printing import print_text
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.notices import on_first_compile


class Amount(NamedTuple):
    """The true effect of a column of numbers."""

    per: int
    odds_ratio: float


INTERCEPT = -3.6
AMOUNTS = {"balance": Amount(1000, 3.0), "income": Amount(10_000, 0.9), "late_payments": Amount(1, 1.8)}
# Each level's true odds ratio against the first. None is a gap.
LEVELS: dict[str, dict[str | None, float]] = {
    "home": {"mortgage": 1.0, "owner": 0.7, "rent": 1.4},
    "job": {"employed": 1.0, "retired": 0.8, "student": 1.3, None: 1.6},
}
_WITHOUT_INCOME = 0.1  # the share of rows
_SHOWN_ROWS = 6


def generate(rows: int) -> tuple[dict[str, Array], Array]:
    """Columns by name, which `fit` takes like any data frame, and each row's true probability."""
    random = np.random.default_rng(0)
    table = {
        "balance": random.gamma(3.0, 300.0, rows).round(),
        "income": random.lognormal(10.6, 0.45, rows).round(-3),
        "late_payments": random.poisson(0.6, rows),
    }
    log_odds = np.full(rows, INTERCEPT)
    for name, amount in AMOUNTS.items():
        log_odds += table[name] * np.log(amount.odds_ratio) / amount.per
    for name, odds_ratios in LEVELS.items():
        codes = random.integers(0, len(odds_ratios), rows)
        table[name] = np.array(list(odds_ratios), object)[codes]
        log_odds += np.log(list(odds_ratios.values()))[codes]
    table["income"][random.random(rows) < _WITHOUT_INCOME] = np.nan
    defaults = random.logistic(size=rows) < log_odds
    table["default"] = np.array(["no", "yes"], object)[defaults.astype(int)]
    return table, 1 / (1 + np.exp(-log_odds))


def run(rows: int, html: Path | None) -> None:
    table, true_p = generate(rows)
    cut = rows * 4 // 5  # the rows are independent draws, so the last fifth is a random test set
    train = {name: column[:cut] for name, column in table.items()}
    test = {name: column[cut:] for name, column in table.items()}
    print_text(f"{rows:,} made-up card holders, with text, gaps and raw units:", f"{_first_rows(table)}\n")

    with on_first_compile(lambda: click.echo("Compiling for this CPU; later runs skip this...", err=True)):
        for _ in range(2):  # the first round loads or compiles the kernels, so the second is the one timed
            start = time.perf_counter()
            model = fl.fit(train, "default", pos_label="yes", missing="indicator")
            fitted = time.perf_counter()
            p = model.probability(test)
            scored = time.perf_counter()

    print_text(
        '>>> model = fl.fit(train, "default", pos_label="yes", missing="indicator")\n'
        f"Fitted {cut:,} rows, with standard errors, in {1000 * (fitted - start):,.1f} ms.",
        _odds_ratios(model),
        ">>> model.probability(test)\n"
        f"Scored {rows - cut:,} other raw rows in {1000 * (scored - fitted):,.1f} ms.",
        _measures(test["default"], p, true_p[cut:]),
    )
    if html:
        fl.evaluate(test["default"], p, pos_label="yes").to_html(html)
        click.echo(f"Wrote {click.format_filename(html)}.", err=True)


def _first_rows(table: dict[str, Array]) -> "fl.Table":
    formats = dict.fromkeys(AMOUNTS, ",.0f")
    return fl.Table({name: column[:_SHOWN_ROWS] for name, column in table.items()}, formats)


def _odds_ratios(model: "fl.Model") -> "fl.Table":
    per = {name: amount.per for name, amount in AMOUNTS.items()}
    truth = {name: amount.odds_ratio for name, amount in AMOUNTS.items()}
    for name, odds_ratios in LEVELS.items():
        truth |= {f"{name}[{level or '(missing)'}]": ratio for level, ratio in odds_ratios.items()}
    slopes = model.coefficients(per=per).take(slice(1, None))
    columns: dict[str, Any] = {
        "term": [f"{term}, per {per[term]:,}" if per.get(term, 1) > 1 else term for term in slopes["term"]],
        "odds ratio": slopes["odds_ratio"],
        "95% from": slopes["odds_ratio_low"],
        "to": slopes["odds_ratio_high"],
        "truth": [truth.get(term, 1.0) for term in slopes["term"]],  # a gap in income says nothing
    }
    return fl.Table(columns, dict.fromkeys(list(columns)[1:], ".3f"))


def _measures(y: Array, p: Array, true_p: Array) -> "fl.Table":
    columns = {
        name: [fl.auroc(y, own, pos_label="yes"), fl.log_loss(y, own, pos_label="yes")]
        for name, own in {"model": p, "truth": true_p}.items()
    }
    return fl.Table({"measure": ["AUROC", "log loss"], **columns}, dict.fromkeys(columns, ".4f"))
