"""A run's rows as JSON Lines or CSV."""

import csv
from collections.abc import Callable, Iterable
from typing import Any, TextIO

import msgspec

from paribus.contract import Result

_encode = msgspec.json.Encoder().encode
_SPREAD_FIELDS = ("tags", "measures")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_jsonl(results: Iterable[Result], file: TextIO) -> None:
    file.writelines(f"{_encode(result).decode()}\n" for result in results)


def write_csv(results: Callable[[], Iterable[Result]], file: TextIO) -> None:
    """Each tag and measure gets a column, which takes a first pass over the rows to find."""
    keys: dict[str, set[str]] = {field: set() for field in _SPREAD_FIELDS}
    for result in results():
        for field, known in keys.items():
            known.update(getattr(result, field))
    plain = [field for field in Result.__struct_fields__ if field not in _SPREAD_FIELDS]
    spread = [(field, key) for field, known in keys.items() for key in sorted(known)]
    writer = csv.writer(file)
    writer.writerow([*plain, *(f"{field}.{key}" for field, key in spread)])
    for result in results():
        cells = [getattr(result, field) for field in plain]
        cells += [getattr(result, field).get(key) for field, key in spread]
        writer.writerow(map(_cell, cells))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run this as a formula; the apostrophe marks it as text.
        is_formula = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value
    if isinstance(value, bool | dict | list | tuple):
        return _encode(value).decode()
    return value
