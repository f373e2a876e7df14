"""Checks that each case's files can be read, with no arm."""

from collections import Counter
from collections.abc import Iterable, Iterator

from paribus.contract import Case, Problem, Unavailable, Validation
from paribus.suites.documents.grading import (
    base_for_arm,
    comparator_of,
    input_file,
    read_role,
    screen_case,
)
from paribus.suites.documents.reading.formats import read_candidate
from paribus.suites.documents.tree import Document


def validate_cases(cases: Iterable[Case]) -> Validation:
    problems: list[Problem] = []
    formats: Counter[str] = Counter()
    count = sections = 0
    for case in cases:
        count += 1
        if settled := screen_case(case):
            problems.append(Problem(case.id, settled.reason or "", settled.detail or ""))
            continue
        try:
            oracle = read_role(case, "oracle")
        except Unavailable as error:
            problems.append(Problem(case.id, error.reason, str(error)))
            continue
        formats[oracle.format] += 1
        sections += len(oracle.sections)
        problems += (Problem(case.id, one.reason, str(one)) for one in _faults(case, oracle))
    valid = count - len({problem.unit_id for problem in problems})
    return Validation(
        count, valid, problems, {"formats": dict(formats), "oracle_sections": sections}
    )


def _faults(case: Case, oracle: Document) -> Iterator[Unavailable]:
    try:
        if case.input["base"] is not None:
            base_for_arm(case.input, case.id)
    except Unavailable as error:
        yield error
    try:
        if case.truth["candidate"] is not None:
            with input_file(case.truth["candidate"], "candidate") as source:
                read_candidate(source, oracle.format, comparator_of(case).any_format)
    except Unavailable as error:
        yield error
