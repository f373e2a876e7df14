"""Lays out what `paribus validate` found."""

from collections.abc import Iterator

from paribus.contract import Validation
from paribus.reports.document import Block, Paragraph, Table
from paribus.reports.wording import counted

_SHOWN_PROBLEMS = 100


def validation_document(found: Validation) -> Iterator[Block]:
    problems = counted(len(found.problems), "problem") if found.problems else "no problems"
    headline = f"{found.valid:,} of {counted(found.cases, 'case')} valid, {problems}."
    yield Paragraph(headline, "worse" if found.problems else "better")
    for name, fact in found.facts.items():
        text = ", ".join(f"{k} {v}" for k, v in fact.items()) if isinstance(fact, dict) else fact
        yield Paragraph(f"{name.replace('_', ' ')}: {text}", "quiet")
    if found.problems:
        rows = [[one.unit_id or "", one.code, one.message] for one in found.problems]
        yield Table("", ("case", "problem", "what was seen"), rows[:_SHOWN_PROBLEMS], 3)
    if len(found.problems) > _SHOWN_PROBLEMS:
        yield Paragraph(f"These are the first {_SHOWN_PROBLEMS}; --json lists all.", "quiet")
