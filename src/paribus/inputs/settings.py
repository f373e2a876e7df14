"""Gives `--set` and `--option` values the types that their receivers declare."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from paribus.errors import InputError, unknown_name
from paribus.experiment import FlagText
from paribus.inputs.paths import user_path

_Record = TypeVar("_Record", bound=msgspec.Struct)


def untyped_value(value: Any) -> Any:
    """With no type to go by, a flag's text is JSON if it parses as JSON, and else text."""
    if not isinstance(value, FlagText):
        return value
    if value in ("True", "False"):
        return value == "True"
    try:
        return json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return str(value)


def typed_value(value: Any, annotation: Any, folder: Path) -> Any:
    """Convert a value, or raise `msgspec.ValidationError`. Paths become absolute."""
    base = Path.cwd() if isinstance(value, FlagText) else folder

    def to_path(wanted: type, given: Any) -> Path:
        if wanted is Path and isinstance(given, str | Path):
            return base / user_path(given)
        raise TypeError(f"Expected `{wanted.__name__}`, got `{type(given).__name__}`")

    if not isinstance(value, FlagText):
        return msgspec.convert(value, annotation, dec_hook=to_path)
    try:
        return msgspec.convert(str(value), annotation, strict=False, dec_hook=to_path)
    except msgspec.ValidationError:
        return msgspec.convert(untyped_value(value), annotation, dec_hook=to_path)


def typed_record(
    record: type[_Record], values: Mapping[str, Any], kind: str, folder: Path
) -> _Record:
    """Build a Struct from users' values; `kind` is what the messages call a key."""
    fields = {field.name: field for field in msgspec.structs.fields(record)}
    converted = {}
    for key, value in values.items():
        if key not in fields:
            raise InputError(unknown_name(kind, key, fields))
        try:
            converted[key] = typed_value(value, fields[key].type, folder)
        except msgspec.ValidationError as error:
            raise InputError(f'{kind} "{key}" cannot be {value!r}: {error}') from None
    for field in fields.values():
        if field.required and field.name not in converted:
            raise InputError(f'{kind} "{field.name}" is missing')
    return record(**converted)
