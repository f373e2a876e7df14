"""Runs a task's test commands in a workspace that is ready for grading."""

import re
import secrets
import shlex
import stat
from pathlib import Path

from msgspec import Struct

from paribus.suites.repair import trees
from paribus.suites.repair.listings import listed_in_junit, listed_in_output
from paribus.suites.repair.task import Check, Stage
from paribus.suites.repair.workspaces import Workspace
from paribus.text import some_of

_LONGEST_REPORT = 64 << 20
_SHOWN_TESTS = 5
_REPORT_LINE = re.compile(r"^-* ?generated xml file: .*\n", re.MULTILINE)


class Expected(Struct, frozen=True):
    """What a check that really ran to its end reports."""

    tests: list[str] = []
    last_line: str | None = None


class CheckResult(Struct, frozen=True):
    """`problem` is None if the check passed. `tests` tells whether each listed test did."""

    stage: Stage
    problem: str | None
    output: str = ""
    tests: dict[str, bool] = {}

    def held_to(self, expected: Expected) -> "CheckResult":
        if self.problem:
            return self
        if absent := [name for name in expected.tests if not self.tests.get(name)]:
            lack = f"report as passed: {some_of(absent, _SHOWN_TESTS)}"
        elif expected.last_line and expected.last_line not in self.output:
            lack = f'print "{expected.last_line}"'
        else:
            return self
        return CheckResult(
            self.stage, f"exited with 0, but did not {lack}", self.output, self.tests
        )


def run_checks(workspace: Workspace, logs: Path | None) -> list[CheckResult]:
    """The hidden tests arrive last, so that an earlier command cannot pick them up."""
    task, results = workspace.site.task, []
    for check in sorted(task.checks, key=lambda check: check.stage == "hidden"):
        if check.stage == "hidden":
            workspace.add(task.sealed.hidden)
        results.append(_run(workspace, check, logs / f"{check.stage}.log" if logs else None))
    return results


def _run(workspace: Workspace, check: Check, log: Path | None) -> CheckResult:
    box, lists_tests = workspace.box, workspace.site.task.lists_tests
    folder = box.home if workspace.folder else "/tmp"
    report = f"{folder}/report-{secrets.token_hex(8)}.xml"
    # The variable reaches pytest however deep in a script it is called.
    flag = shlex.quote(shlex.quote(f"--junitxml={report}"))  # for pytest, then for the shell
    command = f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS "{flag}\n{check.command}'
    outcome = box.run(command if lists_tests else check.command, merge_output=True, log=log)
    output, tests = _REPORT_LINE.sub("", outcome.text), {}
    if lists_tests:
        tests = listed_in_junit(_read_report(workspace, report)) or listed_in_output(output)
    unseen = [text for text in check.expect if text not in output]
    problem: str | None
    if outcome.timed_out:
        problem = f"did not end within {box.spec.limits.seconds:g} s"
    elif not outcome.ok:
        problem = f"exited with {outcome.status}"
    else:
        problem = f'exited with 0, but did not print "{unseen[0]}"' if unseen else None
    return CheckResult(check.stage, problem, output, tests)


def read_file_inside(workspace: Workspace, path: str, longest: int) -> bytes | None:
    """None unless it is a plain file of a sane size."""
    trees.remove(copy := workspace.scratch / "fetched")
    try:
        workspace.box.copy_out(path, copy)
        status = copy.lstat()
        is_plain = stat.S_ISREG(status.st_mode) and status.st_size <= longest
        return copy.read_bytes() if is_plain else None
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def _read_report(workspace: Workspace, path: str) -> bytes:
    return read_file_inside(workspace, path, _LONGEST_REPORT) or b""
