"""Runs one trial inside a worker."""

from collections.abc import Callable
from inspect import isawaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec

from paribus.arms.callables import is_async
from paribus.contract import HARNESS_ERROR, ArmFault, Case, Grade
from paribus.engine.failures import crash, failure
from paribus.engine.protocol import Kind, Message, Setup, Task, frame
from paribus.suite import Trial

if TYPE_CHECKING:
    import asyncio


class ArmHost:
    """An arm, built once for each model. Each trial gives one framed message."""

    def __init__(self, setup: Setup) -> None:
        assert setup.arm is not None
        self._setup, self._suite, self._label = setup, setup.suite, setup.arm.label
        self.calls = {model: self._suite.open_arm(setup.arm, model) for model in setup.models}
        self.is_async = all(map(is_async, self.calls.values()))
        self.timeout = self._suite.hard_timeout(setup.timeout)
        self._loop: asyncio.Runner | None = None

    def argument(self, task: Task, unit_id: str, brief: Any) -> Any:
        setup = self._setup
        trial = Trial(
            unit_id,
            self._label,
            task.model,
            task.repeat,
            setup.seed,
            setup.timeout,
            setup.run_folder,
            setup.shared,
        )
        return self._suite.present(brief, trial)

    def run(self, task: Task, unit_id: str, brief: Any) -> bytes:
        call = self.calls[task.model]
        try:
            argument = self.argument(task, unit_id, brief)
        except Exception as error:
            return frame(Message(Kind.GRADED, task.lane, failure(error, arms_own=False)))
        started = perf_counter()
        try:
            output = call(argument)
            if type(output) is not bool and isawaitable(output):
                output = self._wait_for(output)
        except BaseException as error:
            return self.raised(task.lane, error, perf_counter() - started)
        return self.returned(task.lane, output, perf_counter() - started)

    def raised(self, lane: int, error: BaseException, seconds: float) -> bytes:
        grade = failure(error, arms_own=not self._suite.supervises_arms)
        return frame(Message(Kind.GRADED, lane, grade, seconds * 1000))

    def timed_out(self, lane: int, seconds: float, where: str = "") -> bytes:
        reason = HARNESS_ERROR if self._suite.supervises_arms else "timeout"
        grade = crash(reason, f"no answer within {self.timeout:g} s\n{where}")
        return frame(Message(Kind.GRADED, lane, grade, seconds * 1000))

    def returned(self, lane: int, output: Any, seconds: float) -> bytes:
        if seconds > self.timeout:
            return self.timed_out(lane, seconds)
        try:
            reply = self._suite.accept(output)
            # Only a suite may give a grade: an arm's word on its own success counts for nothing.
            kind = Kind.GRADED if isinstance(reply, Grade) else Kind.ANSWER
            if kind == Kind.GRADED and not self._suite.supervises_arms:
                raise ArmFault("the arm returned a Grade; return its answer instead")
            try:
                return frame(Message(kind, lane, reply, seconds * 1000))
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                if kind == Kind.GRADED:
                    raise
                raise ArmFault(f"the arm's output cannot be stored: {error}") from None
        except Exception as error:
            return frame(Message(Kind.GRADED, lane, failure(error, arms_own=False), seconds * 1000))

    def _wait_for(self, awaitable: Any) -> Any:
        """A plain function gave an awaitable, as a lambda around an async client does."""
        import asyncio

        self._loop = self._loop or asyncio.Runner()
        return self._loop.get_loop().run_until_complete(awaitable)

    def closers(self) -> list[Callable[[], Any]]:
        owners = (getattr(call, "__self__", call) for call in self.calls.values())
        found = (getattr(owner, "close", None) for owner in owners)
        return [close for close in found if callable(close)]

    def close(self) -> None:
        for close in self.closers():
            if isawaitable(closing := close()):
                self._wait_for(closing)


class GraderHost:
    """Grades replies in a process that holds no arm."""

    is_async = False

    def __init__(self, setup: Setup) -> None:
        self._suite = setup.suite

    def run(self, task: Task, unit_id: str, payload: Any) -> bytes:
        case, reply = payload
        try:
            grade = self._suite.grade(msgspec.json.decode(case, type=Case), reply)
            return frame(Message(Kind.GRADED, task.lane, grade))
        except Exception as error:
            return frame(Message(Kind.GRADED, task.lane, failure(error, arms_own=False)))

    def close(self) -> None:
        pass
