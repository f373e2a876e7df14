"""The options that decide where and under what limits a task's code runs."""

from typing import Annotated

from msgspec import Meta, Struct

from paribus.sandbox import BackendName, Limits
from paribus.suites.repair.task import Task

Count = Annotated[int, Meta(ge=1, le=1 << 40)]
Seconds = Annotated[float, Meta(gt=0, le=1_000_000)]

_BUILD_SECONDS = 1800.0


class Settings(Struct, frozen=True, kw_only=True):
    """A limit that is given here overrides each task's own."""

    sandbox: BackendName = "bubblewrap"
    base_image: str | None = None
    image_map: dict[str, str] = {}
    pull: bool = True
    keep: bool = False
    test_timeout: Seconds | None = None
    memory_mb: Count | None = None
    processes: Count | None = None
    output_bytes: Count | None = None
    validate_runs: Count = 3

    @property
    def uses_containers(self) -> bool:
        return self.sandbox in ("podman", "docker")

    def test_limits(self, task: Task) -> Limits:
        """An agent has the same, but for the time."""
        usual = Limits()
        return Limits(
            seconds=self.test_timeout or task.limits.test_seconds or usual.seconds,
            memory_mb=self.memory_mb or task.limits.memory_mb or usual.memory_mb,
            processes=self.processes or task.limits.processes or usual.processes,
            cpus=task.limits.cpus,
            output_bytes=self.output_bytes or usual.output_bytes,
        )

    def build_seconds(self, task: Task) -> float:
        return task.limits.build_seconds or _BUILD_SECONDS

    def grading_seconds(self, task: Task) -> float:
        """The longest that preparing a task and grading it once can rightly take."""
        tests = self.test_limits(task).seconds * max(1, len(task.checks))
        builds = 4 * self.build_seconds(task) if task.environment or task.builder else 0
        return 3 * tests + builds + 300
