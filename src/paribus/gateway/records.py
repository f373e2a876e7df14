"""What the gateway tells its callers about a trial."""

from typing import Any, Literal

from msgspec import Struct, to_builtins

from paribus.contract import ArmFault, Unavailable

WireName = Literal["chat", "responses", "anthropic", "gemini"]
Route = Literal["openrouter", "direct"]
Stop = Literal[
    "turn_limit",
    "token_limit",
    "cost_limit",
    "context_overflow",
    "bad_request",
    "prompt_mismatch",
    "outage",
]


class Limits(Struct, frozen=True, kw_only=True):
    """A trial's limits. A call is refused once one has been reached."""

    turns: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None


class Outage(Struct, frozen=True):
    """Why a trial is SOURCE_UNAVAILABLE."""

    reason: str
    message: str

    def error(self) -> Unavailable:
        return Unavailable(self.message, self.reason)


class Usage(Struct, frozen=True, kw_only=True):
    """One call's tokens.

    `input`, `cache_read`, `cache_write` and `output` do not overlap. `reasoning` is a part of
    `output`, and `cache_write_1h` of `cache_write`.
    """

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    reasoning: int | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Rates(Struct, frozen=True, omit_defaults=True):
    """US dollars for a million tokens. None means the rate of the wider kind of token."""

    source: str
    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None


class Charge(Struct, frozen=True):
    """What one call cost."""

    cost_usd: float
    rates: Rates


class TrialState(Struct, frozen=True):
    """A running trial. `backoff_seconds` includes the wait that is in progress.

    Once `ended` is set, every call is refused, so the agent may as well be killed.
    """

    turns: int
    backoff_seconds: float
    backing_off: bool
    ended: Stop | None


class Meter(Struct, frozen=True, kw_only=True):
    """A finished trial. Counts are None when a reply came without them."""

    turns: int
    tool_uses: int
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    rates: tuple[Rates, ...]
    #: What the replies called their model. A provider may answer an old name with a new model.
    served_models: tuple[str, ...]
    retries: int
    backoff_seconds: float
    interrupted_calls: int
    added_text_chars: int | None
    added_tool_chars: int | None
    last_text: str | None
    #: The limit or fault that ended the trial, or else why its last call was rejected.
    stop: Stop | None
    outage: Outage | None
    prompt_mismatch: str | None
    rejection: str | None

    def measures(self) -> dict[str, Any]:
        """The figures for a result's `measures`."""
        left_out = ("last_text", "stop", "outage", "prompt_mismatch", "rejection")
        figures = {name: value for name, value in to_builtins(self).items() if name not in left_out}
        return figures | {name: list(figures[name]) for name in ("rates", "served_models")}

    def raise_if_unscorable(self) -> None:
        """Raise what makes the trial SOURCE_UNAVAILABLE, or a CRASH with `prompt_mismatch`."""
        if self.outage is not None:
            raise self.outage.error()
        if self.prompt_mismatch is not None:
            raise ArmFault(self.prompt_mismatch, "prompt_mismatch")
