"""`fastlogit scan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastlogit as fl
from fastlogit.cli import options
from fastlogit.cli.command import Command, on_terminal
from fastlogit.cli.printing import print_json, print_text

if TYPE_CHECKING:
    from fastlogit.rows.files.source import Files

_SHOWN = 10


@click.command(cls=Command)
@options.target
@options.table_output
@options.columns("--covariates", "Columns that are in every fit.")
@click.option(
    "--test",
    type=click.Choice(["wald", "lr", "score"]),
    default="wald",
    show_default=True,
    help="lr is the likelihood ratio, and score the quickest.",
)
@options.pos_label
@options.columns("--features", "The columns to scan. Default: all the others.")
@options.columns("--exclude", "Columns not to scan, such as an identifier.")
@options.columns("--categorical", "Covariates with codes to take as categories. Text always is.")
@options.weight
@options.weight_kind
@options.offset
@click.option("--cluster", metavar="COL", help="Groups of related rows, for clustered standard errors.")
@click.option("--firth", is_flag=True, help="Firth's fit for every column, not only the separated ones.")
@options.missing(
    "drop",
    "indicator",
    help="For the target and the covariates. A gap in a scanned column drops its row from that fit alone.",
)
@options.as_json
@options.data
def scan(
    files: "Files",
    target: str,
    output: Path,
    features: list[str],
    weight: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Test each column of DATA in turn, beside the covariates.

    The output has a row for each: column, coef, se, z, p_value, n, status and p_adjusted.

    \b
    Example:
      fastlogit scan study.parquet --target ill --covariates age,sex --exclude id -o tests.csv
    """
    import numpy as np
    import pyarrow as pa

    from fastlogit.cli.scoring import typed_labels
    from fastlogit.cli.writer import check_format, write_tables

    options.check_outputs([output], files.paths())
    check_format(output)
    arguments = typed_labels(files, target, arguments)
    table = fl.scan(
        files, target, features=features or None, sample_weight=weight, progress=on_terminal(), **arguments
    )
    write_tables(
        [pa.table({name: pa.array(table[name], from_pandas=True) for name in table.columns})], output
    )
    if as_json:
        statuses, counts = np.unique(table["status"], return_counts=True)
        by_status = dict(zip(statuses.tolist(), counts.tolist(), strict=True))
        print_json({"columns": len(table), "status": by_status, "output": str(output)})
    else:
        best = np.argsort(table["p_value"], kind="stable")[:_SHOWN]
        print_text(table.take(best))
        print_text(f"\nThe smallest p-values. Wrote all {len(table):,} to {click.format_filename(output)}.")
