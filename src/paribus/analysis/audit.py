"""Warnings about what could make a verdict mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from paribus.analysis.columns import Ints
from paribus.analysis.comparisons import Comparison
from paribus.analysis.figures import ArmFigures
from paribus.analysis.units import Design
from paribus.contract import ACCURACY, HARNESS_ERROR, Notice, Status

_FEW_CLUSTERS = 10


def audit(
    design: Design,
    rows: dict[str, Ints],
    arms: dict[str, ArmFigures],
    comparisons: Sequence[Comparison],
    not_started: int,
) -> Iterator[Notice]:
    yield from _incomplete(arms, not_started)
    for comparison in comparisons:
        if comparison.primary:
            yield from _uneven_coverage(design, rows, comparison)
            yield from _changed_verdict(comparison)
            yield from _few_clusters(comparison)
    for label, figures in arms.items():
        yield from _partial_totals(design, label, figures)


def retryable(figures: ArmFigures) -> int:
    return figures.counts[Status.SOURCE_UNAVAILABLE] + figures.reasons.get(HARNESS_ERROR, 0)


def _incomplete(arms: dict[str, ArmFigures], not_started: int) -> Iterator[Notice]:
    ours = sum(figures.reasons.get(HARNESS_ERROR, 0) for figures in arms.values())
    gaps = {
        "not started": not_started,
        "unavailable": sum(map(retryable, arms.values())) - ours,
        "failed in paribus or a grader, and counted as failures": ours,
    }
    if found := [f"{count:,} {what}" for what, count in gaps.items() if count]:
        yield Notice(
            "incomplete",
            f"The run is incomplete. Trials: {'; '.join(found)}. "
            "Running it again with the same --out retries these alone.",
        )


def _uneven_coverage(design: Design, rows: dict[str, Ints], pair: Comparison) -> Iterator[Notice]:
    base, arm = (design.units(ACCURACY, rows[label]).ids for label in (pair.baseline, pair.arm))
    if not np.array_equal(base, arm):
        yield Notice(
            "uneven_coverage",
            f"{pair.baseline} counts on {len(base):,} cases and {pair.arm} on {len(arm):,}. They "
            f"are compared on the {len(np.intersect1d(base, arm)):,} that count in both, so "
            "their own averages cannot be set side by side.",
        )


def _changed_verdict(pair: Comparison) -> Iterator[Notice]:
    again = pair.all_attempted
    is_reversed = (pair.difference or 0) * (again.difference or 0) < 0
    if again.verdict != pair.verdict or is_reversed:
        differences = (_signed(view.difference) for view in (pair, again))
        yield Notice(
            "verdict_changes",
            f"{pair.arm} against {pair.baseline} is {pair.verdict} ({next(differences)}) where "
            f"both ran, but {again.verdict} ({next(differences)}) if unavailable trials count "
            f"as failures{', which reverses the difference' if is_reversed else ''}.",
        )


def _signed(difference: float | None) -> str:
    return "no pairs" if difference is None else f"{difference:+.3f}"


def _few_clusters(pair: Comparison) -> Iterator[Notice]:
    if pair.clusters < min(_FEW_CLUSTERS, pair.pairs):
        yield Notice(
            "few_clusters",
            f"{pair.arm} against {pair.baseline} rests on only {pair.clusters} independent "
            "groups (clusters or models), which can hide even a large difference. Add groups, "
            "or use --cluster none if the cases are in fact unrelated.",
        )


def _partial_totals(design: Design, label: str, figures: ArmFigures) -> Iterator[Notice]:
    counted = figures.counts[Status.SCORED] + figures.counts[Status.CRASH]
    for metric in design.columns.header.scoring.metrics:
        known = figures.metrics[metric.name].n
        if metric.kind == "total" and 0 < known < counted:
            yield Notice(
                "partly_unknown",
                f"{label} has {metric.name} for {known:,} of {counted:,} trials, "
                "so its total is unknown; the sum so far is a floor.",
            )
