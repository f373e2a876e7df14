"""Takes a plan's trials through an arm's worker and the grader, on this machine."""

import os
import resource
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import msgspec

from paribus.contract import HARNESS_ERROR, Grade, Notice
from paribus.engine.failures import crash, failure
from paribus.engine.logs import WorkerLog
from paribus.engine.plan import Block, Workload
from paribus.engine.pool import Batch, Item, Pool, Role
from paribus.engine.protocol import Kind, Message, Setup
from paribus.engine.shipping import greeting_for
from paribus.errors import InputError
from paribus.experiment import Arm
from paribus.redaction import Redactor
from paribus.store.cases import decode_case
from paribus.suite import file_name

#: Takes a series' position, a case's position, the grade, and its measures had it failed.
Record = Callable[[int, int, Grade, dict[str, Any] | None], None]

_MIN_GRADING_SECONDS = 300.0
# An async arm needs more than one process only to rerun suspect trials alone.
_MAX_ASYNC_WORKERS = 16


class Executor(Protocol):
    """Call `start`, then `step` until it returns False, then `close`."""

    def start(self, should_stop: Callable[[], bool]) -> None: ...
    def step(self) -> bool: ...
    def notices(self) -> Iterable[Notice]: ...
    def close(self, gracefully: bool) -> None: ...


class LocalExecutor:
    """Runs `blocks`, which may be replaced by more once they are done."""

    def __init__(
        self,
        workload: Workload,
        run_folder: Path,
        jobs: int,
        redactor: Redactor,
        record: Record,
    ) -> None:
        self._workload, self._suite, self._record = workload, workload.suite, record
        self._run_folder, self._jobs, self._redactor = run_folder.absolute(), jobs, redactor
        self._ungraded: deque[Item] = deque()
        self._roles: dict[str, Role] = {}
        self._grader: Role | None = None
        self._session = ExitStack()
        self._pool = Pool(self)
        self.blocks: Iterator[Block] = iter(())
        self.shared: Any = None

    def _role(self, arm: Arm | None) -> Role:
        work, folder = self._workload, self._run_folder
        name = arm.label if arm else "(grader)"
        models = tuple(dict.fromkeys(one.model for one in work.series if one.arm == name))
        setup = Setup(
            self._suite,
            arm,
            models,
            work.seed,
            work.timeout,
            folder,
            self.shared,
            work.working_folder,
        )
        new_log = partial(WorkerLog, folder / "logs" / f"{file_name(name)}.log", self._redactor)
        timeout, workers = self._suite.hard_timeout(work.timeout), self._jobs
        if arm is None:
            timeout, workers = max(timeout, _MIN_GRADING_SECONDS), min(workers, os.cpu_count() or 1)
        return Role(name, greeting_for(setup), timeout, new_log, workers)

    def start(self, should_stop: Callable[[], bool]) -> None:
        """Build every arm once, so that one that cannot be built stops the run before it begins."""
        arms = self._workload.arms
        _allow_many_pipes(self._jobs * len(arms))
        self.shared = self._session.enter_context(self._suite.session(self._run_folder))
        self._roles = {label: self._role(arm) for label, arm in arms.items()}
        self._grader = self._role(None) if self._suite.grades_in_workers else None
        roles = list(self._roles.values())
        self._pool.warm_up(roles)
        while True:
            for role in roles:
                if role.refusal is not None:
                    why = self._redactor.text(role.refusal.rstrip())
                    raise InputError(f'arm "{role.name}" cannot start: {why}')
            if should_stop() or not self._pool.is_warming_up():
                break
            self._pool.poll()
        for role in roles:
            if role.is_async:
                role.max_workers = min(role.max_workers, _MAX_ASYNC_WORKERS)

    def step(self) -> bool:
        """Hand out work and take in results, for a moment. False when nothing is left."""
        pool = self._pool
        pool.place_waiting()
        if self._ungraded and self._grader:
            items, self._ungraded = self._ungraded, deque()
            pool.submit(Batch(self._grader, None, 0, items))
        while pool.busy_lanes + len(pool.waiting) < self._jobs:
            block = next(self.blocks, None)
            if block is None:
                break
            if not self._submit(*block):
                return True  # give the caller a turn: a long stretch of cases may need no arm
        if not (pool.busy_lanes or pool.waiting):
            return False
        pool.poll()
        return True

    def flush_logs(self) -> None:
        self._pool.flush_logs()

    def close(self, gracefully: bool) -> None:
        self.blocks = iter(())
        with self._session:
            self._pool.close(gracefully)

    def notices(self) -> Iterator[Notice]:
        yield from self._suite.notices()
        if count := self._pool.rerun_alone:
            yield Notice(
                "rerun_alone",
                f"an async arm blocked or crashed its worker, so the trials that shared it "
                f"({count}) ran again, one at a time, to find the cause",
            )
        for role in filter(None, (*self._roles.values(), self._grader)):
            if role.refusal is not None:
                outcome = "was given up" if role.is_abandoned else "ran with fewer workers"
                why = self._redactor.text(role.refusal.strip().splitlines()[-1])
                yield Notice("arm_cannot_start", f'"{role.name}" {outcome}: {why}')

    def _submit(self, position: int, block: list[tuple[int, bytes | bytearray]]) -> bool:
        series, suite = self._workload.series[position], self._suite
        items: deque[Item] = deque()
        for at, encoded in block:
            case = decode_case(encoded)
            ticket = (position, at, case, None)
            try:
                settled = suite.screen(case)
                if settled is None:
                    items.append(Item(case.id, suite.brief(case), ticket))
                    continue
            except Exception as error:
                settled = failure(error, arms_own=False)
            self._settle(ticket, settled, None)
        if items:
            self._pool.submit(Batch(self._roles[series.arm], series.model, series.repeat, items))
        return bool(items)

    def finished(self, role: Role, ticket: Any, message: Message) -> None:
        position, at, case, elapsed_ms = ticket
        if role is not self._grader:
            elapsed_ms = message.elapsed_ms
        if message.kind == Kind.ANSWER and self._grader:
            payload = (msgspec.json.encode(case), message.value)
            self._ungraded.append(Item(case.id, payload, (position, at, case, elapsed_ms)))
            return
        try:
            if message.kind == Kind.ANSWER:
                grade = self._suite.grade(case, message.value)
            else:
                grade = msgspec.convert(message.value, Grade)
            self._settle(ticket, grade, elapsed_ms)
        except Exception as error:
            self._settle(ticket, failure(error, arms_own=False), elapsed_ms)

    def lost(self, role: Role, ticket: Any, reason: str, detail: str, seconds: float) -> None:
        ours = role is self._grader or self._suite.supervises_arms
        self._settle(ticket, crash(HARNESS_ERROR if ours else reason, detail), seconds * 1000)

    def _settle(self, ticket: Any, grade: Grade, elapsed_ms: float | None) -> None:
        position, at, case, _ = ticket
        if_failed = None
        if grade.status == "CRASH":
            grade.measures.update(self._suite.failure_measures(case))
        elif grade.status == "SOURCE_UNAVAILABLE":
            if_failed = self._suite.failure_measures(case)
        # Failing at once is no answer, and must not make an arm look quick.
        if elapsed_ms is not None and grade.reason in (None, "timeout"):
            grade.measures["latency_ms"] = elapsed_ms
        self._record(position, at, grade, if_failed)


def _allow_many_pipes(workers: int) -> None:
    """Each worker takes four descriptors, and a soft limit of 256 or 1,024 is common."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * workers + 256
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
