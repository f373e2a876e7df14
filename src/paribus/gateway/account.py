"""One open trial: what it has used, and whether it may go on."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from paribus.gateway import control
from paribus.gateway.failures import Rejection
from paribus.gateway.prompt_check import PromptCheck
from paribus.gateway.records import Charge, Meter, Outage, Rates, Stop, TrialState, Usage
from paribus.gateway.replay import Recording
from paribus.gateway.transcripts import TranscriptWriter
from paribus.gateway.wires.base import Reply


class BackoffClock:
    """The time lost to the provider's failures. Calls that wait side by side count once."""

    def __init__(self) -> None:
        self.waiting = 0
        self._lost, self._counted_to = 0.0, 0.0

    def seconds(self) -> float:
        return self._lost + (monotonic() - self._counted_to if self.waiting else 0.0)

    @contextmanager
    def stopped(self, since: float) -> Iterator[None]:
        """`since` is when the attempt that failed began, for that was lost too."""
        if not self.waiting:
            self._counted_to = max(since, self._counted_to)
        self.waiting += 1
        try:
            yield
        finally:
            self._lost, self._counted_to = self.seconds(), monotonic()
            self.waiting -= 1


class Account:
    def __init__(
        self,
        opening: control.Open,
        is_priced: bool,
        transcript: TranscriptWriter | None,
        recording: Recording | None,
    ) -> None:
        self.endpoint, self._limits = opening.endpoint, opening.limits
        self.transcript, self.recording = transcript, recording
        self.prompt = PromptCheck(opening.prompts)
        self.backoff = BackoffClock()
        self.calls: set[asyncio.Task[Any]] = set()
        self.turns = self.turns_under_way = self.retries = self.interrupted_calls = 0
        self.ended: Stop | None = None
        self.why_ended = ""
        self.outage: Outage | None = None
        self.rejection: Rejection | None = None
        self._tool_uses = 0
        self._usages: list[Usage] = []
        self._cost_usd = 0.0
        self._rates: dict[Rates, None] = {}
        self._served_models: dict[str, None] = {}
        self._knows_tokens, self._knows_cost = True, is_priced
        self._last_text: str | None = None

    def end(self, stop: Stop, message: str) -> None:
        if self.ended is None:
            self.ended, self.why_ended = stop, message

    def fail(self, outage: Outage) -> None:
        if self.ended is None:
            self.outage = outage
            self.end("outage", outage.message)

    def check_limits(self) -> None:
        """Called before a turn, so that the tools that the last one asked for have been run."""
        limits = self._limits
        if limits.turns is not None and self.turns + self.turns_under_way >= limits.turns:
            self.end("turn_limit", f"this trial has had its {limits.turns} turns")
        elif limits.tokens is not None and limits.tokens <= sum(
            usage.prompt + usage.output for usage in self._usages
        ):
            self.end("token_limit", f"this trial has used its {limits.tokens} tokens")
        elif limits.cost_usd is not None and self._cost_usd >= limits.cost_usd:
            self.end("cost_limit", f"this trial has spent its ${limits.cost_usd:g}")

    def add_usage(self, usage: Usage, charge: Charge | None) -> None:
        self._usages.append(usage)
        if charge is None:
            self._knows_cost = False
        else:
            self._cost_usd = round(self._cost_usd + charge.cost_usd, 12)
            self._rates[charge.rates] = None

    def add_turn(self, reply: Reply, has_usage: bool) -> None:
        self.turns += 1
        self._tool_uses += len(reply.tool_calls)
        self._knows_tokens &= has_usage
        self.rejection = None
        if reply.model:
            self._served_models[reply.model] = None
        if text := "".join(reply.text):
            self._last_text = text

    def state(self) -> TrialState:
        return TrialState(self.turns, self.backoff.seconds(), self.backoff.waiting > 0, self.ended)

    def meter(self) -> Meter:
        stop, mismatch = self.ended, None
        if stop == "prompt_mismatch":
            mismatch = self.why_ended
        elif stop != "outage" and (mismatch := self.prompt.mismatch()):
            stop = "prompt_mismatch"
        has_reasoning = any(usage.reasoning is not None for usage in self._usages)
        added_text_chars, added_tool_chars = self.prompt.added_chars()
        return Meter(
            turns=self.turns,
            tool_uses=self._tool_uses,
            input_tokens=self._total("input"),
            cache_read_tokens=self._total("cache_read"),
            cache_write_tokens=self._total("cache_write"),
            output_tokens=self._total("output"),
            reasoning_tokens=self._total("reasoning") if has_reasoning else None,
            cost_usd=self._cost_usd if self._knows_cost and self._has_counts() else None,
            rates=tuple(self._rates),
            served_models=tuple(self._served_models),
            retries=self.retries,
            backoff_seconds=self.backoff.seconds(),
            interrupted_calls=self.interrupted_calls,
            added_text_chars=added_text_chars,
            added_tool_chars=added_tool_chars,
            last_text=self._last_text,
            stop=stop or (self.rejection.stop if self.rejection else None),
            outage=self.outage,
            prompt_mismatch=mismatch,
            rejection=self.rejection.message if self.rejection else None,
        )

    def _has_counts(self) -> bool:
        return self._knows_tokens and (bool(self._usages) or not self.interrupted_calls)

    def _total(self, kind: str) -> int | None:
        if not self._has_counts():
            return None
        return sum(getattr(usage, kind) or 0 for usage in self._usages)
