"""What grading a workspace found."""

from msgspec import Struct

from paribus.suites.repair.checks import CheckResult
from paribus.suites.repair.task import RESIDUE


class Verdict(Struct, frozen=True):
    """`changed` are the paths that were graded; see `Changes` for the other two lists."""

    checks: list[CheckResult]
    changed: list[str] = []
    tampered: list[str] = []
    left_out: list[str] = []
    rewards: dict[str, float] | None = None

    @property
    def failures(self) -> list[CheckResult]:
        return [check for check in self.checks if check.problem]

    @property
    def resolved(self) -> bool:
        return not self.failures

    @property
    def residue(self) -> dict[str, int]:
        return {RESIDUE[check.stage]: 1 for check in self.failures}

    @property
    def summary(self) -> str:
        return "; ".join(f"the {one.stage} test run {one.problem}" for one in self.failures)

    @property
    def failing_output(self) -> str:
        """What the failed checks printed, each followed by why it failed. It is not shortened."""
        parts = (f"{one.output.rstrip()}\n[The tests {one.problem}.]" for one in self.failures)
        return "\n\n".join(parts).strip()
