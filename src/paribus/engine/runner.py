"""Runs a plan into its folder, and stops cleanly when asked to."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import structs

from paribus.contract import Grade, Notice
from paribus.engine.executor import Executor, LocalExecutor
from paribus.engine.plan import Plan
from paribus.engine.resuming import catch_up
from paribus.errors import InputError
from paribus.store.lock import claim_run
from paribus.store.schema import REPORT_NAME
from paribus.store.writer import RunWriter

# The most finished work that a `kill -9` can lose.
_FLUSH_SECONDS = 0.25


class Observer:
    """Is told how a run is going. This one ignores it."""

    def notice(self, notice: Notice) -> None:
        pass

    def progress(self, done: int, total: int) -> None:
        pass


def execute(plan: Plan, folder: Path, observer: Observer) -> None:
    """Run the missing and retryable trials. On Ctrl-C, what finished is stored first."""
    if not plan.series:
        reasons = dict.fromkeys(f"{one.arm}: {one.reason}" for one in plan.header.skipped)
        raise InputError(f"every arm is skipped, so there is nothing to run. {'; '.join(reasons)}")
    with claim_run(folder):
        catch_up(plan, folder)
        for notice in plan.changes:
            observer.notice(notice)
        with _deferring_interrupts() as stop:
            _Execution(plan, folder, observer).run(stop)


class _Execution:
    def __init__(self, plan: Plan, folder: Path, observer: Observer) -> None:
        self._plan, self._folder, self._observer = plan, folder, observer
        self._executor = self._choose_executor()
        self._done = plan.done_count
        self._writer: RunWriter

    def _choose_executor(self) -> Executor:
        plan = self._plan
        if plan.experiment.scheduler and plan.arms_with_work():
            from paribus.engine.cluster.coordinator import ClusterExecutor

            return ClusterExecutor(plan, self._folder, self._record, self._observer.notice)
        jobs = plan.experiment.jobs or 1
        local = LocalExecutor(plan.workload(), self._folder, jobs, plan.redactor, self._record)
        local.blocks = plan.blocks(jobs)
        return local

    def run(self, stop: threading.Event) -> None:
        finished = False
        try:
            self._executor.start(stop.is_set)
            if not stop.is_set():
                with RunWriter(self._folder, self._plan.redactor) as self._writer:
                    finished = self._run_trials(stop)
        finally:
            self._executor.close(gracefully=finished)
            del self._plan  # the executor's callback keeps this object alive, and a plan is large

    def _run_trials(self, stop: threading.Event) -> bool:
        plan, writer = self._plan, self._writer
        (self._folder / REPORT_NAME).unlink(missing_ok=True)  # it would show an earlier experiment
        writer.begin(plan.header, plan.series, plan.cases)
        self._observer.progress(self._done, plan.trial_count)
        flushed = monotonic()
        while not stop.is_set() and self._executor.step():
            if monotonic() - flushed >= _FLUSH_SECONDS:
                writer.flush()
                flushed = monotonic()
                self._observer.progress(self._done, plan.trial_count)
        writer.flush()
        if notices := tuple(self._executor.notices()):
            notices = plan.header.notices + notices
            writer.update_header(structs.replace(plan.header, notices=notices))
        return not stop.is_set()

    def _record(self, series: int, case: int, grade: Grade, failed: dict[str, Any] | None) -> None:
        self._writer.add(series, case, grade, failed)
        self._done += 1


@contextmanager
def _deferring_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, and raise KeyboardInterrupt once it is safe."""
    stop = threading.Event()
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    if stop.is_set():
        raise KeyboardInterrupt
