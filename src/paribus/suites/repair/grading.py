"""Grades a workspace in a fresh sandbox. It can be asked again after the agent has done more."""

import re
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from paribus.contract import Unavailable
from paribus.sandbox import SANDBOX_BROKEN, Spec
from paribus.suites.repair import outside, trees
from paribus.suites.repair.changes import Changes, UnusableWorkspace, find_changes
from paribus.suites.repair.checks import CheckResult, Expected, run_checks
from paribus.suites.repair.diffs import write_diff
from paribus.suites.repair.git import GitError
from paribus.suites.repair.once import made_once
from paribus.suites.repair.protection import Protection
from paribus.suites.repair.rebuilding import ChangesDoNotBuild, rebuilt
from paribus.suites.repair.rewards import run_verifier
from paribus.suites.repair.sites import Site
from paribus.suites.repair.verdict import Verdict
from paribus.suites.repair.workspaces import Workspace, is_script, open_workspace, patched


def grade(workspace: Workspace, logs: Path | None = None) -> Verdict:
    """Write `changes.diff` and a log for each check to `logs`. The workspace is left as it is.

    Raises `Unavailable` if a sandbox fails, and `NoReward` if a task's verifier does.
    """
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    site = workspace.site
    # An agent must not get its failure left out of the scores by breaking the sandbox.
    for is_last in (False, True):
        try:
            verdict = _run_tests(site, workspace, logs)
            break
        except Unavailable as error:
            if error.reason != SANDBOX_BROKEN:
                raise
            with open_workspace(site) as untouched:
                _run_tests(site, untouched, None)  # raises if it breaks without the agent's help
            if is_last:
                problem = "could not be made, as the agent's changes break the sandbox"
                return Verdict([CheckResult("repro", problem, str(error))])
    return _held_to_expected(site, verdict)


def grade_tree(site: Site, tree: Path) -> Verdict:
    """Grade a folder on the host that no agent has written, which spares a sandbox."""
    return _held_to_expected(site, _run_tests(site, tree, None))


def _held_to_expected(site: Site, verdict: Verdict) -> Verdict:
    if not site.task.lists_tests or len(verdict.failures) == len(verdict.checks):
        return verdict
    expected = _expected_tests(site)
    checks = [check.held_to(expected.get(check.stage, Expected())) for check in verdict.checks]
    return msgspec.structs.replace(verdict, checks=checks)


def _run_tests(site: Site, work: Workspace | Path, logs: Path | None) -> Verdict:
    changes, rewards = Changes(), None
    try:
        tree = work if isinstance(work, Path) else work.snapshot()
        changes = find_changes(site.pristine, tree, Protection(site.task, site.pristine))
        if logs:
            names = sorted([*changes.graded, *changes.tampered, *changes.left_out])
            write_diff(site.pristine, tree, names, logs / "changes.diff")
        limits = site.settings.test_limits(site.task)
        with (
            rebuilt(site, tree, changes, logs) as (image, carried),
            open_workspace(site, Spec(image=image, limits=limits)) as fresh,
        ):
            fresh.receive(tree, carried)
            if isinstance(work, Workspace):
                outside.carry(work, fresh, changes)
            if site.task.sealed.verifier:
                check, rewards = run_verifier(fresh, logs)
                checks = [check]
            else:
                checks = run_checks(fresh, logs)
    except UnusableWorkspace as error:
        checks = [CheckResult("repro", f"could not start, as the workspace is unusable: {error}")]
    except ChangesDoNotBuild as error:
        checks = [CheckResult("repro", "could not start, as the code does not build", str(error))]
    return Verdict(checks, changes.graded, changes.tampered, changes.left_out, rewards)


def _expected_tests(site: Site) -> dict[str, Expected]:
    """By stage. They are found once in a run, and only when some check has exited with 0."""
    record = site.folder / "expected.json"
    return made_once(record, dict[str, Expected], lambda: _list_tests(site))


def _list_tests(site: Site) -> dict[str, Expected]:
    """Those that pass with the reference fix, or with none, those that the unfixed code runs."""
    solution, tree = site.task.sealed.solution, site.pristine
    with ExitStack() as stack:
        with suppress(GitError):
            if solution and not is_script(Path(solution)):
                tree = stack.enter_context(patched(site, Path(solution)))
        verdict = _run_tests(site, tree, None)
        # The reference may bring a test inside a source file, which no other fix will have.
        own = _new_words(site, tree, verdict.changed)
    expected = {}
    for check in verdict.checks:
        names = [name for name, passed in check.tests.items() if passed or tree == site.pristine]
        names = [name for name in names if re.split(r"::|\.", name)[-1] not in own]
        last_line = None if check.problem or names else _closing_words(site, check.output)
        expected[str(check.stage)] = Expected(names, last_line)
    return expected


def _closing_words(site: Site, output: str) -> str | None:
    """The last line of a plain script's output, if a test file has it as a string of its own."""
    line = output.strip().rpartition("\n")[2].strip()
    if not line:
        return None
    quoted, protection = (f'"{line}"', f"'{line}'"), Protection(site.task, site.pristine)
    entries = trees.walk(site.pristine, lambda n: trees.is_cache_or_git(n) or protection.is_hook(n))
    tests = [
        site.pristine / name
        for name, status in entries
        if stat.S_ISREG(status.st_mode) and protection.covers(name)
    ]
    for path in (*tests, *map(Path, site.task.sealed.hidden.values())):
        if any(map(path.read_text(errors="replace").__contains__, quoted)):
            return line
    return None


def _new_words(site: Site, fixed: Path, changed: list[str]) -> set[str]:
    def words(root: Path) -> set[str]:
        files = (root / name for name in changed if (root / name).is_file())
        return {word for f in files for word in re.findall(r"\w+", f.read_text(errors="replace"))}

    return words(fixed) - words(site.pristine)
