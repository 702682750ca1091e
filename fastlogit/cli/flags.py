"""Messages name Python's arguments; on the command line they name its flags."""

import ast
import re
import shlex
from collections.abc import Container
from contextlib import suppress

import click

_FLAG_OF = {"sample_weight": "--weight", "header": "--no-header"}
_QUOTED = r"""'[^'\n]*'|"[^"\n]*\""""
_VALUE = rf"{_QUOTED}|\[(?:{_QUOTED}|[^\]\n])*\]|True\b|False\b|None\b|-?\d+(?:\.\d+)?"
# Quoted text comes first, so that the user's own words and key=value folders are passed over.
_ARGUMENT = re.compile(rf"(?<!\w)(?:{_QUOTED})|(?<![\w/\[-])([a-z]\w+)(=({_VALUE})?(?![\w/])|(?![\w=]))")


def in_flags(message: str, command: click.Command, only: Container[str] | None = None) -> str:
    options = {
        flag: option for option in command.params for flag in option.opts if only is None or flag in only
    }

    def as_flag(match: re.Match[str]) -> str:
        name, assignment, text = match.groups()
        flag = _FLAG_OF.get(name) or f"--{name}".replace("_", "-")
        if name is None or flag not in options or not (assignment or "_" in name):
            return match[0]
        if text is None or getattr(options[flag], "is_flag", False):
            return flag
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
            values = [str(item) for item in value] if isinstance(value, list) else [str(value)]
            if options[flag].metavar == "A,B":
                values = [",".join(f'"{item}"' if "," in item else item for item in values)]
            return " ".join(f"{flag} {shlex.quote('none' if value is None else item)}" for item in values)
        return f"{flag} {text}"

    return _ARGUMENT.sub(as_flag, message)
