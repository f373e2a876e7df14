"""Works out which trials an experiment has, which remain, and in what order they run."""

import os
import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from paribus import __version__
from paribus.arms.specs import resolve_builtin, with_labels
from paribus.contract import Notice, is_retryable
from paribus.engine.keys import arm_key, changed_parts, chosen_options, describe_arm
from paribus.engine.loading import (
    check_numbers,
    data_source,
    load_cases,
    open_suite,
)
from paribus.errors import InputError
from paribus.experiment import Arm, Experiment
from paribus.inputs.overrides import with_settings
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.reader import RunReader
from paribus.store.schema import Header, Skipped
from paribus.store.writer import Series
from paribus.suite import Suite, primary_metric

# Arms take many turns in each lane, so that drift over time falls on all alike. A very large set
# is most likely of quick trials, where each turn's cost shows, and so gets fewer.
_MIN_TURNS = 200
_MANY_CASES = 10_000
_MAX_BLOCK = 1000


#: A series' position, and some cases, each as its position and its JSON.
Block = tuple[int, list[tuple[int, bytes | bytearray]]]


@dataclass(frozen=True)
class Assignment:
    """What it takes to run any block of a plan, on this machine or another."""

    suite: Suite
    arms: dict[str, Arm]
    series: list[Series]
    seed: int
    timeout: float
    working_folder: Path = field(default_factory=Path.cwd)


