"""One arm's counts and metrics."""

import numpy as np
from msgspec import Struct

from paribus.analysis import stats
from paribus.analysis.columns import STATUSES, Ints
from paribus.analysis.stats import Estimate
from paribus.analysis.units import Design
from paribus.contract import Metric


class ArmFigures(Struct, frozen=True, omit_defaults=True):
    """`counts` add up to the trials run. `models` is there when the arm ran with several."""

    counts: dict[str, int]
    metrics: dict[str, Estimate]
    reasons: dict[str, int]
    residue: dict[str, int]
    tallies: dict[str, dict[str, int]]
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
        models={name: arm_figures(design, own) for name, own in models.items()} if models else None,
    )


def _estimate(design: Design, metric: Metric, rows: Ints) -> Estimate:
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
    if metric.kind == "mean":
        return stats.estimate_mean(units.of, groupings, metric.bounds)
    ratio = stats.estimate_ratio(units.of, units.per, groupings, metric.bounds)
    if metric.kind == "ratio":
        return ratio
    return Estimate(_dice(ratio.value), _dice(ratio.low), _dice(ratio.high), ratio.n)


def _dice(ratio: float | None) -> float | None:
    return None if ratio is None else 2 * ratio / (1 + ratio)
