"""The suite's `--option` keys."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, defstruct, structs

from paribus.errors import InputError
from paribus.gateway import UNKEYED_GATEWAY_OPTIONS, GatewayOptions, Limits
from paribus.suites.repair.settings import Settings
from paribus.suites.repair.task import Task

#: These cannot change a result, or do so through the digests of the tasks.
UNKEYED = frozenset({"keep", "pull", "validate_runs", "host", "commits"}) | UNKEYED_GATEWAY_OPTIONS

_USUAL_TURNS = 200
# Both texts must fit in one argument or variable of a command.
_LONGEST_PROMPT = 50_000

if TYPE_CHECKING:

    class _Shared(Settings, GatewayOptions, frozen=True, kw_only=True): ...

else:  # a Struct cannot have two bases with fields
    _FIELDS = [(one.name, one.type, one.default) for one in structs.fields(GatewayOptions)]
    _Shared = defstruct("_Shared", _FIELDS, bases=(Settings,), frozen=True, kw_only=True)


class Options(_Shared, frozen=True, kw_only=True):
    """`{task}` in `prompt` stands for each task's own. None leaves a choice to the task."""

    prompt: str | None = None
    system_prompt: str | None = None
    feedback_rounds: Annotated[int, Meta(ge=0, le=5)] | None = None
    stage: Literal["repair", "recall"] = "repair"
    host: Path | None = None
    commits: Path | None = None
    recall_k: Annotated[int, Meta(ge=1, le=1000)] = 5
    recall_tokens: Annotated[int, Meta(ge=50, le=10_000)] = 2000

    def __post_init__(self) -> None:
        if self.prompt is not None and not self.prompt.strip():
            raise InputError('option "prompt" is empty; say what the agent is to do, or drop it')
        for name, text in (("prompt", self.prompt), ("system_prompt", self.system_prompt)):
            if text and ("\0" in text or len(text.encode(errors="replace")) > _LONGEST_PROMPT):
                raise InputError(
                    f'option "{name}" is text of at most {_LONGEST_PROMPT:,} bytes, with no NUL'
                )

    def rounds(self, task: Task) -> int:
        return task.feedback_rounds if self.feedback_rounds is None else self.feedback_rounds

    def model_limits(self, task: Task) -> Limits:
        return Limits(
            turns=self.max_turns or task.limits.turns or _USUAL_TURNS,
            tokens=self.max_trial_tokens or task.limits.tokens,
            cost_usd=self.max_trial_cost_usd,
        )

    def backoff_seconds(self, timeout: float) -> float:
        """The most time that one trial may lose to its provider's failures."""
        return timeout + 4 * self.retry_seconds
