"""Server-sent events, split without changing a byte."""

import re

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class EventSplitter:
    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes, each with its blank line."""
        search_from = max(0, len(self._held) - 3)
        self._held += chunk
        ends = [found.end() for found in _BLANK_LINE.finditer(self._held, search_from)]
        events = [bytes(self._held[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        del self._held[: ends[-1] if ends else 0]
        return events

    def rest(self) -> bytes:
        return bytes(self._held)


def event_data(event: bytes) -> bytes:
    return b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
