"""Warnings about single trials and cases."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from paribus.analysis.columns import Columns
from paribus.analysis.labels import SCORED, Ints
from paribus.analysis.units import Design
from paribus.contract import ACCURACY, Notice
from paribus.text import some_of


def audit_trials(design: Design, rows: dict[str, Ints]) -> Iterator[Notice]:
    columns, term = design.columns, design.columns.terms
    tokens = np.nansum([term["input_tokens"], term["output_tokens"]], axis=0)
    passed = ((columns.status == SCORED) & (term["accuracy"] == 1)) | (term["resolved"] == 1)
    idle = (term["turns"] == 0) & (tokens == 0) & ~(term["tool_uses"] > 0)
    idle = np.where(np.isnan(term["files_changed"]), idle, term["files_changed"] == 0)
    suspects = {
        "sealed_mention": (term["mentions_sealed"] == 1, "mention sealed files in their own words"),
        "no_work": (passed & idle, "passed with no work done"),
        "memory_leak": (term["memory_leak"] == 1, "recalled values from the hidden tests"),
        "memory_whole_store": (term["memory_whole_store"] == 1, "recalled their whole store"),
        "missing_cost": ((tokens > 0) & np.isnan(term["cost_usd"]), "used tokens but have no cost"),
    }
    for code, (found, what) in suspects.items():
        if found.any():
            yield Notice(code, f"Trials that {what}: {_where(columns, found)}.")
    yield from _flaky(design, rows)
    if len(rows) > 1:
        yield from _uninformative(columns)


def _where(columns: Columns, found: NDArray[np.bool_]) -> str:
    arms = [columns.arms[at] for at in np.unique(columns.arm[found])]
    cases = _case_ids(columns, np.unique(columns.case[found]))
    return f"{found.sum():,}, from {some_of(arms)}, on {some_of(cases)}"


def _case_ids(columns: Columns, positions: Ints) -> list[str]:
    return [columns.cases.ids[at] for at in positions.tolist()]


def _flaky(design: Design, rows: dict[str, Ints]) -> Iterator[Notice]:
    columns = design.columns
    if columns.header.repeats == 1:
        return
    for label, own in rows.items():
        own = own[~np.isnan(design.values(ACCURACY.of, own))]
        unit = columns.case[own] * len(columns.models) + columns.model[own]
        order = np.argsort(unit, kind="stable")
        accuracy, unit = columns.terms["accuracy"][own][order], unit[order]
        varies = (np.diff(unit) == 0) & (np.diff(accuracy) != 0)
        cases = _case_ids(columns, np.unique(unit[1:][varies] // len(columns.models)))
        if cases:
            yield Notice(
                "flaky_cases",
                f"Cases on which {label} scores differently from one repeat to the next: "
                f"{len(cases):,} ({some_of(cases)}).",
            )


def _uninformative(columns: Columns) -> Iterator[Notice]:
    counted, size = columns.counted(), len(columns.cases.ids)
    case, accuracy = columns.case[counted], columns.terms["accuracy"][counted]
    has_arm = np.zeros((len(columns.arms), size), dtype=bool)
    has_arm[columns.arm[counted], case] = True
    trials = np.bincount(case, minlength=size)
    found = []
    for verb, score in (("passes", 1), ("fails", 0)):
        alike = np.bincount(case[accuracy == score], minlength=size) == trials
        cases = _case_ids(columns, np.flatnonzero(alike & has_arm.all(axis=0)))
        if cases:
            found.append(f'{verb} {len(cases):,} (such as "{cases[0]}")')
    if found:
        yield Notice(
            "uninformative_cases",
            f"Of {size:,} cases, every arm {' and '.join(found)}; they cannot tell the arms apart.",
        )
