"""Lays out a gate's outcome."""

from collections.abc import Iterator

from paribus.analysis.gate import Change, Check, GateOutcome
from paribus.reports.document import Block, Paragraph, Table
from paribus.reports.junit import TestCase
from paribus.reports.wording import counted

_NAMED_UNITS = 25


def gate_document(outcome: GateOutcome, with_warnings: bool) -> Iterator[Block]:
    failed = [check for check in outcome.checks if not check.passed]
    if failed:
        yield Paragraph(f"The gate failed {counted(len(failed), 'check')}.", "worse")
    else:
        yield Paragraph("The gate passed.", "better")
    if with_warnings:
        yield from (Paragraph(f"Warning: {notice.message}") for notice in outcome.warnings)
    rows = [[c.arm, c.code, "ok" if c.passed else "FAILED", c.message] for c in outcome.checks]
    yield Table("", ("arm", "check", "result", "what was seen"), rows, text_columns=4)
    for arm in dict.fromkeys(check.arm for check in failed):
        units = {_name(unit): unit for c in failed if c.arm == arm for unit in c.units}
        ordered = sorted(units.values(), key=lambda unit: unit.now is None)
        named = [_unit_row(unit) for unit in ordered[:_NAMED_UNITS]]
        yield Table(f"Units of {arm} that regressed", ("unit", "before", "now"), named)
        if len(units) > _NAMED_UNITS:
            more = len(units) - _NAMED_UNITS
            yield Paragraph(f"And {more:,} more, which --json and --junit list.", "quiet")


def gate_tests(outcome: GateOutcome) -> Iterator[TestCase]:
    for check in outcome.checks:
        kind = None if check.passed else "failure"
        yield TestCase(check.arm, check.code, kind, check.message, _listing(check))


def _listing(check: Check) -> str:
    return "\n".join("{}: {} -> {}".format(*_unit_row(unit)) for unit in check.units)


def _name(unit: Change) -> str:
    return unit.unit_id + (f" with {unit.model}" if unit.model else "")


def _unit_row(unit: Change) -> list[str]:
    return [_name(unit), f"{unit.before:.4f}", unit.now or f"{unit.after:.4f}"]
