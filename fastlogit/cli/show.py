"""`fastlogit show`."""

from pathlib import Path

import click

import fastlogit as fl
from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.cli.printing import model_facts, print_json, print_text


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=options.EXISTING_FILE)
@options.as_json
def show(model_path: Path, as_json: bool) -> None:
    """Print a saved model's coefficients, odds ratios and fit; or those of many fits.

    \b
    Example:
      fastlogit show model.json
    """
    model = fl.load(model_path)
    if not isinstance(model, fl.Model):
        from fastlogit.cli.many import show_fits

        show_fits(model, as_json)
    elif as_json:
        print_json(model_facts(model))
    else:
        print_text(model.summary())
