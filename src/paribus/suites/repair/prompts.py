"""What every arm is told: the experiment's one prompt, and the feedback after a failed grade."""

import re
from typing import Any

from msgspec import Struct

from paribus.suites.repair.options import Options
from paribus.suites.repair.task import Task

_FEEDBACK_CHARACTERS = 2500
_FEEDBACK = "The tests do not pass yet. Their output ends:\n\n{}\n\nFix the code so that they pass."
# Programs drop or alter these in a prompt, which would then not arrive verbatim.
_COLOURS_AND_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class Prompt(Struct, frozen=True):
    """`measures` tell how it was put together, and go into the trial's row."""

    user: str
    system: str | None = None
    measures: dict[str, Any] = {}


def first_prompt(task: Task, options: Options) -> Prompt:
    user = (options.prompt or "{task}").replace("{task}", task.prompt)
    system = task.system_prompt if options.system_prompt is None else options.system_prompt
    return Prompt(_plain(user), _plain(system or "") or None)


def feedback(failing_output: str) -> Prompt:
    tail = without_controls(failing_output)[-_FEEDBACK_CHARACTERS:]
    return Prompt(_plain(_FEEDBACK.format(tail)))


def without_controls(text: str) -> str:
    return _COLOURS_AND_CONTROLS.sub("", text)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").strip().encode(errors="replace").decode()
