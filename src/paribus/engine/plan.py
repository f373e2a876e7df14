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
from paribus.contract import Notice
from paribus.engine.keys import arm_key, chosen_options, describe_arm
from paribus.engine.loading import (
    check_numbers,
    data_source,
    load_cases,
    open_suite,
)
from paribus.errors import InputError
from paribus.experiment import Arm, Experiment
from paribus.inputs.overrides import with_settings
from paribus.metrics import primary_metric
from paribus.redaction import Redactor
from paribus.store.cases import CaseSet
from paribus.store.schema import Header, Skipped
from paribus.store.writer import Series
from paribus.suite import Suite

# Arms take many turns in each lane, so that drift over time falls on all alike. A very large set
# is most likely of quick trials, where each turn's cost shows, and so gets fewer.
_MIN_TURNS = 200
_MANY_CASES = 10_000
_MAX_BLOCK = 1000


#: A series' position, and some cases, each as its position and its JSON.
Block = tuple[int, list[tuple[int, bytes | bytearray]]]


@dataclass(frozen=True)
class Workload:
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

    def workload(self) -> Workload:
        arms = {label: self.arms[label] for label in self.arms_with_work()}
        return Workload(self.suite, arms, self.series, self.experiment.seed, self.timeout)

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
                suite.enrol(arm, model)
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
