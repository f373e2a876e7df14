"""Checks an experiment and reads its cases, before anything runs."""

import math
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from paribus.contract import Case, Notice
from paribus.errors import InputError
from paribus.experiment import Experiment
from paribus.inputs.settings import typed_record
from paribus.store.cases import CaseSet
from paribus.suite import Suite, find_suite


def open_suite(experiment: Experiment) -> Suite:
    kind = find_suite(experiment.suite)
    label = f"{experiment.suite} option"
    return kind(typed_record(kind.Options, experiment.options, label, experiment.folder))


def check_numbers(experiment: Experiment) -> None:
    counts = {"repeats": experiment.repeats, "jobs": experiment.jobs, "limit": experiment.limit}
    for name, count in counts.items():
        if count is not None and (type(count) is not int or count < 1):
            raise InputError(f"{name} must be a whole number from 1 up, not {count!r}")
    timeout = experiment.timeout
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise InputError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if type(experiment.seed) is not int or abs(experiment.seed) >= 2**63:
        raise InputError(f"seed must be a whole number of 64 bits, not {experiment.seed!r}")
    for model in experiment.models:
        if not model or experiment.models.count(model) > 1:
            raise InputError(f'the model "{model}" is empty or given twice; name each model once')


def data_source(suite: Suite, experiment: Experiment) -> str:
    data = experiment.data or suite.default_data
    if data is None:
        raise InputError(f"the {experiment.suite} suite needs cases; name them with --data PATH")
    return data


def load_cases(suite: Suite, experiment: Experiment, notes: list[Notice]) -> CaseSet:
    data = data_source(suite, experiment)
    cases = CaseSet(_selected(suite.load(data, experiment.columns, notes), experiment, data))
    if not cases and experiment.only:
        raise InputError(f'no case id in {data} matches "{experiment.only}"; widen --only')
    if not cases:
        raise InputError(f"{data} holds no cases")
    return cases


def _selected(cases: Iterable[Case], experiment: Experiment, data: str) -> Iterator[Case]:
    """Reads to the end even under a limit, so that a bad row is found now and not later."""
    seen: set[str] = set()
    wanted = selection(experiment)
    wants_all = experiment.only is None and experiment.limit is None
    for case in cases:
        if case.id in seen:
            raise InputError(f'{data}: two cases have the id "{case.id}"; rename one')
        seen.add(case.id)
        if wants_all or wanted(case.id):
            yield case


def selection(experiment: Experiment) -> Callable[[str], bool]:
    """Applies `--only` and `--limit` to case ids, asked in order."""
    room = experiment.limit or math.inf

    def wanted(case_id: str) -> bool:
        nonlocal room
        if not room or (experiment.only is not None and not fnmatchcase(case_id, experiment.only)):
            return False
        room -= 1
        return True

    return wanted
