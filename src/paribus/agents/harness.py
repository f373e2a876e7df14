"""What the agents that paribus drives tell it about themselves."""

import os
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from paribus.agents.assignment import Assignment, Report
from paribus.errors import InputError
from paribus.gateway import Endpoint, ModelTable
from paribus.sandbox import Outcome, Sandbox

_SUMMARY_CHARACTERS = 500


class Harness(ABC):
    #: Why it cannot take feedback, if it cannot.
    cannot_continue: str | None = None
    #: It is nothing without a model, so a spell of work with no call is a crash.
    needs_model = True
    #: Its calls come from inside the sandbox, which otherwise gets no way out.
    calls_from_sandbox = True

    @abstractmethod
    def endpoint(self, table: ModelTable, model: str, keys: Container[str]) -> Endpoint:
        """Where its calls go, given the key variables that are set. Raises `NoRoute`."""

    def programs(self) -> Sequence[str]:
        """The names or paths that the sandbox must make runnable."""
        return ()

    def identify(self, sandbox: Sandbox) -> dict[str, Any]:
        """Measures that say what is about to run. Raises `Unavailable` if it cannot."""
        return {}

    @abstractmethod
    def __call__(self, assignment: Assignment, /) -> Report: ...


def checked_binary(binary: Path | None) -> str | None:
    if binary is None:
        return None
    if not binary.is_file():
        raise InputError(f'setting "binary": there is no file {binary}')
    if not os.access(binary, os.X_OK):
        raise InputError(f'setting "binary": {binary} cannot be run; use chmod +x on it')
    return str(binary)


def report_of(outcome: Outcome) -> Report:
    """A program's exit status is recorded, and says nothing about the grade."""
    return Report(
        summary=outcome.text.strip()[-_SUMMARY_CHARACTERS:] or None,
        measures={"exit_status": None if outcome.timed_out else outcome.status},
    )
