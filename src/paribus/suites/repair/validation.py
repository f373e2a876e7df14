"""`paribus validate repair`: does each task tell a right fix from a wrong one, every time?"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from msgspec import structs

from paribus.contract import Notice, Problem, Unavailable, Validation
from paribus.sandbox import UNSANDBOXED, scratch_folder
from paribus.suites.repair import leaks
from paribus.suites.repair.changes import find_changes
from paribus.suites.repair.git import GitError
from paribus.suites.repair.grading import grade, grade_tree
from paribus.suites.repair.rewards import NoReward
from paribus.suites.repair.settings import Settings
from paribus.suites.repair.sites import Site, prepare_site, shared_folder
from paribus.suites.repair.task import Task
from paribus.suites.repair.verdict import Verdict
from paribus.suites.repair.workspaces import is_script, open_workspace, patched

_OUTPUT_CHARACTERS = 400
_Finding = tuple[str, str]


def validate_tasks(
    tasks: list[Task], settings: Settings, jobs: int, notes: list[Notice]
) -> Validation:
    stop, jobs = Event(), jobs or 1

    def problems_of(task: Task) -> list[Problem]:
        found: list[_Finding] = []
        try:
            site = prepare_site(task, settings, shared)
            found.extend(_Validator(site, stop).findings())
        except Unavailable as error:
            found.append((error.reason, str(error)))
        except NoReward as error:
            found.append(("no_reward", str(error)))
        return [Problem(task.id, code, message) for code, message in found]

    with shared_folder() as shared, ThreadPoolExecutor(jobs) as pool:
        try:
            # Alone, a task runs in this thread, where Ctrl-C ends it at once.
            results = list((pool.map if jobs > 1 else map)(problems_of, tasks))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    facts: dict[str, object] = {"sandbox": settings.sandbox, "runs_of_each": settings.validate_runs}
    if warnings := [*notes, *([UNSANDBOXED] if settings.sandbox == "none" else [])]:
        facts["warnings"] = "; ".join(notice.message for notice in warnings)
    problems = [problem for found in results for problem in found]
    return Validation(len(tasks), results.count([]), problems, facts)


@dataclass
class _Validator:
    site: Site
    stop: Event

    def findings(self) -> Iterator[_Finding]:
        sealed = self.site.task.sealed
        if leaked := [*self.site.prepared.withheld, *self._fix_in_sight()]:
            yield "solution_leaks", "; ".join(leaked)
        yield from self._unfixed()
        if sealed.solution:
            yield from self._solution(Path(sealed.solution))
        else:
            yield "no_solution", "there is no reference fix, so nothing shows that it can be solved"
        for patch in sealed.naive:
            yield from self._naive(Path(patch))

    def _verdicts(self, fix: Path | None) -> list[Verdict]:
        """Each is graded in a fresh sandbox of its own, as a trial is."""
        site, verdicts = self.site, []
        with ExitStack() as stack:
            if fix and is_script(fix):
                workspace = stack.enter_context(open_workspace(site))
                workspace.apply_fix(fix)
                grade_once = partial(grade, workspace)
            else:
                tree = stack.enter_context(patched(site, fix)) if fix else site.pristine
                grade_once = partial(grade_tree, site, tree)
            for _ in range(site.settings.validate_runs):
                if self.stop.is_set():
                    raise CancelledError
                verdicts.append(grade_once())
        return verdicts

    def _unfixed(self) -> Iterator[_Finding]:
        verdicts = self._verdicts(None)
        if flaky := _unsteady("the unfixed code", verdicts):
            yield flaky
        elif verdicts[0].resolved:
            yield "passes_unfixed", "the unfixed code passes every test"
        elif not {"repro_failed", "hidden_failed"} & verdicts[0].residue.keys():
            yield "passes_unfixed", "the unfixed code passes the repro"

    def _solution(self, fix: Path) -> Iterator[_Finding]:
        try:
            verdicts = self._verdicts(fix)
        except GitError as error:
            yield "solution_fails", f"{fix.name} does not apply to the workspace: {error}"
            return
        if flaky := _unsteady("the reference fix", verdicts):
            yield flaky
        elif not verdicts[0].resolved:
            yield "solution_fails", f"with the reference fix, {_explained(verdicts[0])}"
        elif self._passes_with_broken_hidden_tests(fix):
            yield (
                "hidden_unused",
                "no command reads the hidden tests; set tests.hidden in task.toml",
            )

    def _passes_with_broken_hidden_tests(self, fix: Path) -> bool:
        task = self.site.task
        if not task.sealed.hidden or task.sealed.naive:  # a naive fix shows it by itself
            return False
        with scratch_folder() as folder, patched(self.site, fix) as fixed:
            (garbage := folder / "garbage").write_text(") this parses in no language (\n")
            hidden = dict.fromkeys(task.sealed.hidden, str(garbage))
            broken = structs.replace(task, sealed=structs.replace(task.sealed, hidden=hidden))
            return grade_tree(replace(self.site, task=broken), fixed).resolved

    def _naive(self, fix: Path) -> Iterator[_Finding]:
        try:
            verdicts = self._verdicts(fix)
        except GitError as error:
            yield "naive_fails", f"{fix.name} does not apply to the workspace: {error}"
            return
        if flaky := _unsteady(fix.name, verdicts):
            yield flaky
        elif "repro_failed" in verdicts[0].residue:
            yield "naive_fails", f"{fix.name} should pass the repro, but {_explained(verdicts[0])}"
        elif "hidden_failed" not in verdicts[0].residue:
            yield "guessable", f"{fix.name} passes the repro, and no hidden test catches it"

    def _fix_in_sight(self) -> list[str]:
        solution, pristine = self.site.task.sealed.solution, self.site.pristine
        if not solution or is_script(Path(solution)):
            return []
        try:
            with patched(self.site, Path(solution)) as fixed:
                changed = find_changes(pristine, fixed, None).written
                return list(leaks.fix_in_sight(pristine, fixed, changed))
        except GitError:
            return []  # reported as solution_fails


def _unsteady(subject: str, verdicts: list[Verdict]) -> _Finding | None:
    outcomes = Counter(" and ".join(verdict.residue) or "a pass" for verdict in verdicts)
    if len(outcomes) == 1:
        return None
    seen = ", ".join(f"{outcome} in {count}" for outcome, count in outcomes.items())
    return "flaky", f"{subject} gave {seen} of {len(verdicts)} runs"


def _explained(verdict: Verdict) -> str:
    dropped = ", ".join([*verdict.tampered, *verdict.left_out])
    note = f" (its change to {dropped} is dropped, as any agent's would be)" if dropped else ""
    output = verdict.failures[0].output.strip()[-_OUTPUT_CHARACTERS:]
    return f"{verdict.summary}{note}" + (f"; the output ends: {output}" if output else "")
