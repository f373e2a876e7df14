"""Keeps worker processes busy, and pins each hang or death on the one trial that caused it."""

import selectors
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Protocol

from msgspec import Struct

from paribus.arms.commands import describe_exit
from paribus.engine.logs import WorkerLog
from paribus.engine.process import WorkerProcess
from paribus.engine.protocol import Kind, Message, Task, frame

_TICK_SECONDS = 0.05
# Quick trials are read in bulk: waking for each would cost more than running it.
_GATHER_SECONDS = 0.002
# An async worker cancels a late trial itself, and is killed only if that fails.
_CANCEL_GRACE_SECONDS = 1.0
_EXIT_GRACE_SECONDS = 2.0
_MIN_START_SECONDS = 120.0
_START_ATTEMPTS = 3


class Item(Struct, array_like=True, gc=False):
    """One trial. `ticket` is the caller's own, and comes back with the outcome."""

    unit_id: str
    payload: Any
    ticket: Any


@dataclass(slots=True, eq=False)
class Role:
    """Workers that do the same thing: run one arm, or grade."""

    name: str
    greeting: bytes
    timeout: float
    new_log: Callable[[], WorkerLog]
    max_workers: int
    is_async: bool = False
    start_failures: int = 0
    refusal: str | None = None
    workers: list["_Worker"] = field(default_factory=list)

    @property
    def is_abandoned(self) -> bool:
        return self.start_failures >= _START_ATTEMPTS and not self.workers


@dataclass(slots=True)
class Batch:
    """Trials that one worker runs in order. One that is `alone` shares its worker with none."""

    role: Role
    model: str | None
    repeat: int
    items: deque[Item]
    alone: bool = False
    item_started: float = 0.0


@dataclass(slots=True, eq=False)
class _Worker:
    role: Role
    process: WorkerProcess
    started: float
    is_ready: bool = False
    lanes: dict[int, Batch] = field(default_factory=dict)

    def accepts(self, batch: Batch) -> bool:
        if not self.lanes:
            return True
        shares = self.role.is_async and not batch.alone
        return shares and not next(iter(self.lanes.values())).alone


class Listener(Protocol):
    def finished(self, role: Role, ticket: Any, message: Message) -> None: ...
    def lost(self, role: Role, ticket: Any, reason: str, detail: str, seconds: float) -> None: ...


