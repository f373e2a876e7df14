"""What a memory's answer comes to: the text for a prompt, and the measures of the trial."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from paribus.memory.choice import ORACLE, Choice
from paribus.memory.consulting import Answer, consult
from paribus.memory.flags import is_whole_store, leaked_values
from paribus.memory.protocol import Recalled
from paribus.memory.surfacing import surface, traced
from paribus.suites.repair.options import Options
from paribus.suites.repair.prompts import without_controls
from paribus.suites.repair.recall.past import Past
from paribus.suites.repair.task import Task

NO_DECIDING_ITEM = "no_deciding_item"
_LISTED_VALUES = 10


class Recollection(Struct, frozen=True):
    """`rank` is the place of the deciding item in `text`, from 1, or None if it is not there."""

    text: str
    rank: int | None
    measures: dict[str, Any]


def ask(choice: Choice, past: Past, k: int) -> Answer:
    if choice.make:
        return consult(choice.make, past.items(), past.query, k)
    known = reversed(past.deciding) if choice.name == ORACLE else ()
    return Answer([Recalled(item.text, item.id) for item in known])


def recollect(answer: Answer, past: Past, task: Task, options: Options) -> Recollection:
    items = past.items()
    entries = [
        Recalled(without_controls(one.text), one.source) for one in traced(answer.entries, items)
    ]
    shown = surface(entries, items, options.recall_k, options.recall_tokens)
    rank = None
    if past.deciding and past.deciding[-1].id in shown.sources:
        rank = shown.sources.index(past.deciding[-1].id) + 1
    tests = [Path(name).read_text("utf-8", "replace") for name in task.sealed.hidden.values()]
    fair = "\n".join([task.prompt, *(item.text for item in past.deciding)])
    leaked = leaked_values(shown.text, tests, fair)
    has_decision = past.decision and past.decision in " ".join(shown.text.split())
    measures = {
        "memory_rank": rank,
        "memory_tokens": shown.tokens,
        "memory_cut": shown.is_cut,
        "memory_store_items": len(items),
        "memory_has_decision": has_decision,
        "memory_leak": bool(leaked),
        "memory_whole_store": is_whole_store(entries, items),
        "memory_ingest_ms": answer.ingest_ms,
        "memory_recall_ms": answer.recall_ms,
        **({"memory_leaked_values": leaked[:_LISTED_VALUES]} if leaked else {}),
    }
    return Recollection(shown.text, rank, measures)
