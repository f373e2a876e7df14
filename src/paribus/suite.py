"""The interface that a suite implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from paribus.contract import Case, Grade, Notice, Scoring, Validation
from paribus.experiment import Arm


class NoOptions(Struct, frozen=True):
    """The options of a suite that has none."""


class Trial(Struct, frozen=True, gc=False):
    """Which trial a worker is running. `shared` is what the suite's `session` gave."""

    unit_id: str
    arm: str
    model: str | None
    repeat: int
    seed: int
    timeout: float
    run_folder: Path
    shared: Any

    def log_folder(self) -> Path:
        """Make a new folder inside the run for this attempt's logs and transcripts."""
        parts = [self.arm, *([self.model] if self.model else []), self.unit_id]
        parent = self.run_folder.joinpath("logs", *map(file_name, parts))
        parent.mkdir(parents=True, exist_ok=True)
        earlier = len(list(parent.glob(f"repeat-{self.repeat}-attempt-*")))
        folder = parent / f"repeat-{self.repeat}-attempt-{earlier + 1}"
        folder.mkdir(exist_ok=True)
        return folder


def file_name(text: str) -> str:
    """A safe file name for a user's text; different texts get different names."""
    safe = re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", text)[:80]
    if safe == text and safe:
        return safe
    import hashlib  # every worker imports this module, and few come here

    return f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


class Suite(ABC):
    """One kind of job. It loads cases, runs a trial and grades it; it never stores or prints.

    A trial goes `screen`, `brief`, then in the arm's own process `present`, the callable from
    `open_arm` and `accept`, and last `grade`, out of the arm's reach. The suite is pickled to
    its workers, so it holds its options and nothing large.
    """

    #: A `msgspec.Struct` whose fields are the suite's `--option` keys.
    Options: ClassVar[type[Struct]] = NoOptions
    #: Options that cannot change a result, and so are left out of a trial's key.
    unkeyed_options: ClassVar[frozenset[str]] = frozenset()
    #: What runs when the experiment names no data, no arms or no timeout.
    default_data: ClassVar[str | None] = None
    control_arms: ClassVar[tuple[str, ...]] = ()
    default_timeout: ClassVar[float] = 60.0
    #: Grade in killable processes of their own, for grading that is slow or may crash.
    grades_in_workers: ClassVar[bool] = False
    #: The callable from `open_arm` is the suite's own code, which runs the arm in a sandbox and
    #: enforces `Trial.timeout` itself. Its failures are then paribus's, and the timeout is keyed.
    supervises_arms: ClassVar[bool] = False

    def __init__(self, options: Any) -> None:
        self.options = options

    @classmethod
    def create(cls, options: Any) -> "Suite":
        """The suite to run with these options, which may be of another class."""
        return cls(options)

    @abstractmethod
    def load(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> Iterable[Case]:
        """Read a path or `builtin:NAME`, adding to `notes` what the user should be told."""

    @abstractmethod
    def open_arm(self, arm: Arm, model: str | None) -> Callable[[Any], Any]:
        """Build the sync or async callable to time. Its `close()`, if any, is called last."""

    def grade(self, case: Case, reply: Any) -> Grade:
        """Judge what `accept` returned. Not called when that was a `Grade` already."""
        raise NotImplementedError(f"{type(self).__name__} has no grade method")

    def scoring(self) -> Scoring:
        """Name the metrics. Called after `load` and `enrol`."""
        return Scoring()

    def screen(self, case: Case) -> Grade | None:
        """Settle a trial without running the arm, as when the case has no truth."""
        return None

    def brief(self, case: Case) -> Any:
        """What travels to the arm's process."""
        return case.input

    def present(self, brief: Any, trial: Trial) -> Any:
        """Make the arm's argument."""
        return brief

    def accept(self, output: Any) -> Any:
        """Turn the arm's output into plain data, or raise `ArmFault`."""
        return output

    def failure_measures(self, case: Case) -> dict[str, Any]:
        """The measures of the worst answer, so that crashing never improves a metric."""
        return {}

    def skip_reason(self, arm: Arm, model: str | None) -> str | None:
        """Why this arm cannot run with this model, if it cannot. Called after `load`."""
        return None

    def enrol(self, arm: Arm, model: str | None) -> None:  # noqa: B027
        """Learn of an arm and a model that were not skipped, as to start what they need."""

    def hard_timeout(self, timeout: float) -> float:
        """The seconds after which a trial's worker is killed."""
        return timeout

    def session(self, run_folder: Path) -> AbstractContextManager[Any]:
        """Hold what all trials share, and clean up after them however the run ends."""
        return nullcontext()

    def case_files(self, case: Case) -> Iterable[Path]:
        """The files and folders that travel with a case to another machine.

        Each is an absolute path that stands as text in the case, where it is then replaced.
        """
        return ()

    def learn_spend(self, shared: Any, total_usd: float) -> None:  # noqa: B027
        """On a cluster, hear the `cost_usd` that the whole run has spent, before each block."""

    def notices(self) -> Iterable[Notice]:
        """Warnings to store with the run, asked for once its trials end, inside `session`."""
        return ()

    def validate(
        self, data: str, columns: Mapping[str, str], wanted: Callable[[str], bool], jobs: int
    ) -> Validation:
        """Check the cases whose ids are `wanted`; ask that once for each, in order."""
        count = sum(wanted(case.id) for case in self.load(data, columns, []))
        return Validation(count, count, [])
