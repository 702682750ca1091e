"""`fastlogit demo`."""

from pathlib import Path

import click

from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.errors import require


@click.command(cls=Command)
@click.option(
    "--rows", type=click.IntRange(1000), default=2_000_000, metavar="N", help="Default: two million."
)
@options.html
def demo(rows: int, html: Path | None) -> None:
    """Fit a generated raw table in one call, and show the estimates beside the truth.

    \b
    Examples:
      fastlogit demo
      fastlogit demo --rows 10000000 --html report.html
    """
    options.check_outputs([html], [])
    if html:
        require("matplotlib", "plot")
    from fastlogit.cli.credit_example import run

    run(rows, html)
