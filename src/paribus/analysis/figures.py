"""One arm's counts and metrics."""

import numpy as np
from msgspec import Struct

from paribus.analysis import stats
from paribus.analysis.columns import Columns
from paribus.analysis.labels import SCORED, STATUSES, Ints
from paribus.analysis.stats import Estimate
from paribus.analysis.units import Design
from paribus.contract import Metric

_WORST_UNITS = 5
_ROUNDING = 1e-12


class Spread(Struct, frozen=True):
    """How the scored trials' accuracy is spread. `worst` maps case ids to their worst error."""

    scored: int
    mean: float | None
    perfect: int
    at_least_99: int
    at_least_95: int
    below_90: int
    worst: dict[str, float]


class ArmFigures(Struct, frozen=True, omit_defaults=True):
    """`counts` add up to the trials run. `models` is there when the arm ran with several."""

    counts: dict[str, int]
    metrics: dict[str, Estimate]
    reasons: dict[str, int]
    residue: dict[str, int]
    tallies: dict[str, dict[str, int]]
    spread: Spread | None = None
    models: dict[str, "ArmFigures"] | None = None


def arm_figures(design: Design, rows: Ints, models: dict[str, Ints] | None = None) -> ArmFigures:
    columns = design.columns
    scoring = columns.header.scoring
    statuses = np.bincount(columns.status[rows], minlength=len(STATUSES)).tolist()
    counts = {name: labels.count(codes[rows]) for name, (labels, codes) in columns.labels.items()}
    residue = {family: int(values[rows].sum()) for family, values in columns.residue.items()}
    commonest = sorted(residue, key=lambda family: (-residue[family], family))
    return ArmFigures(
        counts=dict(zip(map(str, STATUSES), statuses, strict=True)),
        metrics={metric.name: _estimate(design, metric, rows) for metric in scoring.metrics},
        reasons=counts["reason"],
        residue={family: residue[family] for family in commonest if residue[family]},
        tallies={
            name: dict.fromkeys(always, 0) | counts[name]
            for name, always in scoring.tallies.items()
        },
        spread=_spread(columns, rows) if scoring.graded else None,
        models={name: arm_figures(design, own) for name, own in models.items()} if models else None,
    )


def _spread(columns: Columns, rows: Ints) -> Spread:
    rows = rows[columns.status[rows] == SCORED]
    accuracy = columns.terms["accuracy"][rows]
    worst: dict[str, float] = {}
    for at in np.argsort(accuracy, kind="stable"):
        if len(worst) == _WORST_UNITS or accuracy[at] == 1:
            break
        worst.setdefault(columns.cases.ids[columns.case[rows[at]]], float(1 - accuracy[at]))
    return Spread(
        scored=len(rows),
        mean=float(accuracy.mean()) if len(rows) else None,
        perfect=int((accuracy == 1).sum()),
        at_least_99=int((accuracy >= 0.99 - _ROUNDING).sum()),
        at_least_95=int((accuracy >= 0.95 - _ROUNDING).sum()),
        below_90=int((accuracy < 0.9 - _ROUNDING).sum()),
        worst=worst,
    )


def _estimate(design: Design, metric: Metric, rows: Ints) -> Estimate:
    if metric.kind in ("any", "all"):
        units = design.units(metric, rows)
        # A unit that lacks a repeat had fewer chances, so it cannot stand beside the others.
        units = units.at(np.flatnonzero(units.repeats == design.columns.header.repeats))
        passed = units.of > 0 if metric.kind == "any" else units.of == 1
        return stats.estimate_mean(passed.astype(float), design.groupings(units.ids), metric.bounds)
    if not metric.comparable:
        values = design.values(metric.of, rows) * metric.scale
        known = values[~np.isnan(values)]
        if metric.kind == "percentile":
            return stats.estimate_percentile(known, metric.percentile)
        total = float(known.sum()) if len(known) else None
        if len(known) < np.count_nonzero(~np.isnan(design.values((), rows))):
            return Estimate(None, total, None, len(known))  # only a floor is known
        return Estimate(total, total, total, len(known))
    units = design.units(metric, rows)
    groupings = design.groupings(units.ids)
    ratio = stats.estimate_ratio(units.of, units.per, groupings, metric.bounds)
    if metric.kind == "dice":
        return Estimate(_dice(ratio.value), _dice(ratio.low), _dice(ratio.high), ratio.n)
    is_expense = metric.better == "lower" and (units.of >= 0).all()
    if is_expense and ratio.low is not None and ratio.low < 0:
        return Estimate(ratio.value, 0.0, ratio.high, ratio.n)  # no time or cost is below zero
    return ratio


def _dice(ratio: float | None) -> float | None:
    return None if ratio is None else 2 * ratio / (1 + ratio)
