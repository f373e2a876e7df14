"""The cache suite: grading and metrics."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from paribus.arms.callables import python_arm
from paribus.arms.specs import command_line
from paribus.contract import ACCURACY, Case, Grade, Metric, Notice, Scoring, Validation
from paribus.experiment import Arm
from paribus.metrics import LATENCY_AND_COST
from paribus.suite import Suite, Trial
from paribus.suites.cache.decision import Pair, checked

# By whether the arm said hit, and whether it should have.
_OUTCOMES = {
    (True, True): "true_hit",
    (True, False): "false_hit",
    (False, True): "missed_hit",
    (False, False): "true_miss",
}
_TP, _FP, _FN, _TN = (f"outcome={name}" for name in _OUTCOMES.values())

_SCORING = Scoring(
    metrics=(
        ACCURACY,
        Metric(name="precision", kind="ratio", of=(_TP,), per=(_TP, _FP)),
        Metric(name="recall", kind="ratio", of=(_TP,), per=(_TP, _FN), compared=True),
        Metric(name="f1", kind="dice", of=(_TP,), per=(_TP, _FP, _FN)),
        Metric(
            name="false_hit_rate",
            kind="ratio",
            of=(_FP,),
            per=(_FP, _TN),
            better="lower",
            compared=True,
        ),
        *LATENCY_AND_COST,
    ),
    tallies={"outcome": tuple(_OUTCOMES.values()), "tier_used": ()},
    slices=("domain", "label", "difficulty"),
)


class CacheOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Some `VerifierOptions`, for `validate`. Inheriting them would slow every worker's start."""

    verify_timeout: float | None = None
    sandbox: str | None = None
    image: str | None = None
    judge: str | None = None
    base_url: str | None = None
    key_variable: str | None = None


class CacheSuite(Suite):
    Options = CacheOptions
    unkeyed_options = frozenset(CacheOptions.__struct_fields__)
    default_data = "builtin:pairs"
    control_arms = ("always_miss", "always_hit", "exact_match", "lexical")

    def load(self, data: str, columns: Mapping[str, str], notes: list[Notice]) -> Iterable[Case]:
        from paribus.suites.cache.rows import read_pairs  # workers never need the readers

        return read_pairs(data, columns, notes)

    def scoring(self) -> Scoring:
        return _SCORING

    def open_arm(self, arm: Arm, model: str | None) -> Callable[[Any], Any]:
        if command_line(arm) is not None:
            from paribus.suites.cache.command import CacheCommand  # slow to import

            return CacheCommand(arm, model)
        return python_arm(arm, model, method="decide")

    def present(self, brief: Any, trial: Trial) -> Pair:
        return Pair(**brief)

    def accept(self, output: Any) -> Any:
        return checked(output)

    def grade(self, case: Case, reply: Any) -> Grade:
        measures = {"is_hit": reply} if type(reply) is bool else reply
        is_hit, should_hit = measures["is_hit"], case.truth["is_hit"]
        outcome = measures["outcome"] = _OUTCOMES[is_hit, should_hit]
        if is_hit == should_hit:
            return Grade(structural_err=0.0, measures=measures)
        return Grade(structural_err=1.0, residue_buckets={outcome: 1}, measures=measures)

    def failure_measures(self, case: Case) -> dict[str, Any]:
        should_hit = case.truth["is_hit"]
        return {"outcome": _OUTCOMES[not should_hit, should_hit]}

    def validate(
        self, data: str, columns: Mapping[str, str], wanted: Callable[[str], bool], jobs: int
    ) -> Validation:
        from paribus.inputs.settings import typed_record
        from paribus.suites.cache.validation import validate_pairs
        from paribus.verifiers.options import VerifierOptions

        options = typed_record(VerifierOptions, to_builtins(self.options), "cache option", Path())
        return validate_pairs(data, columns, wanted, jobs, options)
