"""Turns what a memory returned into the text for a prompt, within a budget."""

import re
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from paribus.memory.protocol import Item, Recalled

_HEADING = "Notes recalled from this project's past, which may or may not bear on the task:"
_CUT = " [cut]"
# A long run of letters counts as several, so that a budget also bounds the text's size.
_TOKEN = re.compile(r"\w{1,16}|[^\w\s]|\s{16}")
# A prompt must fit in one argument or variable of a command.
_MOST_BYTES = 60_000


class Surfaced(Struct, frozen=True):
    """`sources` has the item of each entry in `text`, or None where that is unknown."""

    text: str
    sources: list[str | None]
    tokens: int
    is_cut: bool


def count_tokens(text: str) -> int:
    """An estimate that is the same for every model: words and signs."""
    return _TOKEN.subn("", text)[1]


def traced(entries: Sequence[Recalled], items: Sequence[Item]) -> list[Recalled]:
    """Give each entry its item: the one it names, or else the only one that holds its text."""
    known = {item.id for item in items}

    def source(entry: Recalled) -> str | None:
        if entry.source in known:
            return entry.source
        holders = [item.id for item in items if entry.text.strip() in item.text]
        return holders[0] if len(holders) == 1 else None

    return [Recalled(entry.text.strip(), source(entry)) for entry in entries if entry.text.strip()]


def surface(entries: Sequence[Recalled], items: Sequence[Item], k: int, budget: int) -> Surfaced:
    """The first `k` entries, each under its item's own date. Headings count against the budget."""
    by_id = {item.id: item for item in items}
    parts, sources, is_cut = [_HEADING], [], False
    room = budget - count_tokens(_HEADING)
    for entry in entries[:k]:
        label, text = _label(by_id.get(entry.source or "")), entry.text
        room -= count_tokens(label)
        if is_cut := count_tokens(text) > room:
            start = _first_tokens(text, room - count_tokens(_CUT))
            text = start and start + _CUT
        if text:
            parts.append(f"{label}\n{text}")
            sources.append(entry.source)
            room -= count_tokens(text)
        if is_cut:
            break
    text = "\n\n".join(parts) if sources else ""
    if len(text.encode()) > _MOST_BYTES:
        return surface(entries, items, k, count_tokens(text) * 9 // 10)
    return Surfaced(text, sources, count_tokens(text), is_cut)


def _label(item: Item | None) -> str:
    if item is None:
        return "[note]"
    return f"[{item.kind}, {item.date}]" if item.date else f"[{item.kind}]"


def _first_tokens(text: str, count: int) -> str:
    tokens = list(islice(_TOKEN.finditer(text), max(0, count)))
    return text[: tokens[-1].end()] if tokens else ""
