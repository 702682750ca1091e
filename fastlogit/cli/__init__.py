"""The command line. Commands import what they need when they run, so that --help is quick."""

import click

from fastlogit import __version__
from fastlogit.cli.demo import demo
from fastlogit.cli.evaluate import evaluate
from fastlogit.cli.export import export
from fastlogit.cli.fit import fit
from fastlogit.cli.monitor import monitor
from fastlogit.cli.predict import predict
from fastlogit.cli.scan import scan
from fastlogit.cli.select import select
from fastlogit.cli.show import show
from fastlogit.cli.warmup import warmup


@click.group(
    commands=[demo, fit, select, scan, predict, evaluate, monitor, export, show, warmup],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="fastlogit")
def main() -> None:
    """Logistic regression and its evaluation, on CSV and Parquet files of any size.

    \b
    Examples:
      fastlogit demo
      fastlogit fit loans.csv --target default --pos-label Yes -o model.json
      fastlogit predict model.json new.csv --keep id -o scores.csv
      fastlogit evaluate later.csv --target default --model model.json

    Exit codes: 0 done, 2 bad input or usage, 3 no estimate (separation, no convergence), 4 drift.
    """