@dataclass
class Plan:
    """`done[series][case]` is 1 for a trial that a rerun leaves alone."""

    experiment: Experiment
    suite: Suite
    arms: dict[str, Arm]
    cases: CaseSet
    series: list[Series]
    header: Header
    timeout: float
    redactor: Redactor
    done: list[bytearray]
    changes: list[Notice] = field(default_factory=list)

    @property
    def trial_count(self) -> int:
        return len(self.cases) * len(self.series)

    @property
    def done_count(self) -> int:
        return sum(row.count(1) for row in self.done)

    def assignment(self) -> Assignment:
        arms = {label: self.arms[label] for label in self.arms_with_work()}
        return Assignment(self.suite, arms, self.series, self.experiment.seed, self.timeout)

    def arms_with_work(self) -> list[str]:
        pending = zip(self.series, self.done, strict=True)
        return list(dict.fromkeys(series.arm for series, done in pending if 0 in done))

    def blocks(self, jobs: int) -> Iterator[Block]:
        """The remaining trials, as a series and its cases, in an order that the seed fixes.

        Cases are shuffled, and each few go to all arms, in shuffled order, before the next few.
        """
        experiment, order = self.experiment, array("q", range(len(self.cases)))
        turn_count = _MIN_TURNS if len(order) < _MANY_CASES else _MIN_TURNS // 4
        size = max(1, min(_MAX_BLOCK, len(order) // (turn_count * jobs)))
        shuffle, encoded = random.Random(experiment.seed).shuffle, self.cases.encoded
        for repeat in range(experiment.repeats):
            turns = [at for at, series in enumerate(self.series) if series.repeat == repeat]
            shuffle(order)
            for start in range(0, len(order), size):
                shuffle(turns)
                some = order[start : start + size]
                for series in turns:
                    done = self.done[series]
                    if block := [(case, encoded(case)) for case in some if not done[case]]:
                        yield series, block


def make_plan(experiment: Experiment) -> Plan:
    """Check everything that can be checked without running an arm."""
    check_numbers(experiment)
    suite = open_suite(experiment)
    arms = with_labels(experiment.arms or map(Arm, suite.control_arms))
    arms = with_settings(arms, experiment.settings)
    if not arms:
        raise InputError("there is nothing to run; name an arm with --arm")
    timeout = float(experiment.timeout or suite.default_timeout)
    redactor = Redactor(os.environ, experiment.options, *((arm.spec, arm.settings) for arm in arms))
    records = tuple(describe_arm(arm, suite, experiment, timeout, redactor) for arm in arms)
    notes: list[Notice] = []
    cases = load_cases(suite, experiment, notes)
    series, skipped = [], []
    for arm, record in zip(arms, records, strict=True):
        for model in experiment.models or (None,):
            if reason := suite.skip_reason(arm, model):
                skipped.append(Skipped(arm.label, model, reason))
            else:
                key = arm_key(record)
                series += [Series(arm.label, key, model, n) for n in range(experiment.repeats)]
    scoring = suite.scoring()
    header = Header(
        suite=experiment.suite,
        scoring=structs.replace(scoring, primary=primary_metric(scoring, experiment.metric).name),
        arms=tuple(one for one in records if any(s.arm == one.label for s in series)),
        data=data_source(suite, experiment),
        options=redactor.value(chosen_options(suite)),
        models=experiment.models,
        repeats=experiment.repeats,
        seed=experiment.seed,
        timeout=timeout,
        skipped=tuple(skipped),
        notices=tuple(notes),
        paribus_version=__version__,
    )
    resolved = {arm.label: resolve_builtin(arm, experiment.suite) for arm in arms}
    done = [bytearray(len(cases)) for _ in series]
    return Plan(experiment, suite, resolved, cases, series, header, timeout, redactor, done)


def resume_from(plan: Plan, run: RunReader) -> None:
    """Mark the trials that the run already holds, and note what differs from its last time."""
    if run.header.imported:
        raise InputError(
            f"{plan.experiment.out} holds imported results; name another folder with --out"
        )
    if run.header.suite != plan.header.suite:
        raise InputError(
            f"{plan.experiment.out} holds a run of the {run.header.suite} suite, not of "
            f"{plan.header.suite}; name another folder with --out"
        )
    rows = dict(zip(plan.series, plan.done, strict=True))
    done_by_id = {
        stored.id: rows.get(Series(stored.arm, stored.arm_key, stored.model, stored.repeat))
        for stored in run.series()
    }
    positions = {digest: position for position, digest in enumerate(plan.cases.digests())}
    position_by_id, dropped = {}, set()
    for case_id, digest, unit_id, last_position in run.case_digests():
        if digest in positions:
            position_by_id[case_id] = positions[digest]
        elif last_position is not None:
            dropped.add(unit_id)
    timeouts = 0
    for series_id, case_id, status, reason in run.outcomes():
        done, position = done_by_id[series_id], position_by_id.get(case_id)
        if done is not None and position is not None:
            done[position] = not is_retryable(status, reason)
            timeouts += reason == "timeout"
    plan.changes += _changes(run.header, plan, dropped, timeouts)


def _changes(before: Header, plan: Plan, dropped: set[str], timeouts: int) -> Iterator[Notice]:
    now = {arm.label: arm for arm in plan.header.arms}
    busy = plan.arms_with_work()
    for old in before.arms:
        if old.label not in now:
            message = f'arm "{old.label}" is not in this experiment; its rows are kept, not shown'
            yield Notice("arm_left_out", message)
        elif parts := changed_parts(old, now[old.label]):
            outcome = "runs again" if old.label in busy else "is back to rows stored earlier"
            message = f'arm "{old.label}" {outcome}, because {" and ".join(parts)} changed'
            yield Notice("arm_changed", f"{message}; its old rows are kept")
    edited = len(dropped.intersection(plan.cases.ids))
    if edited:
        yield Notice("cases_changed", f"{edited} of the cases changed; their old rows are kept")
    if left_out := len(dropped) - edited:
        message = f"this experiment leaves out {left_out} of the stored cases"
        yield Notice("cases_left_out", f"{message}; their rows are kept, not shown")
    if timeouts and before.timeout != plan.timeout:
        yield Notice(
            "timeout_changed",
            f"the timeout is now {plan.timeout:g} s, but trials that timed out earlier "
            f"({timeouts}) stay crashes; use a new --out to judge all trials by one limit",
        )