class Pool:
    """Batches go in through `submit`, and every trial comes out once, through the listener."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._selector = selectors.DefaultSelector()
        self._workers: dict[WorkerProcess, _Worker] = {}
        self._lane_numbers = count()
        self._last_check = 0.0
        self.waiting: deque[Batch] = deque()
        self.busy_lanes = 0
        self.rerun_alone = 0

    def warm_up(self, roles: Sequence[Role]) -> None:
        """Start one worker of each role."""
        for role in roles:
            self._spawn(role)

    def is_warming_up(self) -> bool:
        return not all(worker.is_ready for worker in self._workers.values())

    def submit(self, batch: Batch) -> None:
        self.waiting.append(batch)
        self.place_waiting()

    def place_waiting(self) -> None:
        for _ in range(len(self.waiting)):
            batch = self.waiting.popleft()
            if not batch.role.is_abandoned and not self._place(batch):
                self.waiting.append(batch)

    def poll(self) -> None:
        """Wait a moment for the workers, and pass on what they finished."""
        busy_before, arrived = self.busy_lanes, 0
        for process in {key.data for key, _ in self._selector.select(_TICK_SECONDS)}:
            arrived += self._hear(self._workers[process])
        now = time.monotonic()
        if now - self._last_check >= _TICK_SECONDS:
            self._last_check = now
            for worker in list(self._workers.values()):
                self._check(worker)
        elif arrived and self.busy_lanes == busy_before:
            time.sleep(_GATHER_SECONDS)

    def flush_logs(self) -> None:
        for process in self._workers:
            process.flush_log()

    def close(self, gracefully: bool) -> None:
        if gracefully:
            for process in self._workers:
                process.ask_to_finish()
        deadline = time.monotonic() + (_EXIT_GRACE_SECONDS if gracefully else 0)
        for process in self._workers:
            process.end(deadline - time.monotonic())
        self._workers.clear()
        self._selector.close()

    def _spawn(self, role: Role) -> _Worker | None:
        try:
            process = WorkerProcess(role.greeting, role.new_log(), self._selector)
        except OSError as error:
            self._count_refusal(role, f"no process could be started: {error.strerror}")
            return None
        worker = self._workers[process] = _Worker(role, process, time.monotonic())
        role.workers.append(worker)
        return worker

    def _place(self, batch: Batch) -> bool:
        role = batch.role
        worker = next((worker for worker in role.workers if worker.accepts(batch)), None)
        if worker is None and len(role.workers) < role.max_workers:
            worker = self._spawn(role)
        if worker is None:
            return False
        lane = next(self._lane_numbers)
        worker.lanes[lane] = batch
        batch.item_started = time.monotonic()
        self.busy_lanes += 1
        items = [(item.unit_id, item.payload) for item in batch.items]
        worker.process.send(frame(Task(lane, batch.model, batch.repeat, items)))
        return True

    def _hear(self, worker: _Worker) -> int:
        messages = worker.process.receive()
        now = time.monotonic()
        for message in messages:
            if worker.is_ready:
                self._finish_item(worker, message, now)
            elif message.kind == Kind.READY:
                worker.is_ready, worker.role.is_async = True, message.value
                worker.role.start_failures = 0
                for batch in worker.lanes.values():
                    batch.item_started = now
            else:
                self._refuse(worker, message.value)
                return 0
        if worker.process.has_hung_up:
            self._bury(worker)
        return len(messages)

    def _finish_item(self, worker: _Worker, message: Message, now: float) -> None:
        batch = worker.lanes[message.lane]
        batch.item_started = now
        if message.kind == Kind.DISTURBED:
            self._rerun_alone(batch)
        else:
            self._listener.finished(worker.role, batch.items.popleft().ticket, message)
        if not batch.items:
            del worker.lanes[message.lane]
            self.busy_lanes -= 1

    def _rerun_alone(self, batch: Batch) -> None:
        self.waiting.append(replace(batch, items=deque([batch.items.popleft()]), alone=True))
        self.rerun_alone += 1

    def _check(self, worker: _Worker) -> None:
        worker.process.flush_log()
        has_exited = worker.process.has_exited()
        if not (has_exited or self._overdue(worker)):
            return
        self._hear(worker)  # it may have answered while the coordinator was busy
        if worker.process not in self._workers:
            return
        if has_exited:
            self._bury(worker)
        elif self._overdue(worker):
            worker.process.ask_where_it_is()
            self._bury(worker, timed_out=True)

    def _overdue(self, worker: _Worker) -> bool:
        role, now = worker.role, time.monotonic()
        if not worker.is_ready:
            return now - worker.started > max(_MIN_START_SECONDS, role.timeout)
        limit = role.timeout + (_CANCEL_GRACE_SECONDS if role.is_async else 0)
        return any(now - batch.item_started > limit for batch in worker.lanes.values())

    def _bury(self, worker: _Worker, timed_out: bool = False) -> None:
        role, now = worker.role, time.monotonic()
        ending = f"the worker {describe_exit(worker.process.end(grace_seconds=0.5))}"
        if timed_out:
            limit = role.timeout if worker.is_ready else now - worker.started
            ending = f"no answer within {limit:g} s"
        detail = f"{ending}\n{worker.process.log.tail()}".strip()
        if not worker.is_ready:
            self._refuse(worker, detail)
            return
        for batch in worker.lanes.values():
            if len(worker.lanes) > 1:  # any of them may be the cause, so each gets to show it
                self._rerun_alone(batch)
            else:
                reason, ticket = "timeout" if timed_out else "died", batch.items.popleft().ticket
                self._listener.lost(role, ticket, reason, detail, now - batch.item_started)
        self._forget(worker)

    def _refuse(self, worker: _Worker, why: str) -> None:
        worker.process.end()
        self._forget(worker)
        self._count_refusal(worker.role, why)

    def _count_refusal(self, role: Role, why: str) -> None:
        role.refusal = why
        role.start_failures += 1
        # An arm that holds a port or a lock can run only so many times at once.
        role.max_workers = max(1, len(role.workers))

    def _forget(self, worker: _Worker) -> None:
        del self._workers[worker.process]
        worker.role.workers.remove(worker)
        self.busy_lanes -= len(worker.lanes)
        self.waiting.extend(batch for batch in worker.lanes.values() if batch.items)
