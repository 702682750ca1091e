"""Options that several commands take."""

import csv
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from fastlogit.errors import InputError

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
html = click.option("--html", type=NEW_FILE, help="Write the evaluation as one HTML page, with plots.")
table_output = click.option(
    "-o", "--output", required=True, type=NEW_FILE, help="A .parquet, .csv, .tsv or .csv.gz file."
)
target = click.option("--target", required=True, metavar="COL", help="The column of outcomes.")
pos_label = click.option("--pos-label", metavar="LABEL", help="The positive class, unless it is 1 or true.")
weight = click.option("--weight", metavar="COL", help="The column of row weights.")
weight_kind = click.option(
    "--weight-kind",
    type=click.Choice(["auto", "counts", "sampling"]),
    default="auto",
    help="Whether a weight counts equal rows or is a sampling weight. Errors need it if weights are whole.",
)
offset = click.option("--offset", metavar="COL", help="A column that is added to the log-odds.")
threshold = click.option(
    "--threshold", type=float, metavar="T", help="Positive from this score up. Default: the model's, or 0.5."
)
unseen = click.option(
    "--unseen",
    type=click.Choice(["error", "baseline", "other"]),
    default="error",
    show_default=True,
    help="What to do about a level that the model has not seen.",
)
by = click.option("--by", metavar="COL", help="Also measure each month or segment in this column.")


def numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(item, parameter, context) for item in text.split(",")]


def missing(*remedies: str, help: str) -> Any:
    """A missing value is an error unless one of the remedies is chosen."""
    choices = click.Choice(["error", *remedies])
    return click.option("--missing", type=choices, default="error", show_default=True, help=help)


grades = click.option(
    "--grades",
    metavar="A,B",
    callback=numbers,
    help="The probabilities between your grades, for calibration.",
)


def _names(context: click.Context, parameter: click.Parameter, rows: tuple[str, ...]) -> list[str]:
    lines = [line for row in rows for line in row.splitlines()]
    return [name.strip() for row in csv.reader(lines, skipinitialspace=True) for name in row if name]


def one_or_several(context: click.Context, parameter: click.Parameter, rows: tuple[str, ...]) -> Any:
    """None, a name, or a list of two or more."""
    names = _names(context, parameter, rows)
    return names[0] if len(names) == 1 else names or None


def columns(flag: str, help: str, read: Callable[..., Any] = _names) -> Any:
    """A list of column names, written as a row of CSV so that a name with a comma can be quoted."""
    return click.option(flag, multiple=True, metavar="A,B", callback=read, help=help)


def data(command: Callable[..., None]) -> Any:
    """The DATA argument and the options for reading it, which reach the command as one `files`."""

    @click.argument("data")
    @click.option(
        "--separator",
        metavar="CHAR",
        help="Between the cells of a CSV, or 'tab' or 'space'. Default: sniffed.",
    )
    @click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark. Default: from the numbers."
    )
    @click.option("--encoding", default="utf-8", metavar="NAME", show_default=True, help="Such as cp1252.")
    @click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header. Default: found."
    )
    @click.option("--skip-footer", type=click.IntRange(0), metavar="N", help="Lines below the data.")
    @click.option("--no-header", is_flag=True, help="The first row is data. The columns are x0, x1, ...")
    @click.option(
        "--na",
        multiple=True,
        metavar="TEXT",
        help="A text that means missing. May be repeated; '' makes other words real.",
    )
    @click.option("--case-sensitive", is_flag=True, help="Allow levels that differ only in letter case.")
    @functools.wraps(command)
    def run(data: str, separator: str | None, na: tuple[str, ...], no_header: bool, **options: Any) -> None:
        from fastlogit.rows.files.source import Files

        dialect = {
            name: options.pop(name)
            for name in ("decimal", "encoding", "skip_rows", "skip_footer", "case_sensitive")
        }
        separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator or "", separator)
        command(Files(data, separator=separator, na=na or None, header=not no_header, **dialect), **options)

    return run


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy something."""
    taken = [path for path in inputs if path is not None]
    for output in filter(None, outputs):
        if not output.resolve().parent.is_dir():
            raise InputError(f"{output} cannot be written: its folder does not exist. Create it first.")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is not a plain file. Give the output the name of one.")
        for path in taken:
            if (
                output.samefile(path)
                if output.exists() and path.exists()
                else output.resolve() == path.resolve()
            ):
                raise InputError(f"{output} is also an input or another output. Give it another name.")
        taken.append(output)
