"""`fastlogit export`."""

from pathlib import Path

import click

from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.output import replacing


@click.command(cls=Command)
@click.argument("model_path", metavar="MODEL", type=options.EXISTING_FILE)
@click.option("--sql", is_flag=True, help="Write one SELECT that gives the probabilities.")
@click.option("--table", default="data", metavar="NAME", show_default=True, help="The table to score.")
@click.option(
    "--dialect", default="duckdb", metavar="NAME", show_default=True, help="Such as postgres or sqlite."
)
@options.columns("--keep", "Columns to select beside the score, such as an identifier.")
@options.offset
@options.unseen
@click.option("-o", "--output", type=options.NEW_FILE, help="The file to write. Default: standard output.")
def export(
    model_path: Path,
    sql: bool,
    table: str,
    dialect: str,
    keep: list[str],
    offset: str | None,
    unseen: str,
    output: Path | None,
) -> None:
    """Write a saved MODEL as SQL. A row that `predict` would refuse gets NULL.

    \b
    Example:
      fastlogit export model.json --sql --table loans --dialect postgres --keep id -o score.sql
    """
    if not sql:
        raise click.UsageError("Say what to write: --sql.")
    options.check_outputs([output], [model_path])
    from fastlogit.loading import load_model

    model = load_model(model_path)
    # As bytes, so that neither the terminal's encoding nor its line ends change a level.
    query = f"{model.to_sql(table, dialect, keep=keep, offset=offset, unseen=unseen)}\n".encode()
    if output is None:
        click.echo(query, nl=False)
    else:
        with replacing(output) as draft:
            draft.write_bytes(query)
