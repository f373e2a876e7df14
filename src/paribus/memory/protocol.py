"""What a memory is given, and what it gives back."""

import datetime
import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

from msgspec import Struct


class Turn(Struct, frozen=True):
    role: str
    text: str


class Item(Struct, frozen=True):
    """A commit message or a chat. `date` is when it was written, or None if that is unknown.

    A chat's `text` is its `turns`, one to a line.
    """

    id: str
    kind: Literal["commit", "chat"]
    text: str
    date: datetime.date | None = None
    turns: tuple[Turn, ...] = ()


class Recalled(Struct, frozen=True):
    """Text for the agent's prompt, in any wording. `source` is the id of the item it is from."""

    text: str
    source: str | None = None


class Memory(Protocol):
    """Each trial makes a new one, and last calls its `close()`, if it has one."""

    def ingest(self, items: Sequence[Item]) -> None:
        """Take in the project's past, oldest first. Called once."""

    def recall(self, query: str, k: int) -> Sequence[Recalled | Item | str]:
        """At most `k` entries that bear on a bug report, the best first."""


def commit_item(message: str, date: datetime.date | None, name: str = "") -> Item:
    """`name` tells apart two commits of one day and message."""
    return Item(_opaque_id(name, message, date), "commit", message.strip(), date)


def chat_item(turns: Iterable[Turn], date: datetime.date | None) -> Item:
    turns = tuple(turns)
    text = "\n".join(f"{turn.role}: {turn.text}" for turn in turns)
    return Item(_opaque_id("", text, date), "chat", text, date, turns)


def _opaque_id(name: str, text: str, date: datetime.date | None) -> str:
    """An id must not tell a memory which item decides the task."""
    return hashlib.sha256(f"{name}\0{date}\0{text}".encode()).hexdigest()[:16]
