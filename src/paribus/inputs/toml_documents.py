"""Whole TOML documents."""

import re
import tomllib
from pathlib import Path
from typing import Any

from paribus.errors import InputError
from paribus.inputs.limits import TOO_DEEP, is_too_deep
from paribus.inputs.text import read_text

_TOML_POSITION = re.compile(r"(.*) \(at line (\d+), column (\d+)\)", re.DOTALL)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file."""
    text = read_text(path)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None
    except ValueError as error:
        problem, line = str(error), text.rstrip().count("\n") + 1
        if position := _TOML_POSITION.fullmatch(problem):
            problem, line = f"{position[1]} at column {position[3]}", int(position[2])
        raise InputError(
            f"{path}, line {line}: not valid TOML ({problem}); text needs straight quotes, "
            "single ones if it has a backslash, and a key may be set once"
        ) from error
    if is_too_deep(document):
        raise InputError(f"{path}: {TOO_DEEP}")
    return document
