"""The user's own agent, as a shell command."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import cast, get_args

from paribus.agents.assignment import Assignment, Report
from paribus.agents.harness import Harness, checked_binary, report_of
from paribus.errors import InputError, unknown_name
from paribus.gateway import Endpoint, ModelTable, WireName


class Command(Harness):
    """A `cmd:` arm. It is run again for each round of feedback, with the same home folder."""

    needs_model = False

    def __init__(self, command: str, binary: Path | None = None, wire: str = "chat") -> None:
        if wire not in get_args(WireName):
            raise InputError(unknown_name("wire format", wire, get_args(WireName)))
        self._command, self._binary = command, checked_binary(binary)
        self._wire = cast(WireName, wire)

    def endpoint(self, table: ModelTable, model: str, keys: Container[str]) -> Endpoint:
        return table.best_endpoint(model, keys, self._wire)

    def programs(self) -> Sequence[str]:
        return [self._binary] if self._binary else []

    def __call__(self, assignment: Assignment) -> Report:
        prompt = assignment.whole_prompt
        variables = {
            "PARIBUS_PROMPT": prompt,
            "PARIBUS_FIRST_PROMPT": assignment.state.setdefault("prompt", prompt),
            "PARIBUS_ROUND": str(assignment.round),
        }
        if model := assignment.model:
            variables |= {
                "PARIBUS_BASE_URL": model.sandbox_url,
                "PARIBUS_API_KEY": model.api_key,
                "PARIBUS_MODEL": model.name,
            }
        return report_of(assignment.run(self._command, variables))
