"""The documents suite. lxml and RapidFuzz are imported on use, as they are an extra."""

from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from paribus.arms.callables import import_target, python_arm
from paribus.arms.commands import FilterCommand
from paribus.arms.specs import command_line
from paribus.contract import (
    ACCURACY,
    ArmFault,
    Case,
    Grade,
    Metric,
    Notice,
    Scoring,
    Validation,
)
from paribus.errors import InputError, missing_extra
from paribus.experiment import Arm
from paribus.metrics import LATENCY
from paribus.suite import Suite, Trial
from paribus.suites.documents.arms import Base, CommandArm, precomputed

_SCORING = Scoring(
    metrics=(
        ACCURACY,
        *(
            Metric(name=axis, of=(axis,), better="lower", compared=True)
            for axis in ("structural_err", "text_err")
        ),
        *LATENCY,
    ),
    slices=("comparator",),
    graded=True,
)


class DocumentOptions(Struct, frozen=True):
    """`comparator` is for cases that name none. The others are folders; a plural works too."""

    comparator: str | None = None
    oracle: Path | None = None
    candidate: Path | None = None
    base: Path | None = None
    oracles: Path | None = None
    candidates: Path | None = None
    bases: Path | None = None


class DocumentsSuite(Suite):
    Options = DocumentOptions
    # They only say what the cases are, and each case has its own hash.
    unkeyed_options = frozenset(DocumentOptions.__struct_fields__)
    default_data = "builtin:examples"
    control_arms = ("unchanged", "precomputed")
    default_timeout = 300.0
    grades_in_workers = True

    def __init__(self, options: DocumentOptions) -> None:
        if not all(map(find_spec, ("lxml", "rapidfuzz"))):
            raise missing_extra("the documents suite", "documents")
        super().__init__(options)
        self._roles: set[str] = set()
        self._screened: dict[tuple[str, str | None], Grade | None] = {}
        self._runs_precomputed = False

    def __getstate__(self) -> dict[str, Any]:
        """The options and what screening found may name an oracle, so no worker gets them."""
        return {**vars(self), "_screened": {}, "options": DocumentOptions()}

    def load(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> Iterable[Case]:
        from paribus.suites.documents.cases import CaseReader

        folders = {
            role: folder
            for role in ("oracle", "candidate", "base")
            if (folder := getattr(self.options, role) or getattr(self.options, f"{role}s"))
        }
        reader = CaseReader(self.options.comparator, folders)
        self._roles = reader.roles
        return reader.read(data, columns, notes)

    def scoring(self) -> Scoring:
        return _SCORING

    def skip_reason(self, arm: Arm, model: str | None) -> str | None:
        """Of the two built-in arms, one is enough to make a run."""
        needed = "candidate" if arm.spec in ("precomputed", precomputed) else "base"
        if needed in self._roles:
            return None
        reason = f"the data has no {needed} column or folder"
        if arm.spec in self.control_arms and self._roles & {"base", "candidate"}:
            return reason
        raise InputError(
            f'arm "{arm.label}" cannot run: {reason}; name a column with --column '
            f"{needed}=HEADER, or a folder with --data oracle=FOLDER,{needed}=FOLDER"
        )

    def screen(self, case: Case) -> Grade | None:
        from paribus.suites.documents.grading import screen_case

        key = (case.id, case.content_hash)
        if key not in self._screened:
            self._screened[key] = screen_case(case)
        return self._screened[key]

    def open_arm(self, arm: Arm, model: str | None) -> Callable[[Any], Any]:
        if command_line(arm) is not None:
            return CommandArm(FilterCommand(arm, model))
        # Each arm's process has a copy of the suite to itself.
        self._runs_precomputed = import_target(arm) is precomputed
        return python_arm(arm, model)

    def present(self, brief: Any, trial: Trial) -> Base | None:
        if self._runs_precomputed:
            return None
        from paribus.suites.documents.grading import base_for_arm

        return base_for_arm(brief, trial.unit_id)

    def accept(self, output: Any) -> Any:
        if self._runs_precomputed:
            return None
        if isinstance(output, bytes | bytearray):
            return {"data": bytes(output), "encoding": None}
        if not isinstance(output, str):
            raise ArmFault(
                f"the arm returned {'None' if output is None else f'a {type(output).__name__}'}; "
                "return the candidate document as str or bytes"
            )
        try:
            return {"data": output.encode(), "encoding": "utf-8"}
        except UnicodeEncodeError as error:
            raise ArmFault(f"the arm's text is not valid Unicode: {error}") from None

    def grade(self, case: Case, reply: Any) -> Grade:
        from paribus.suites.documents.grading import grade_reply

        return grade_reply(case, reply)

    def failure_measures(self, case: Case) -> dict[str, Any]:
        from paribus.suites.documents.grading import comparator_of

        text = {"text_err": 1.0} if comparator_of(case).has_text_axis else {}
        return {"structural_err": 1.0, **text}

    def case_files(self, case: Case) -> Iterable[Path]:
        named = (case.input["base"], case.truth["oracle"], case.truth["candidate"])
        return [Path(path) for path in named if path is not None]

    def validate(
        self, data: str, columns: Mapping[str, str], wanted: Callable[[str], bool], jobs: int
    ) -> Validation:
        from paribus.suites.documents.validation import validate_cases

        return validate_cases(case for case in self.load(data, columns, []) if wanted(case.id))
