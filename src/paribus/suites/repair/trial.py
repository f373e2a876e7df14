"""One trial: prepare the task, let the arm work, grade what it left."""

from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import structs

from paribus.agents.assignment import Agent
from paribus.contract import HARNESS_ERROR, ArmFault, Grade, Status, Unavailable
from paribus.gateway import Gateway
from paribus.sandbox import Spec
from paribus.suite import Trial
from paribus.suites.repair.arms import Control
from paribus.suites.repair.git import GitError
from paribus.suites.repair.grading import grade
from paribus.suites.repair.options import Options
from paribus.suites.repair.players import Player
from paribus.suites.repair.prompts import Prompt, feedback, first_prompt
from paribus.suites.repair.recall.briefing import NothingToKnow
from paribus.suites.repair.rewards import NoReward
from paribus.suites.repair.rows import conditions, round_measures, scored
from paribus.suites.repair.shifts import NO_USAGE, Shift
from paribus.suites.repair.sites import Site, prepare_site
from paribus.suites.repair.task import Task
from paribus.suites.repair.verdict import Verdict
from paribus.suites.repair.workspaces import open_workspace
from paribus.text import storable


@dataclass(frozen=True)
class Shared:
    """What a run's trials share. There is a gateway only if some arm has a model."""

    folder: Path
    gateway: Gateway | None


def run_trial(player: Player, options: Options, task: Task, trial: Trial) -> Grade:
    """Every outcome names its logs and what it spent, so failures are turned into grades here."""
    attempt = _Attempt(player, options, task, trial, trial.log_folder())
    try:
        outcome = attempt.run()
    except Unavailable as error:
        outcome = attempt.failed(Status.SOURCE_UNAVAILABLE, error.reason, error)
    except ArmFault as error:
        outcome = attempt.failed(Status.CRASH, error.reason, error)
    except NothingToKnow as error:
        outcome = attempt.failed(Status.NO_TRUTH, error.reason, error)
    except NoReward as error:
        outcome = attempt.failed(Status.CRASH, HARNESS_ERROR, error)
    files = sorted(str(path.relative_to(trial.run_folder)) for path in attempt.logs.rglob("*.*"))
    return structs.replace(outcome, witnesses=(*outcome.witnesses, *files))


class _Attempt:
    def __init__(self, player: Player, options: Options, task: Task, trial: Trial, logs: Path):
        self._player, self._options, self._task, self._trial = player, options, task, trial
        self.logs = logs
        self._measures: dict[str, Any] = {
            **NO_USAGE,
            **dict.fromkeys(("resolved", "wall_clock", "summary", "stop_reason")),
        }

    def failed(self, status: Status, reason: str, error: Exception) -> Grade:
        detail = storable(str(error))
        measures = self._measures | {"stop_reason": reason}
        return Grade(status=status, reason=reason, detail=detail, measures=measures)

    def run(self) -> Grade:
        agent, task, trial = self._player.agent, self._task, self._trial
        if isinstance(agent, Control) and agent(task.sealed) is None:
            return Grade(status=Status.NO_TRUTH, reason=agent.lacking)
        build_log, hidden = self.logs / "build.log", (trial.run_folder,)
        site = prepare_site(task, self._options, trial.shared.folder, build_log, hidden)
        if isinstance(agent, Control):
            return self._apply(agent, site)
        prompt = first_prompt(task, self._options)
        if self._player.briefer:
            prompt = self._player.briefer(prompt, task, self.logs, trial.timeout)
        return self._work(agent, site, prompt)

    def _spec(self, seconds: float, **needs: Any) -> Spec:
        limits = structs.replace(self._options.test_limits(self._task), seconds=seconds)
        return Spec(limits=limits, keep=self._options.keep, **needs)

    def _apply(self, control: Control, site: Site) -> Grade:
        fix, timeout = control(self._task.sealed), self._trial.timeout
        assert fix is not None
        spec = self._spec(min(timeout, self._task.limits.seconds or timeout))
        with open_workspace(site, spec) as workspace:
            started = monotonic()
            try:
                workspace.apply_fix(fix, self.logs / "agent.log")
            except GitError as error:
                detail = f"{fix.name} does not apply: {error}"
                return Grade(status=Status.ORACLE_STALE, reason="patch_fails", detail=detail)
            self._measures |= {"wall_clock": monotonic() - started, "stop_reason": "finished"}
            self._measures |= conditions(workspace)
            return self._scored(grade(workspace, self.logs), 0)

    def _work(self, agent: Agent, site: Site, prompt: Prompt) -> Grade:
        trial, is_control = self._trial, self._player.is_control
        gateway = None if is_control else trial.shared.gateway
        cap = 0 if is_control else self._options.rounds(self._task)
        shift = Shift(agent, prompt, self._task, self._options, gateway, trial, self.logs)
        told = prompt.measures
        try:
            spec = self._spec(shift.seconds, socket=shift.socket, programs=shift.programs)
            with open_workspace(site, spec) as workspace:
                told = told | conditions(workspace)
                for taken in range(cap + 1):
                    if is_last := not shift.work(workspace.box, prompt) or taken == cap:
                        shift.settle()  # no call may be made while the last grade is
                    verdict = grade(workspace, self.logs / f"round-{taken}" if cap else self.logs)
                    if is_last or verdict.resolved:
                        break
                    prompt = feedback(verdict.failing_output)
                shift.settle()
        finally:
            self._measures |= shift.measures() | told
        return self._scored(verdict, taken)

    def _scored(self, verdict: Verdict, taken: int) -> Grade:
        rounds = round_measures(self._options.rounds(self._task), taken, verdict.resolved)
        return scored(verdict, self._measures | rounds)
