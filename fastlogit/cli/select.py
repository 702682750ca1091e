"""`fastlogit select`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastlogit as fl
from fastlogit.cli import options
from fastlogit.cli.command import Command, on_terminal
from fastlogit.cli.fit import fit
from fastlogit.cli.printing import model_facts, print_json, print_text

if TYPE_CHECKING:
    from fastlogit.rows.files.source import Files

_AS_IN_FIT = (
    "target formula output pos_label features exclude categorical weight weight_kind offset cluster "
    "l1_ratio class_weight min_count max_iter tol transform missing special ordinal order"
)


@click.command(cls=Command, params=[option for option in fit.params if option.name in _AS_IN_FIT.split()])
@click.option(
    "--alphas", callback=options.numbers, metavar="A,B", help="The penalties to try. Default: a grid."
)
@click.option("--n-alphas", type=click.IntRange(1), metavar="N", help="The size of that grid. Default: 20.")
@click.option(
    "--standardize/--no-standardize",
    default=None,
    help="Penalise per standard deviation. Default: unless --alphas is given.",
)
@click.option("--cv", type=click.IntRange(2), metavar="K", help="The number of folds. Default: 5.")
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="F",
    help="Hold out this share of the rows, in place of folds.",
)
@click.option("--metric", type=click.Choice(["log_loss", "auroc"]), default="log_loss", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For the folds. Default: 0.")
@options.as_json
@options.data
def select(
    files: "Files", target: str | None, formula: str | None, output: Path, as_json: bool, **given: Any
) -> None:
    """Choose the penalty on held-out rows of DATA, and save the model that has it.

    \b
    Examples:
      fastlogit select loans.csv --target default --pos-label Yes -o model.json
      fastlogit select loans.csv --target y --l1-ratio 1 --metric auroc -o model.json
    """
    if (y := formula or target) is None or (formula and target):
        raise click.UsageError("Give either '--target' or '--formula'.")
    if given["cv"] and given["validation"]:
        raise click.UsageError("Give --cv or --validation, not both.")
    options.check_outputs([output], files.paths())
    from fastlogit.cli.many import arguments_for

    given["sample_weight"] = given.pop("weight")
    chosen = fl.select(files, y, progress=on_terminal(), **arguments_for(files, y, given))
    chosen.model.save(output)
    if as_json:
        print_json({"alpha": chosen.alpha, "table": chosen.table} | model_facts(chosen.model))
    else:
        print_text(chosen, chosen.model.summary())
