"""Whether the experiment's prompt reached the model verbatim, and what came with it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from paribus.gateway.wires.base import Message


class PromptCheck:
    """A prompt's texts must all be in the system or user messages of one request.

    That need not be the first request, since harnesses make side calls, nor every later one,
    since they shorten long conversations.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.added_text_chars: int | None = None
        self.added_tool_chars: int | None = None
        #: Each prompt that has not arrived, and a text of it that a request was without.
        self._awaited: dict[tuple[str, ...], str | None] = {}
        self._first = tuple(texts)
        self.expect(texts)

    def expect(self, texts: Sequence[str]) -> None:
        self._awaited.setdefault(tuple(texts), None)

    def see(self, messages: Sequence[Message], tools: Any) -> None:
        for texts in list(self._awaited):
            said = [message.text for message in messages if message.role in ("system", "user")]
            absent = (text for text in texts if text and not any(text in each for each in said))
            self._awaited[texts] = next(absent, None)
            if self._awaited[texts] is None:
                del self._awaited[texts]
                if texts == self._first and self.added_text_chars is None:
                    self._measure(messages, tools)
        # A side call for a title may hold the prompt too, but it offers no tools.
        if (
            tools
            and self.added_tool_chars == 0
            and not any(m.role == "assistant" for m in messages)
        ):
            self._measure(messages, tools)

    def _measure(self, messages: Sequence[Message], tools: Any) -> None:
        sent = sum(len(message.text) for message in messages)
        self.added_text_chars = max(0, sent - sum(map(len, self._first)))
        self.added_tool_chars = len(msgspec.json.encode(tools).decode()) if tools else 0

    def mismatch(self) -> str | None:
        absent = next(filter(None, self._awaited.values()), None)
        if absent is None:
            return None
        shown = absent if len(absent) <= 120 else f"{absent[:120]}..."
        return f"no request held the experiment's prompt verbatim; missing: {shown!r}"
