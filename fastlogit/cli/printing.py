"""Results on standard output."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from fastlogit.cli.flags import in_flags
from fastlogit.output import for_json

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model
    from fastlogit.table import Table

_ADVISED = ("--weight-kind", "--covariance")  # results also hold the user's names, which must not change
_MODEL_FIELDS = (
    "features classes pos_label threshold n_rows converged n_passes aliased "
    "log_likelihood null_log_likelihood aic bic"
)


def print_text(*sections: object) -> None:
    """A character that the terminal's encoding lacks is escaped, rather than losing the result."""
    encoding = sys.stdout.encoding or "utf-8"
    text = in_flags("\n\n".join(map(str, sections)), click.get_current_context().command, _ADVISED)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(for_json(result), indent=2, allow_nan=False))


def model_facts(model: "Model") -> dict[str, Any]:
    facts = {name: getattr(model, name) for name in _MODEL_FIELDS.split()}
    return facts | {"coefficients": records(model.coefficients())}


def records(table: "Table") -> list[dict[str, Any]]:
    """A dict for each row."""
    columns = table.to_dict()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
