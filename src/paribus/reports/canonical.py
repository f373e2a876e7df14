"""Writes canonical results, one record a line so that a diff of two files is readable."""

from typing import Any, TextIO

import msgspec

from paribus.analysis.canonical_format import Canonical
from paribus.analysis.canonical_loading import inconsistencies

_encode = msgspec.json.Encoder(order="deterministic").encode


def write_canonical(canonical: Canonical, file: TextIO) -> None:
    if problem := next(inconsistencies(canonical), None):
        raise AssertionError(f"the canonical results contradict themselves: {problem}")
    members = (_member(*item) for item in msgspec.structs.asdict(canonical).items())
    file.write("{\n" + ",\n".join(members) + "\n}\n")


def _member(name: str, value: Any) -> str:
    if not isinstance(value, list) or not value:
        return f'"{name}": {_encode(value).decode()}'
    return f'"{name}": [\n' + ",\n".join(f" {_encode(item).decode()}" for item in value) + "\n]"
