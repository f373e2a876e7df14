"""What a repair arm is given, and what it may tell of its work."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from paribus.sandbox import Sandbox


@dataclass(frozen=True)
class Assignment:
    """One spell of work in a live sandbox. It holds nothing that is sealed.

    `seconds` is the time that the agent has; files that it writes to `logs` are kept with the run.
    """

    task_id: str
    prompt: str
    sandbox: Sandbox
    seconds: float
    logs: Path


class Report(Struct, frozen=True, kw_only=True):
    """An agent's own account. It is recorded, and has no part in the grade."""

    stop_reason: str = "finished"
    summary: str | None = None
    measures: Mapping[str, Any] = {}


class Agent(Protocol):
    def __call__(self, assignment: Assignment, /) -> Report | None:
        """Work on the code in `assignment.sandbox`."""
