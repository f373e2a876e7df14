"""What a repair arm is given, and what it may tell of its work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from paribus.agents.clock import Clock
from paribus.gateway import WireName
from paribus.sandbox import Outcome, Sandbox


class ModelAccess(Struct, frozen=True, kw_only=True):
    """One trial's way to its model. Both addresses end in `/v1`.

    `base_url` answers on this machine, and `sandbox_url` inside the sandbox.
    """

    name: str
    wire: WireName
    api_key: str
    base_url: str
    sandbox_url: str


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One spell of work in a live sandbox. It holds nothing that is sealed.

    `round` is 0 at first. In a feedback round `prompt` is the feedback, there is no
    `system_prompt`, and `state` is the same dict as before, for the conversation so far.
    Files that the agent writes to `logs` are kept with the run.
    """

    task_id: str
    prompt: str
    sandbox: Sandbox
    logs: Path
    clock: Clock
    system_prompt: str | None = None
    model: ModelAccess | None = None
    round: int = 0
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """The time that the agent has left."""
        return self.clock.left

    @property
    def whole_prompt(self) -> str:
        """For an agent that takes one text."""
        return "\n\n".join(filter(None, [self.system_prompt, self.prompt]))

    def run(
        self,
        command: str | Sequence[str],
        environment: Mapping[str, str] | None = None,
        stdin: bytes = b"",
    ) -> Outcome:
        """Run the agent's program, logged to `agent.log`, until it ends or a limit is reached."""
        return self.sandbox.run(
            command,
            environment=environment,
            stdin=stdin,
            seconds=self.clock.longest_wait,
            stop_when=self.clock.should_stop,
            merge_output=True,
            log=self.logs / "agent.log",
        )


class Report(Struct, frozen=True, kw_only=True):
    """An agent's own account. It is recorded, and has no part in the grade."""

    stop_reason: str = "finished"
    summary: str | None = None
    measures: Mapping[str, Any] = {}


class Agent(Protocol):
    def __call__(self, assignment: Assignment, /) -> Report | None:
        """Work on the code in `assignment.sandbox`."""
