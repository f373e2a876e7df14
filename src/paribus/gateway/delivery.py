"""Reads one answer from a provider, passing a stream's events on as they come."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from aiohttp import web

from paribus.gateway.calls import Call
from paribus.gateway.events import EventSplitter, event_data
from paribus.gateway.failures import ProviderFailure, Rejection, error_in, judge_event
from paribus.gateway.wires.base import Json, Reply, decode_object

_DONE = b"[DONE]"


class Delivery:
    """Nothing is sent before the first good event, so until then the call can be tried again."""

    def __init__(self, request: web.BaseRequest, call: Call, redact: Callable[[bytes], bytes]):
        self._request, self._call, self._redact = request, call, redact
        self.reply = Reply()
        self.received = bytearray()
        self.rejection: Rejection | None = None
        self.stream: web.StreamResponse | None = None
        self._has_seen_done = False

    def take_whole(self, body: bytes) -> None:
        self.received += self._redact(body)
        self._take(bytes(self.received))
        if not self.reply.finished and self.rejection is None:
            start = self.received[:200].decode(errors="replace")
            raise ProviderFailure("provider_unavailable", f"the answer is no reply: {start!r}")

    async def take_stream(self, chunks: AsyncIterator[bytes]) -> None:
        splitter = EventSplitter()
        async for chunk in chunks:
            await self._pass_on(splitter.feed(chunk))
        if rest := splitter.rest().strip():
            # Gemini breaks off a stream with a bare JSON error.
            await self._pass_on([(b"data: " if rest.startswith(b"{") else b"") + rest + b"\n\n"])
        if not self.is_complete():
            raise ProviderFailure("stream_cut", "the stream ended before the reply did")
        if self._call.wants_array:
            await self._send(b"]")

    def is_complete(self) -> bool:
        if self.rejection is not None:
            return True
        if self._call.wire.name == "chat":  # its counts follow the reason for finishing
            has_ended = self._has_seen_done and self.stream is not None
            return has_ended or (self.reply.finished and bool(self.reply.usage))
        return self.reply.finished

    async def _pass_on(self, events: list[bytes]) -> None:
        outgoing: list[bytes] = []
        for event in map(self._redact, events):
            self.received += event
            text = event_data(event)
            self._has_seen_done |= text == _DONE
            data = self._take(text)
            is_first = self.stream is None and not outgoing
            if self._call.wants_array:
                outgoing += [b"[" if is_first else b",\r\n", text] if data else []
            elif data or not is_first:
                is_unasked = self._call.adds_usage and data.get("usage") and not data.get("choices")
                outgoing += [] if is_unasked else [event]
        if outgoing:
            await self._send(b"".join(outgoing))

    def _take(self, text: bytes) -> Json:
        data = decode_object(text) or {}
        self._call.wire.read(self.reply, data)
        if error := self.reply.error or error_in(data):
            verdict = judge_event(error)
            if isinstance(verdict, ProviderFailure):
                raise verdict
            self.rejection = verdict
        return data

    async def _send(self, data: bytes) -> None:
        # A reply is paid for even when the agent has hung up, so it is still read to the end.
        with suppress(ConnectionError):
            if self.stream is None:
                kind = "application/json" if self._call.wants_array else "text/event-stream"
                headers = {"content-type": kind, "cache-control": "no-cache"}
                self.stream = web.StreamResponse(headers=headers)
                await self.stream.prepare(self._request)
            if self.stream.prepared:
                await self.stream.write(data)
