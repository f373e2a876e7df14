"""Fills a new memory and asks it once."""

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any

from msgspec import Struct

from paribus.contract import ArmFault
from paribus.memory.protocol import Item, Memory, Recalled


class Answer(Struct, frozen=True):
    """All that a memory returned. The times are None for a control."""

    entries: list[Recalled]
    ingest_ms: float | None = None
    recall_ms: float | None = None


def consult(make: Callable[[], Memory], items: Sequence[Item], query: str, k: int) -> Answer:
    memory = make()
    try:
        started = perf_counter()
        memory.ingest(list(items))
        ingested = perf_counter()
        entries = _entries(memory.recall(query, k))
        return Answer(entries, (ingested - started) * 1000, (perf_counter() - ingested) * 1000)
    finally:
        if close := getattr(memory, "close", None):
            close()


def _entries(output: Any) -> list[Recalled]:
    if isinstance(output, str | bytes | dict | set) or not isinstance(output, Iterable):
        raise ArmFault(f"a memory's recall returns a list, not a {type(output).__name__}")
    return [_entry(one) for one in output]


def _entry(one: Any) -> Recalled:
    if isinstance(one, Item):
        one = Recalled(one.text, one.id)
    elif isinstance(one, str):
        one = Recalled(one)
    if not (
        isinstance(one, Recalled)
        and isinstance(one.text, str)
        and isinstance(one.source, str | None)
    ):
        raise ArmFault(f"a memory recalls Items, text or Recalled(text, source), not {one!r:.200}")
    if one.text.encode(errors="replace").decode() != one.text:
        raise ArmFault(f"recalled text cannot hold a lone surrogate: {one.text!r:.200}")
    return one
