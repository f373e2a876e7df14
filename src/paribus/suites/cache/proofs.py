"""When a verifier's agreement with a label is a proof about the two queries themselves."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from paribus.suites.cache import schema

# The labels that a method's verdict on two quoted parts settles. Unlike syntax may still mean the
# same, and programs that agree on a few calls may differ on others.
_SETTLES = {
    "exact_match": (True,),
    "ast_diff": (True,),
    "sql_canonical": (True,),
    "code_exec": (False,),
    "sympy": (True, False),
    "number": (True, False),
    "set_match": (True, False),
}
# These let unlike parts pass as like.
_LENIENT_SETTINGS = ("aliases", "tolerance", "relative_tolerance")
# A part that is joined to its neighbours is only a piece of a formula: 2+3 in 2+3*4.
_JOINED_BEFORE = re.compile(r"(?:[A-Za-z\d]|\d[.,]|[-+*/^(] *)\Z")
_JOINED_AFTER = re.compile(r"[A-Za-z\d%(]|[.,]\d|(?<=\d)!| *[-+*/^)]")
_MOST_PLACES = 20


def is_proof(
    method: str, payload: Mapping[str, Any], pair: Mapping[str, Any], is_hit: bool
) -> bool:
    """False when the verdict rests on something that the row only states, such as an answer."""
    if method == "policy_no_cache":
        return True
    if method == "json_schema":
        offered = call_schema(pair.get("context_b"))
        return not is_hit and "a" not in payload and offered == payload.get("b")
    if is_hit not in _SETTLES.get(method, ()) or any(map(payload.get, _LENIENT_SETTINGS)):
        return False
    if method == "code_exec" and not payload.get("calls"):
        return False
    around_a = _surroundings(payload.get("a"), pair["query_a"])
    around_b = _surroundings(payload.get("b"), pair["query_b"])
    same_context = context_that_matters(pair.get("context_a")) == context_that_matters(
        pair.get("context_b")
    )
    return same_context and bool(around_a & around_b)


def call_schema(context: Any) -> dict[str, Any] | None:
    """The JSON Schema of every call that a context's tools allow; None if it defines none."""
    tools = context.get("tools") if isinstance(context, dict) else None
    if not tools or not isinstance(tools, list):
        return None
    if not all(isinstance(tool, dict) and "name" in tool for tool in tools):
        return None
    return {"anyOf": [_call_of(tool) for tool in tools]}


def _call_of(tool: dict[str, Any]) -> dict[str, Any]:
    call = {"name": {"const": tool["name"]}, "arguments": tool.get("parameters", {})}
    return {"type": "object", "properties": call, "required": ["name", "arguments"]}


def _surroundings(part: Any, query: str) -> set[tuple[str, str]]:
    """The text before and after each place where the query quotes the part."""
    if not isinstance(part, str) or not part:
        return set()
    found = set()
    start = query.find(part)
    for _ in range(_MOST_PLACES):
        if start < 0:
            break
        end = start + len(part)
        if not (_JOINED_BEFORE.search(query, 0, start) or _JOINED_AFTER.match(query, end)):
            found.add((query[:start].strip().lstrip("¿¡"), _without_full_stop(query[end:])))
        start = query.find(part, start + 1)
    return found


def _without_full_stop(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().rstrip(" .?!。")


def context_that_matters(context: Any) -> Any:
    if isinstance(context, dict):
        return {key: value for key, value in context.items() if key != schema.REQUEST_ID} or None
    return context
