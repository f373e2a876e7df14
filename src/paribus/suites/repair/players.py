"""Turns an arm's spec and settings into what a trial runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paribus.agents.assignment import Agent
from paribus.agents.command import Command
from paribus.agents.harness import Harness
from paribus.agents.native import Native
from paribus.arms.callables import bind_settings, is_async, python_arm
from paribus.arms.specs import command_line, resolve_builtin
from paribus.errors import InputError
from paribus.experiment import Arm
from paribus.gateway import ModelTable, NoRoute
from paribus.memory.choice import split_memory
from paribus.suites.repair.arms import Control, Noop
from paribus.suites.repair.prompts import Prompt
from paribus.suites.repair.task import Task

#: Adds to the first prompt, before the agent's clock starts. It gets the log folder, and seconds.
Briefer = Callable[[Prompt, Task, Path, float], Prompt]


@dataclass(frozen=True)
class Player:
    agent: Agent | Control
    briefer: Briefer | None = None
    memory: Arm | None = None

    @property
    def is_control(self) -> bool:
        """A control uses no model and takes no feedback."""
        return isinstance(self.agent, Control | Noop)


def make_player(arm: Arm, model: str | None, table: ModelTable) -> Player:
    """Raises `NoRoute` if the arm has no agent for the model."""
    agent: Any
    arm, memory = split_memory(arm)
    if (command := command_line(arm)) is not None:
        agent = Command(command, **bind_settings(Command, arm, model, given=1))
    else:
        agent = python_arm(arm, model)
    if is_async(agent):
        raise InputError("a repair arm cannot be async; call asyncio.run inside it")
    if memory and isinstance(agent, Control):
        raise InputError("an arm that applies a patch reads no prompt; drop its memory")
    return Player(agent(table) if isinstance(agent, Native) else agent, memory=memory)


def preview(arm: Arm, model: str | None, table: ModelTable) -> Player | None:
    """The player of an arm that is ours to build. A user's code runs only in a worker."""
    arm = resolve_builtin(arm, "repair")
    if not (isinstance(arm.spec, str) and arm.spec.startswith(("cmd:", "paribus."))):
        return None
    try:
        return make_player(arm, model, table)
    except InputError as error:
        raise InputError(f'arm "{arm.label}": {error}') from None


def why_skipped(
    player: Player | None, model: str | None, table: ModelTable, with_feedback: bool
) -> str | None:
    harness = player.agent if player and isinstance(player.agent, Harness) else None
    if player and player.is_control:
        return None
    if harness and with_feedback and harness.cannot_continue:
        return f"{harness.cannot_continue}, so it takes no feedback; see the option feedback_rounds"
    try:
        if model is not None:
            harness.endpoint(table, model, ()) if harness else table.best_endpoint(
                model, (), "chat"
            )
    except NoRoute as refusal:
        return str(refusal)
    return None
