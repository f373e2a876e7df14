"""Finds what installed packages offer, through their entry points."""

from functools import cache
from typing import TYPE_CHECKING, Any

from paribus.errors import InputError, unknown_name

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@cache
def offered(group: str) -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points  # slow to import, and few workers come here

    return {point.name: point for point in entry_points(group=f"paribus.{group}")}


def load_offered(group: str, kind: str, name: str) -> Any:
    """`kind` is what a message calls one of the group."""
    if (point := offered(group).get(name)) is None:
        raise InputError(unknown_name(kind, name, offered(group)))
    try:
        return point.load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f'the {kind} "{name}" ({point.value}) cannot be loaded: {error}; '
            "reinstall the package that provides it"
        ) from error
