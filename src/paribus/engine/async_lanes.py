"""Runs many trials of an async arm at once in one worker."""

import asyncio
from inspect import isawaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec

from paribus.engine.failures import failure, users_traceback
from paribus.engine.protocol import Kind, Message, Task, frame
from paribus.engine.trials import ArmHost

if TYPE_CHECKING:
    from paribus.engine.worker import Channel

_PULSE_SECONDS = 0.02
# A timeout is the trial's own when the loop was held up for less than this share of its time.
_TOLERATED_STALL = 0.2


def serve_lanes(host: ArmHost, channel: "Channel") -> None:
    asyncio.run(_Lanes(host, channel).serve())


class _Lanes:
    def __init__(self, host: ArmHost, channel: "Channel") -> None:
        self._host, self._channel = host, channel
        self._running: set[asyncio.Task[None]] = set()
        self._lanes_started = 0
        self._closed = asyncio.Event()
        self._stalled = 0.0
        self._next_pulse = perf_counter()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        self._pulse()
        self._start_lanes()
        loop.add_reader(self._channel.tasks_fd, self._read)
        await self._closed.wait()
        loop.remove_reader(self._channel.tasks_fd)
        for close in self._host.closers():
            if isawaitable(closing := close()):
                await closing

    def _read(self) -> None:
        if not self._channel.read():
            self._closed.set()
        self._start_lanes()

    def _start_lanes(self) -> None:
        while self._channel.frames:
            task = msgspec.msgpack.decode(self._channel.frames.popleft(), type=Task)
            lane = asyncio.create_task(self._run_lane(task))
            self._lanes_started += 1
            self._running.add(lane)

    def _pulse(self) -> None:
        self._stalled = self._time_stalled()
        self._next_pulse = perf_counter() + _PULSE_SECONDS
        asyncio.get_running_loop().call_later(_PULSE_SECONDS, self._pulse)

    def _time_stalled(self) -> float:
        """How long, in all, the loop has been late for its pulse."""
        return self._stalled + max(0.0, perf_counter() - self._next_pulse)

    async def _run_lane(self, task: Task) -> None:
        for unit_id, brief in task.items:
            self._channel.send(await self._run_trial(task, unit_id, brief))
            await asyncio.sleep(0)  # an arm that never waits would starve the other lanes
        self._running.discard(asyncio.current_task())

    async def _run_trial(self, task: Task, unit_id: str, brief: Any) -> bytes:
        host = self._host
        try:
            argument = host.argument(task, unit_id, brief)
        except Exception as error:
            return frame(Message(Kind.GRADED, task.lane, failure(error, arms_own=False)))
        was_alone, lanes_before = len(self._running) == 1, self._lanes_started
        stalled_before, started = self._time_stalled(), perf_counter()
        output, raised = None, None
        try:
            async with asyncio.timeout(host.timeout) as limit:
                output = await host.calls[task.model](argument)
        except BaseException as error:
            raised = error
        seconds = perf_counter() - started
        if limit.expired() or seconds > host.timeout:
            had_company = not was_alone or self._lanes_started > lanes_before
            stalled = self._time_stalled() - stalled_before
            if had_company and stalled > _TOLERATED_STALL * host.timeout:
                return frame(Message(Kind.DISTURBED, task.lane))
            where = users_traceback(raised.__cause__ or raised) if raised else ""
            return host.timed_out(task.lane, seconds, where)
        if raised is not None:
            return host.raised(task.lane, raised, seconds)
        return host.returned(task.lane, output, seconds)
