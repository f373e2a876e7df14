"""The repair suite, as the engine sees it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from paribus.arms.callables import bind_settings, is_async, python_arm
from paribus.arms.specs import command_line
from paribus.contract import ACCURACY, Case, Metric, Notice, Scoring, Validation
from paribus.errors import InputError
from paribus.experiment import Arm
from paribus.sandbox import UNSANDBOXED
from paribus.suite import Suite, Trial
from paribus.suites.repair.arms import Command
from paribus.suites.repair.options import UNKEYED, Options
from paribus.suites.repair.sites import shared_folder
from paribus.suites.repair.task import Task
from paribus.suites.repair.trial import run_trial

_SCORING = Scoring(
    metrics=(
        ACCURACY,
        Metric(name="tamper_rate", of=("tampered",), better="lower"),
        Metric(name="wall_clock", of=("wall_clock",), better="lower", unit="number", bounds=None),
    ),
    tallies={"stop_reason": ()},
    slices=("language",),
    volatile=("wall_clock", "summary", "kept"),
)


class RepairSuite(Suite):
    Options = Options
    unkeyed_options = UNKEYED
    default_data = "builtin:bugs"
    control_arms = ("noop", "naive", "oracle")
    default_timeout = 3600.0
    supervises_arms = True

    #: The most that any loaded task may need besides its agent's time.
    _grading_seconds = 0.0

    def _tasks(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> list[Task]:
        from paribus.suites.repair.sources import read_tasks  # workers never need the readers

        if columns:
            raise InputError("repair tasks are folders and have no columns; drop --column")
        return read_tasks(data, self.options, notes)

    def load(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> Iterable[Case]:
        tasks = self._tasks(data, columns, notes)
        self._grading_seconds = max(map(self.options.grading_seconds, tasks), default=0.0)
        if self.options.sandbox == "none":
            notes.append(UNSANDBOXED)
        return [
            Case(task.id, task.prompt, task, task.tags, task.cluster, task.digest) for task in tasks
        ]

    def scoring(self) -> Scoring:
        return _SCORING

    def brief(self, case: Case) -> Any:
        """The worker grades too, so it gets the whole task. Its arm gets only an `Assignment`."""
        return case.truth

    def present(self, brief: Any, trial: Trial) -> tuple[Task, Trial]:
        return msgspec.convert(brief, Task), trial

    def open_arm(self, arm: Arm, model: str | None) -> Callable[[Any], Any]:
        worker: Any
        if (command := command_line(arm)) is not None:
            worker = Command(command, **bind_settings(Command, arm, model, given=1))
        else:
            worker = python_arm(arm, model)
        if is_async(worker):
            raise InputError("a repair arm cannot be async; call asyncio.run inside it")
        return lambda given: run_trial(worker, self.options, *given)

    def failure_measures(self, case: Case) -> dict[str, Any]:
        return {"resolved": False}

    def hard_timeout(self, timeout: float) -> float:
        return timeout + self._grading_seconds

    def session(self, run_folder: Path) -> AbstractContextManager[Path]:
        return shared_folder()

    def validate(
        self, data: str, columns: Mapping[str, str], wanted: Callable[[str], bool], jobs: int
    ) -> Validation:
        from paribus.suites.repair.validation import validate_tasks

        notes: list[Notice] = []
        tasks = [task for task in self._tasks(data, columns, notes) if wanted(task.id)]
        return validate_tasks(tasks, self.options, jobs, notes)
