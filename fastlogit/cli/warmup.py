"""`fastlogit warmup`."""

import click

import fastlogit as fl
from fastlogit.cli.command import Command


@click.command(cls=Command)
def warmup() -> None:
    """Compile every kernel now, so that no later run has to.

    The cache serves any machine with the same vector instructions. FASTLOGIT_CACHE_DIR chooses its folder.

    \b
    Example:
      FASTLOGIT_CACHE_DIR=/opt/kernels fastlogit warmup
    """
    fl.warmup()
    click.echo("The kernels are compiled.", err=True)
