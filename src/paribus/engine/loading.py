"""Checks an experiment and reads its cases, before anything runs."""

import math
from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatchcase

from paribus.contract import Notice
from paribus.discovery import load_offered
from paribus.errors import InputError
from paribus.experiment import Experiment
from paribus.inputs.settings import typed_record
from paribus.store.cases import CaseSet
from paribus.suite import Suite


def open_suite(experiment: Experiment) -> Suite:
    kind: type[Suite] = load_offered("suites", "suite", experiment.suite)
    label = f"{experiment.suite} option"
    return kind.create(typed_record(kind.Options, experiment.options, label, experiment.folder))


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
    if not isinstance(experiment.only, str | None):
        raise InputError(f'only must be one pattern such as "qa*", not {experiment.only!r}')
    for model in experiment.models:
        if not model or experiment.models.count(model) > 1:
            raise InputError(f'the model "{model}" is empty or given twice; name each model once')


def data_source(suite: Suite, experiment: Experiment) -> str:
    data = experiment.data or suite.default_data
    if data is None:
        raise InputError(f"the {experiment.suite} suite needs cases; name them with --data PATH")
    return data


def load_cases(suite: Suite, experiment: Experiment, notes: list[Notice]) -> CaseSet:
    """Reads to the end even under a limit, so that a bad row is found now and not later."""
    data = data_source(suite, experiment)
    found = suite.load(data, experiment.columns, notes)
    if experiment.only is not None or experiment.limit is not None:
        wanted = selection(experiment)
        found = (case for case in found if wanted(case.id))
    cases = CaseSet(found)
    if not cases and experiment.only:
        raise InputError(f'no case id in {data} matches "{experiment.only}"; widen --only')
    if not cases:
        raise InputError(f"{data} holds no cases")
    if len(set(cases.ids)) < len(cases):
        ((repeated, _),) = Counter(cases.ids).most_common(1)
        raise InputError(f'{data}: two cases have the id "{repeated}"; rename one')
    return cases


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
