"""Which tests a runner reported, so that an exit status of 0 is not taken on trust."""

import re
from xml.etree import ElementTree

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PASSED = ("ok", "PASS")
# Each has the groups `name` and `outcome`. A skipped test matches none of them.
_RUNNERS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # go test -v; subtests are left out, as their names may be generated
        r"--- (?P<outcome>PASS|FAIL): (?P<name>[^\s/]+) \(",
        # cargo test; a doctest's name has a line number, and so does not match
        r"^test (?P<name>[\w:]+)(?: - should panic)? \.\.\. (?P<outcome>ok|FAILED)$",
        # TAP, as from node --test, which also lists whole files by their paths
        r"^ *(?P<outcome>ok|not ok) \d+ - (?!/)(?P<name>(?:[^#\\\n]|\\.)+)$",
    )
]
# The code under test may print between the name and the outcome, and the run's status tells that.
_UNITTEST = re.compile(r"^(\w+ \([\w.]+\))(?:\n.*?)?? \.\.\. (skipped)?", re.MULTILINE)
_UNITTEST_END = re.compile(r"^Ran (\d+) tests? in [\d.]+s\n\n(OK|FAILED)(.*)", re.MULTILINE)


def listed_in_output(output: str) -> dict[str, bool]:
    """Whether each test passed, by name."""
    output = _COLOURS.sub("", output)
    tests = {
        match["name"].strip(): match["outcome"] in _PASSED
        for runner in _RUNNERS
        for match in runner.finditer(output)
    }
    endings = _UNITTEST_END.findall(output)
    is_green = bool(endings) and all(outcome == "OK" for _, outcome, _ in endings)
    tests |= {name: is_green for name, skipped in _UNITTEST.findall(output) if not skipped}
    if endings:
        # Without -v there are no names, but the number that ran must not fall.
        skips = re.findall(r"skipped=(\d+)", " ".join(notes for _, _, notes in endings))
        ran = sum(int(count) for count, _, _ in endings) - sum(map(int, skips))
        tests |= {f"unittest's test number {n + 1}": is_green for n in range(min(ran, 100_000))}
    return tests


def listed_in_junit(report: bytes) -> dict[str, bool]:
    """The same from pytest's report, which no `print` can forge and an early exit never writes."""
    if b"<!DOCTYPE" in report:
        return {}
    try:
        cases = ElementTree.fromstring(report).iter("testcase")
    except (ElementTree.ParseError, ValueError, LookupError):
        return {}
    tests: dict[str, bool] = {}
    for case in cases:
        outcomes = {child.tag for child in case}
        # A module that could not be collected has no class name.
        if "skipped" not in outcomes and case.get("classname"):
            name = f"{case.get('classname')}::{case.get('name')}"
            tests[name] = tests.get(name, True) and not outcomes & {"failure", "error"}
    return tests
