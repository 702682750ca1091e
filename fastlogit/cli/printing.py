"""Results on standard output."""

import json
import math
import sys
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fastlogit.model import Model

_MODEL_FIELDS = (
    "features classes pos_label threshold n_rows converged n_passes aliased "
    "log_likelihood null_log_likelihood aic bic"
)


def print_text(*sections: object) -> None:
    """A character that the terminal's encoding lacks is escaped, rather than losing the result."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n\n".join(map(str, sections)).encode(encoding, "backslashreplace").decode(encoding))


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(_plain(result), indent=2, allow_nan=False))


def model_facts(model: "Model") -> dict[str, Any]:
    table = model.coefficients().to_dict()
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return {name: getattr(model, name) for name in _MODEL_FIELDS.split()} | {"coefficients": rows}


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
