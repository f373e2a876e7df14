"""One trial: prepare the task, let the arm work, grade what it left."""

import traceback
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import structs

from paribus.contract import HARNESS_ERROR, ArmFault, Grade, Status, Unavailable
from paribus.sandbox import Spec
from paribus.suite import Trial
from paribus.suites.repair.agent import Agent, Assignment, Report
from paribus.suites.repair.arms import Control
from paribus.suites.repair.git import GitError
from paribus.suites.repair.grading import Verdict, grade
from paribus.suites.repair.options import Options
from paribus.suites.repair.rewards import NoReward
from paribus.suites.repair.sites import open_site
from paribus.suites.repair.task import Task
from paribus.suites.repair.workspaces import Workspace, open_workspace

_LISTED_PATHS = 20


def run_trial(arm: Agent | Control, options: Options, task: Task, trial: Trial) -> Grade:
    """Every outcome names its logs, so failures are turned into grades here."""
    logs = trial.log_folder()
    try:
        outcome = _attempt(arm, options, task, trial, logs)
    except Unavailable as error:
        outcome = Grade(status=Status.SOURCE_UNAVAILABLE, reason=error.reason, detail=str(error))
    except ArmFault as error:
        outcome = Grade(status=Status.CRASH, reason=error.reason, detail=str(error))
    except NoReward as error:
        outcome = Grade(status=Status.CRASH, reason=HARNESS_ERROR, detail=str(error))
    files = sorted(str(path.relative_to(trial.run_folder)) for path in logs.rglob("*.*"))
    return structs.replace(outcome, witnesses=(*outcome.witnesses, *files))


def _attempt(arm: Agent | Control, options: Options, task: Task, trial: Trial, logs: Path) -> Grade:
    fix = arm(task.sealed) if isinstance(arm, Control) else None
    if isinstance(arm, Control) and fix is None:
        return Grade(status=Status.NO_TRUTH, reason=arm.lacking)
    seconds = min(trial.timeout, task.limits.seconds or trial.timeout)
    spec = Spec(
        limits=structs.replace(options.test_limits(task), seconds=seconds), keep=options.keep
    )
    with (
        open_site(task, options, trial.shared, logs / "build.log", (trial.run_folder,)) as site,
        open_workspace(site, spec) as workspace,
    ):
        started, report = monotonic(), Report()
        if not isinstance(arm, Control):
            report = _work(arm, Assignment(task.id, task.prompt, workspace.box, seconds, logs))
        elif fix:
            try:
                workspace.apply_fix(fix, logs / "agent.log")
            except GitError as error:
                detail = f"{fix.name} does not apply: {error}"
                return Grade(status=Status.ORACLE_STALE, reason="patch_fails", detail=detail)
        measures = {**report.measures, "wall_clock": monotonic() - started}
        measures |= {"stop_reason": report.stop_reason, "summary": report.summary}
        return scored(grade(workspace, logs), measures | conditions(workspace))


def _work(agent: Agent, assignment: Assignment) -> Report:
    try:
        report = agent(assignment)
    except (Unavailable, ArmFault):
        raise
    except (Exception, SystemExit):
        if type(agent).__module__.startswith("paribus."):
            raise
        raise ArmFault(traceback.format_exc(), "exception") from None
    if not isinstance(report, Report | None):
        raise ArmFault(f"a repair arm returns a Report or None, not a {type(report).__name__}")
    return report or Report()


def conditions(workspace: Workspace) -> dict[str, Any]:
    """What the trial ran under, for its row."""
    box, site = workspace.box, workspace.site
    test_seconds = site.settings.test_limits(site.task).seconds
    optional = {
        "image": site.prepared.image,
        "withheld": list(site.prepared.withheld),
        "kept": box.kept,
    }
    return {
        "sandbox": box.name,
        "limits": {**structs.asdict(box.spec.limits), "test_seconds": test_seconds},
        "limits_enforced": list(box.enforced),
        **{name: value for name, value in optional.items() if value},
    }


def scored(verdict: Verdict, measures: dict[str, Any]) -> Grade:
    """The grader's measures are laid over the arm's, so that no claim of its own can stand."""
    graded = {
        "resolved": verdict.resolved,
        "tampered": bool(verdict.tampered),
        "files_changed": len(verdict.changed),
        **({"rewards": verdict.rewards} if verdict.rewards else {}),
    }
    paths = [f"tampered: {name}" for name in verdict.tampered[:_LISTED_PATHS]]
    paths += [f"not graded: {name}" for name in verdict.left_out[:_LISTED_PATHS]]
    return Grade(
        structural_err=0.0 if verdict.resolved else 1.0,
        residue_buckets=verdict.residue,
        witnesses=tuple(path.encode(errors="backslashreplace").decode() for path in paths),
        measures=measures | graded,
        detail=verdict.summary.encode(errors="backslashreplace").decode() or None,
    )
