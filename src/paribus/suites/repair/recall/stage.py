"""`--option stage=recall`: each arm is a memory, scored on finding the deciding item."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from paribus.arms.specs import resolve_builtin
from paribus.contract import (
    ACCURACY,
    Case,
    Grade,
    Metric,
    Notice,
    Problem,
    Scoring,
    Status,
    Validation,
)
from paribus.errors import InputError
from paribus.experiment import Arm
from paribus.memory.choice import NONE, ORACLE, check_name, choose, split_memory
from paribus.memory.consulting import Answer
from paribus.metrics import milliseconds
from paribus.suite import Suite, Trial
from paribus.suites.repair.metrics import DECISION_TAGS, MEMORY_METRICS
from paribus.suites.repair.options import UNKEYED, Options
from paribus.suites.repair.recall.past import Past, past_of
from paribus.suites.repair.recall.recollection import NO_DECIDING_ITEM, ask, recollect
from paribus.suites.repair.task import Task, refuse_columns

_ORACLE_ARM = "paribus.suites.repair.arms:Oracle"
_AGENTS = ("cmd:", "paribus.agents.", "paribus.suites.repair.arms:")


_SCORING = Scoring(
    metrics=(
        structs.replace(ACCURACY, compared=False),
        Metric(name="recall_at_k", of=("accuracy",), compared=True),
        Metric(name="reciprocal_rank", of=("reciprocal_rank",), compared=True),
        Metric(name="decision_surfaced", of=("memory_has_decision",)),
        *MEMORY_METRICS,
        milliseconds("latency_p50_ms", "memory_recall_ms", 50),
        milliseconds("latency_p95_ms", "memory_recall_ms", 95),
        milliseconds("ingest_p50_ms", "memory_ingest_ms", 50),
    ),
    primary="recall_at_k",
    slices=DECISION_TAGS,
)


class RecallStage(Suite):
    Options = Options
    unkeyed_options = UNKEYED
    default_data = "builtin:decisions"
    control_arms = ("noop", "bm25", "oracle")
    default_timeout = 3600.0

    def load(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> Iterable[Case]:
        from paribus.suites.repair.sources import read_tasks

        refuse_columns(columns)
        tasks = read_tasks(data, self.options, notes)
        if not any(task.past for task in tasks):
            raise InputError(
                f"{data}: these tasks have no past to recall; "
                "use --data builtin:decisions, or tasks in sde-bench's format"
            )
        return [task.as_case() for task in tasks]

    def scoring(self) -> Scoring:
        return _SCORING

    def skip_reason(self, arm: Arm, model: str | None) -> str | None:
        if model is not None:
            raise InputError("stage=recall calls no model; drop --model")
        check_name(_memory_of(arm)[0])
        return None

    def screen(self, case: Case) -> Grade | None:
        is_decided = self._past(case.truth).deciding
        return None if is_decided else Grade(status=Status.NO_TRUTH, reason=NO_DECIDING_ITEM)

    def brief(self, case: Case) -> Any:
        return case.truth

    def present(self, brief: Any, trial: Trial) -> Past:
        return self._past(brief)

    def open_arm(self, arm: Arm, model: str | None) -> Callable[[Past], Answer]:
        choice = choose(*_memory_of(arm))
        return lambda past: ask(choice, past, self.options.recall_k)

    def grade(self, case: Case, reply: Any) -> Grade:
        task, answer = msgspec.convert(case.truth, Task), msgspec.convert(reply, Answer)
        recalled = recollect(answer, self._past(case.truth), task, self.options)
        rank = recalled.rank
        return Grade(
            structural_err=0.0 if rank else 1.0,
            residue_buckets={} if rank else {"not_recalled": 1},
            measures={**recalled.measures, "reciprocal_rank": 1 / rank if rank else 0.0},
            output=recalled.text,
        )

    def failure_measures(self, case: Case) -> dict[str, Any]:
        """A crash stays in every denominator."""
        has_decision = False if self._past(case.truth).decision else None
        return {"reciprocal_rank": 0.0, "memory_has_decision": has_decision}

    def case_files(self, case: Case) -> Iterable[Path]:
        return msgspec.convert(case.truth, Task).host_paths()

    def validate(
        self, data: str, columns: Mapping[str, str], wanted: Callable[[str], bool], jobs: int
    ) -> Validation:
        cases = [case for case in self.load(data, columns, []) if wanted(case.id)]
        message = "the task names no chat or commit that decides it"
        problems = [Problem(one.id, NO_DECIDING_ITEM, message) for one in cases if self.screen(one)]
        return Validation(len(cases), len(cases) - len(problems), problems)

    def _past(self, truth: Any) -> Past:
        return past_of(msgspec.convert(truth, Task), self.options)


def _memory_of(arm: Arm) -> tuple[Arm, str]:
    """An agent's memory, or else the arm itself; and the prefix that its settings were given."""
    if (memory := split_memory(arm)[1]) is not None:
        return memory, "memory_"
    spec = resolve_builtin(arm, "repair").spec
    if not (isinstance(spec, str) and spec.startswith(_AGENTS)):
        return arm, ""
    if stray := [key for key in arm.settings if key.startswith("memory")]:
        raise InputError(f'arm "{arm.label}" sets {stray[0]}, but no memory; set that too')
    return structs.replace(arm, spec=ORACLE if spec == _ORACLE_ARM else NONE, settings={}), ""
