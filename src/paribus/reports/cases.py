"""Lays out a run's cases: the ones worth a look, or one in full."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from paribus.contract import Result, Status
from paribus.errors import InputError, unknown_name
from paribus.reports.document import Block, Paragraph, Table, Verbatim
from paribus.reports.wording import counted
from paribus.store.reader import RunReader

_VALUE_CHARACTERS = 2000


def overview_document(run: RunReader, limit: int) -> Iterator[Block]:
    header = run.header
    arms = [[arm.label, arm.spec, _pairs(arm.settings)] for arm in header.arms]
    yield Paragraph(f"A run of the {header.suite} suite on {header.data}", "strong")
    yield Table("", ("arm", "spec", "settings"), arms, text_columns=3)
    labels = [arm.label for arm in header.arms]
    total = 0

    def ranked() -> Iterator[tuple[tuple[float, ...], list[str]]]:
        nonlocal total
        for unit_id, results in groupby(run.results(), key=lambda result: result.unit_id):
            by_arm = defaultdict(list)
            for result in results:
                by_arm[result.arm].append(result)
            total += 1
            yield _interest(by_arm), [unit_id, *(_outcome(by_arm[label]) for label in labels)]

    rows = [row for _, row in heapq.nlargest(limit, ranked(), key=lambda entry: entry[0])]
    title = "Cases: those with a crash or an outage first, then where the arms disagree"
    yield Table(title, ("case", *labels), rows, text_columns=len(labels) + 1)
    shown = f"{len(rows):,} of {counted(total, 'case')}"
    yield Paragraph(f"{shown}. See more with --limit, or one with: paribus show RUN CASE", "quiet")


def _interest(by_arm: dict[str, list[Result]]) -> tuple[float, ...]:
    broken = (Status.CRASH, Status.SOURCE_UNAVAILABLE)
    has_fault = any(result.status in broken for own in by_arm.values() for result in own)
    means = [fmean(scores) for own in by_arm.values() if (scores := _accuracies(own))] or [1.0]
    return has_fault, max(means) - min(means), -min(means)


def _accuracies(results: Sequence[Result]) -> list[float]:
    return [result.accuracy for result in results if result.accuracy is not None]


def _outcome(results: Sequence[Result]) -> str:
    if len(results) != 1:
        scores = _accuracies(results)
        return f"{fmean(scores):.0%} of {len(scores)}" if scores else "not scored"
    (result,) = results
    if result.error is None:
        return f"{result.status} {result.reason}"
    if result.error in (0, 1):
        return ", ".join(result.residue_buckets) or ("wrong" if result.error else "ok")
    return f"error {result.error:.3g}"


def case_document(run: RunReader, unit_id: str) -> Iterator[Block]:
    case = run.case(unit_id)
    if case is None:
        raise InputError(unknown_name("case", unit_id, (one.id for one in run.case_labels())))
    facts = [*_fields("input", case.input), *_fields("truth", case.truth)]
    facts += [["tags", _pairs(case.tags)]] if case.tags else []
    facts += [["cluster", case.cluster]] if case.cluster else []
    yield Table(f"Case {case.id}", ("", ""), facts, text_columns=2)
    for result in run.results(unit_id):
        title = result.arm + (f" with {result.model}" if result.model else "")
        title += f", repeat {result.repeat}" if run.header.repeats > 1 else ""
        yield Table(f"{title}: {_outcome([result])}", ("", ""), _result_rows(result), 2)
        if result.detail:
            yield Verbatim(result.detail.rstrip())


def _result_rows(result: Result) -> list[list[str]]:
    errors = {"structural_err": result.structural_err, "text_err": result.text_err}
    rows = [
        ["status", str(result.status)],
        ["errors", _pairs(errors)],
        ["residue", _pairs(result.residue_buckets)],
        ["witnesses", "\n".join(result.witnesses)],
        ["measures", _pairs(result.measures)],
        *_fields("output", result.output),
    ]
    return [row for row in rows if row[1]]


def _fields(name: str, value: Any) -> list[list[str]]:
    if not isinstance(value, dict):
        return [] if value is None else [[name, _text(value)]]
    prefix = "" if name == "input" else f"{name}: "
    return [[prefix + key, _text(item)] for key, item in value.items() if item is not None]


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{key}={_text(value)}" for key, value in values.items() if value is not None)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    extra = len(text) - _VALUE_CHARACTERS
    return f"{text[:_VALUE_CHARACTERS]} [and {extra:,} more characters]" if extra > 0 else text
