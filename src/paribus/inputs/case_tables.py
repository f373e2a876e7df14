"""What every suite whose cases are a table's rows has to do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from paribus.contract import Case, Notice
from paribus.errors import InputError, unknown_name
from paribus.inputs.cells import as_text
from paribus.inputs.paths import user_path
from paribus.inputs.tables import Field, read_table

#: The name of the temporary file that holds rows given in Python.
PYTHON_ROWS = ".rows-from-python"


class BadRow(ValueError):
    """What is wrong with a row. The file and the line are added for it."""


def data_path(data: str, builtins: Mapping[str, Path]) -> Path:
    """The file or folder that `--data` names."""
    if not data.startswith("builtin:"):
        return user_path(data)
    name = data.removeprefix("builtin:")
    if name not in builtins:
        raise InputError(unknown_name("built-in data", name, builtins))
    return builtins[name]


def folder_of(table: Path) -> Path:
    """Where the relative paths in a table start from."""
    return Path.cwd() if table.name == PYTHON_ROWS else table.parent


def read_cases(
    path: Path,
    fields: Sequence[Field],
    columns: Mapping[str, str],
    make_case: Callable[[str, dict[str, Any]], Case],
    notes: list[Notice],
    headerless: Sequence[str] = (),
) -> Iterator[Case]:
    """The first field is the id. Without one, a case's id is its number, from 1."""
    table = read_table(path, fields, columns, headerless)
    id_field = fields[0].name
    first_seen: dict[str, int] = {}
    for ordinal, (line, row) in enumerate(table, start=1):
        try:
            case_id = (text_of(row, id_field) or "").strip() or str(ordinal)
            if first_seen.setdefault(case_id, line) != line:
                earlier = table.place(first_seen[case_id])
                raise BadRow(f'the id "{case_id}" is already used ({earlier}); ids must differ')
            yield make_case(case_id, row)
        except BadRow as error:
            raise InputError(f"{table.place(line)}: {error}") from None
    notes += (Notice("input_note", note) for note in table.notes)


def text_of(row: dict[str, Any], name: str) -> str | None:
    """Take a field out of a row as text; None when it is missing or empty."""
    value = row.pop(name, None)
    if value is None or type(value) is str:
        return value or None
    try:
        return as_text(value)
    except ValueError as error:
        raise BadRow(f"{name}: {error}") from None


def tags_of(row: Mapping[str, Any]) -> dict[str, str]:
    """Tags are text, whatever type the file gave them. An empty cell is no tag."""
    tags = {}
    for name, value in row.items():
        if isinstance(value, dict | list):
            tags[name] = msgspec.json.encode(value).decode()
        elif text := (as_text(value) or "").strip():
            tags[name] = text
    return tags
