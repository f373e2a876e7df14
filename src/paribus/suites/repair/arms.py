"""The controls: arms that need no model, and take no feedback."""

from abc import ABC, abstractmethod
from pathlib import Path

from paribus.agents.assignment import Assignment, Report
from paribus.suites.repair.task import Sealed


class Noop:
    """Changes nothing, and so should fail every task."""

    def __call__(self, assignment: Assignment) -> Report:
        return Report()


class Control(ABC):
    """Names one of a task's sealed fixes, which the suite then applies. No agent is one."""

    #: The reason code for a task that has no such fix.
    lacking: str

    @abstractmethod
    def __call__(self, sealed: Sealed) -> Path | None: ...


class Oracle(Control):
    """Applies the reference fix, and so should pass every task."""

    lacking = "no_solution"

    def __call__(self, sealed: Sealed) -> Path | None:
        return Path(sealed.solution) if sealed.solution else None


class Naive(Control):
    """Applies the first naive fix, and so should fail the hidden tests alone."""

    lacking = "no_naive_fix"

    def __call__(self, sealed: Sealed) -> Path | None:
        return Path(sealed.naive[0]) if sealed.naive else None
