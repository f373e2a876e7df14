"""Whether the experiment's prompt reached the model verbatim, and what came with it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from paribus.gateway.wires.base import Message

_LONGEST_QUOTATION = 120


class _Finding(msgspec.Struct, frozen=True):
    missing: str | None = None
    added_text_chars: int | None = None
    added_tool_chars: int | None = None


class _Prompt:
    """Its texts must all be in the system or user messages of one request.

    That need not be the first request, since harnesses make side calls, nor every later one,
    since they shorten long conversations. A side call offers no tools, and so where some
    requests do, only those count.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = [text for text in texts if text]
        self._by_having_tools: dict[bool, _Finding] = {}

    def see(self, messages: Sequence[Message], tools: Any) -> None:
        earlier = self._by_having_tools.get(bool(tools))
        if earlier is not None and earlier.missing is None:
            return
        said = [message.text for message in messages if message.role in ("system", "user")]
        absent = [text for text in self._texts if not any(text in each for each in said)]
        added = sum(len(message.text) for message in messages) - sum(map(len, self._texts))
        tool_chars = len(msgspec.json.encode(tools).decode()) if tools else 0
        self._by_having_tools[bool(tools)] = (
            _Finding(absent[0]) if absent else _Finding(None, max(0, added), tool_chars)
        )

    def finding(self) -> _Finding:
        return self._by_having_tools.get(True) or self._by_having_tools.get(False) or _Finding()


class PromptCheck:
    """A trial's first prompt, and those of its later rounds."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._prompts = [_Prompt(texts)]

    def expect(self, texts: Sequence[str]) -> None:
        self._prompts.append(_Prompt(texts))

    def see(self, messages: Sequence[Message], tools: Any) -> None:
        for prompt in self._prompts:
            prompt.see(messages, tools)

    def added_chars(self) -> tuple[int | None, int | None]:
        """The other text, and the tool definitions, that came with the first prompt."""
        finding = self._prompts[0].finding()
        return finding.added_text_chars, finding.added_tool_chars

    def mismatch(self) -> str | None:
        missing = next(filter(None, (prompt.finding().missing for prompt in self._prompts)), None)
        if missing is None:
            return None
        if len(missing) > _LONGEST_QUOTATION:
            missing = f"{missing[:_LONGEST_QUOTATION]}..."
        return f"the experiment's prompt did not reach the model verbatim; missing: {missing!r}"
