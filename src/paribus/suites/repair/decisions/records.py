"""The files under data/decisions."""

import datetime
from functools import cache
from itertools import cycle
from pathlib import Path

import msgspec
from msgspec import Struct

from paribus.memory.protocol import Item, Turn, chat_item

DATA = Path(__file__).parent.parent / "data" / "decisions"


class History(Struct, frozen=True, forbid_unknown_fields=True):
    """`decision` is the sentence of `deciding_commit` that states it."""

    decision: str
    deciding_commit: str
    breaking_commit: str


class Conversation(Struct, frozen=True, forbid_unknown_fields=True):
    decision: str
    turns: list[str]


class Decision(Struct, frozen=True, forbid_unknown_fields=True):
    """`first_commit` is the message that brings the faulty code, unless that is the host's own."""

    tier: str
    category: str
    module: str
    date: datetime.date
    report: str
    history: History
    conversation: Conversation | None = None
    first_commit: str | None = None


class Decoy(Struct, frozen=True, forbid_unknown_fields=True):
    date: datetime.date
    turns: list[str]
    module: str | None = None


class Routine(Struct, frozen=True, forbid_unknown_fields=True):
    date: datetime.date
    message: str
    line: str


@cache
def decisions() -> dict[str, Decision]:
    return {
        path.parent.name: msgspec.toml.decode(path.read_bytes(), type=Decision)
        for path in sorted(DATA.glob("*/decision.toml"))
    }


@cache
def decoys() -> list[Decoy]:
    text = (DATA / "decoys.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Decoy]])["chats"]


@cache
def routine_commits() -> list[Routine]:
    text = (DATA / "routine.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, list[Routine]])["commits"]


def chat(turns: list[str], date: datetime.date) -> Item:
    return chat_item(map(Turn, cycle(("user", "assistant")), turns), date)
