"""The stored form of a case."""

from collections.abc import Iterable
from typing import Any

from paribus.contract import Case
from paribus.suites.compaction.raw_bytes import pack, to_bytes, unpack
from paribus.suites.compaction.records import ToolOutput


def make_case(
    case_id: str,
    output: ToolOutput,
    facts: Iterable[str],
    expect: dict[str, Any],
    tags: dict[str, str],
    cluster: str | None,
) -> Case:
    declared = output.payload_bytes
    shown = {
        "text": pack(output.text),
        "stderr": pack(output.stderr),
        "command": output.command,
        "exit_code": output.exit_code,
        "payload_bytes": len(to_bytes(output.text)) if declared is None else declared,
    }
    truth = {"facts": [pack(fact) for fact in dict.fromkeys(facts)], "expect": expect}
    return Case(case_id, shown, truth, tags, cluster)


def tool_output(shown: dict[str, Any]) -> ToolOutput:
    text, stderr = unpack(shown["text"]), unpack(shown["stderr"])
    return ToolOutput(text, stderr, shown["command"], shown["exit_code"], shown["payload_bytes"])
