"""JUnit XML, which CI systems show as tests."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TextIO
from xml.etree import ElementTree

from paribus.contract import Result, Status
from paribus.reports.document import printable

_COUNTED = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class TestCase(NamedTuple):
    """`kind` is "failure", "error", "skipped", or None for a pass."""

    group: str
    name: str
    kind: str | None
    message: str
    detail: str
    seconds: float | None = None


def trial_test(result: Result, repeats: int) -> TestCase:
    name = result.unit_id + (f" [{result.model}]" if result.model else "")
    name += f" #{result.repeat}" if repeats > 1 else ""
    kind: str | None
    if result.error is None:
        kind = "error" if result.status == Status.CRASH else "skipped"
        message = f"{result.status} {result.reason}"
    else:
        kind = "failure" if result.error else None
        message = ", ".join([f"error {result.error:.4g}", *result.residue_buckets])
    detail = "\n".join(filter(None, [*result.witnesses, result.detail]))
    latency = result.measures.get("latency_ms")
    return TestCase(result.arm, name, kind, message, detail, latency and latency / 1000)


def write_junit(title: str, tests: Iterable[TestCase], file: TextIO) -> None:
    groups = defaultdict(list)
    for test in tests:
        groups[test.group].append(test)
    everything = [test for group in groups.values() for test in group]
    root = ElementTree.Element("testsuites", _totals(title, everything))
    for name, group in groups.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, group))
        for test in group:
            names = {"classname": printable(f"{title}.{name}"), "name": printable(test.name)}
            case = ElementTree.SubElement(suite, "testcase", names)
            if test.seconds is not None:
                case.set("time", f"{test.seconds:.6f}")
            if test.kind:
                outcome = ElementTree.SubElement(case, test.kind, message=printable(test.message))
                outcome.text = printable(test.detail)
    ElementTree.indent(root)
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    file.write(ElementTree.tostring(root, encoding="unicode") + "\n")


def _totals(name: str, tests: list[TestCase]) -> dict[str, str]:
    kinds = Counter(test.kind for test in tests)
    counts = {attribute: str(kinds[kind]) for kind, attribute in _COUNTED.items()}
    return {"name": printable(name), "tests": str(len(tests)), **counts}
