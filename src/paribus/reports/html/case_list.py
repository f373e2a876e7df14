"""Chooses the cases that fit in the report, and lays each out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paribus.analysis.columns import Columns
from paribus.analysis.interest import by_interest
from paribus.contract import Result
from paribus.reports.cases import case_facts, outcome, result_blocks
from paribus.reports.document import Block, Table, Verbatim
from paribus.store.reader import RunReader

_MAX_CASES = 2000
_MAX_TRIALS = 6000
_MAX_CHARACTERS = 8_000_000


class CaseEntry(NamedTuple):
    id: str
    preview: str
    outcomes: list[tuple[str, str, str]]
    blocks: list[Block]


def case_entries(run: RunReader, columns: Columns, folder: Path) -> list[CaseEntry]:
    """Those where the arms disagree come first, so they are the last to be left out."""
    trials_per_case = max(1, sum(map(len, columns.planned)))
    count = max(1, min(_MAX_CASES, _MAX_TRIALS // trials_per_case))
    ids = [columns.cases.ids[at] for at in by_interest(columns)[:count].tolist()]
    cases = {case.id: case for case in run.cases(ids)}
    results = defaultdict(list)
    for result in run.results(ids):
        results[result.unit_id].append(result)
    entries, room = [], _MAX_CHARACTERS
    for unit_id in ids:
        facts = case_facts(cases[unit_id])
        if cases[unit_id].content_hash:  # readers need not see where the files lay
            facts = [[name, re.sub(r"^/.*/([^/]+/[^/]+)$", r"\1", text)] for name, text in facts]
        blocks: list[Block] = [Table("", ("", ""), facts, text_columns=2)]
        for result in results[unit_id]:
            blocks += result_blocks(result, run.header.repeats, folder)
        by_arm = {arm: [r for r in results[unit_id] if r.arm == arm] for arm in columns.arms}
        outcomes = [(arm, outcome(own), _tone(own)) for arm, own in by_arm.items()]
        entries.append(CaseEntry(unit_id, _preview(cases[unit_id].input), outcomes, blocks))
        room -= sum(map(_characters, blocks))
        if room < 0:
            break
    return entries


def _preview(shown: object) -> str:
    values = shown.values() if isinstance(shown, dict) else [shown]
    texts = [value for value in values if isinstance(value, str) and value[:1] not in ("", "/")]
    return " → ".join(text[:90] for text in texts[:2])


def _tone(results: Sequence[Result]) -> str:
    scores = {result.accuracy for result in results} - {None}
    return "out" if not scores else "pass" if scores == {1} else "fail" if scores == {0} else "part"


def _characters(block: Block) -> int:
    if isinstance(block, Table):
        return sum(len(cell) for row in block.rows for cell in row)
    return len(block.text) if isinstance(block, Verbatim) else 0
