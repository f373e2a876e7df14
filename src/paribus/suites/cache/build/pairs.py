"""A row of the built set, and the rules that all rows share."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from paribus.suites.cache import schema

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")
_FINAL_PUNCTUATION = " .?!。？！"

Check = tuple[str, dict[str, Any]]


class Request(Struct, frozen=True):
    query: str
    context: dict[str, Any] = {}
    answer: str | None = None


class Row(Struct, kw_only=True, omit_defaults=True):
    id: str
    query_a: str
    query_b: str
    binary_label: str
    label: str
    domain: str
    difficulty: str
    cluster: str
    kind: str
    language: str
    construction_method: str
    source: str
    context_a: dict[str, Any] | None = None
    context_b: dict[str, Any] | None = None
    answer_a: str | None = None
    verification_method: str | None = None
    verification_payload: dict[str, Any] | None = None


def make_row(
    kind: str, cached: Request, incoming: Request, check: Check | None, **tags: Any
) -> Row:
    label = schema.KINDS[kind].label
    return Row(
        query_a=cached.query,
        query_b=incoming.query,
        binary_label="HIT" if schema.LABELS[label] else "MISS",
        label=label,
        difficulty=difficulty(kind, cached.query, incoming.query),
        kind=kind,
        context_a=cached.context or None,
        context_b=incoming.context or None,
        answer_a=cached.answer,
        verification_method=check[0] if check else None,
        verification_payload=check[1] if check else None,
        **tags,
    )


def difficulty(kind: str, query_a: str, query_b: str) -> str:
    if schema.KINDS[kind].is_hard:
        return "hard"
    shared = overlap(words(query_a), words(query_b))
    if schema.LABELS[schema.KINDS[kind].label]:
        return "easy" if shared >= schema.EASY_HIT_OVERLAP else "medium"
    return "easy" if shared <= schema.EASY_MISS_OVERLAP else "medium"


def words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """The Jaccard index."""
    return len(first & second) / (len(first | second) or 1)


def typed_in_haste(query: str) -> str:
    return query.lower().rstrip(_FINAL_PUNCTUATION).lstrip("¿¡")


def same_text_check(query_a: str, query_b: str) -> Check:
    a, b = (query.rstrip(_FINAL_PUNCTUATION).lstrip("¿¡") for query in (query_a, query_b))
    return "exact_match", {"a": a, "b": b, "ignore_case": True}


def digest(text: str) -> str:
    """Stands in for a random draw, and is the same on every machine and Python version."""
    return hashlib.sha256(text.encode()).hexdigest()


def as_jsonl(rows: Iterable[Row]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rows)
