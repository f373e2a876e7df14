"""What a cache would have decided at other thresholds, from the confidences that a run stored.

A pair hits when its confidence is at least the threshold. A decision with no confidence stands
at every threshold, and so does a crash, which was stored as the wrong decision.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paribus.analysis.columns import Cases, Columns
from paribus.analysis.labels import CRASH, Floats, Ints, Labels
from paribus.analysis.stats import Estimate, estimate_ratio
from paribus.errors import InputError, unknown_name

# Each outcome: whether the arm said hit, and whether it should have.
_OUTCOMES = {
    "true_hit": (True, True),
    "false_hit": (True, False),
    "missed_hit": (False, True),
    "true_miss": (False, False),
}


@dataclass(frozen=True)
class Decisions:
    """One entry for each trial. A decision that stands has an infinite score."""

    scores: Floats
    should_hit: Floats
    cases: Ints
    clusters: Ints

    def where(self, kept: NDArray[np.bool_]) -> "Decisions":
        return Decisions(
            self.scores[kept], self.should_hit[kept], self.cases[kept], self.clusters[kept]
        )

    def of_kind(self, should_hit: bool) -> "Decisions":
        return self.where(self.should_hit == should_hit)

    def hit_rate(self, threshold: float) -> Estimate:
        """Repeats are averaged within a case first."""
        _, first, case = np.unique(self.cases, return_index=True, return_inverse=True)
        hits = np.bincount(case, self.scores >= threshold) / np.bincount(case)
        return estimate_ratio(hits, np.ones(len(hits)), [self.clusters[first]], (0.0, 1.0))


@dataclass(frozen=True)
class Series:
    """One arm's trials with one model. `left_out` counts those without a decision."""

    decisions: Decisions
    left_out: int
    lowest_hit: float
    highest_miss: float

    @property
    def has_confidences(self) -> bool:
        return math.isfinite(self.lowest_hit) or math.isfinite(self.highest_miss)


def cluster_names(cases: Cases, by: str | None) -> list[str]:
    """A name for each case's cluster, which does not depend on the order of the cases."""
    if by == "none":
        labels, codes = Labels(), np.zeros(len(cases.ids), np.intp)
    elif by is None or by == "cluster":
        labels, codes = cases.cluster
    elif by in cases.tags:
        labels, codes = cases.tags[by]
    else:
        raise InputError(unknown_name("tag", by, cases.tags))
    names = labels.names
    return [
        f"cluster {names[code]}" if names[code] else f"case {unit_id}"
        for unit_id, code in zip(cases.ids, codes.tolist(), strict=True)
    ]


def read_decisions(columns: Columns, clusters: Ints) -> dict[tuple[str, str | None], Series]:
    """By arm and model. `clusters` holds a code for each case."""
    if "outcome" not in columns.labels:
        return {}
    outcomes, codes = columns.labels["outcome"]
    meanings = [_OUTCOMES.get(name, (math.nan, math.nan)) for name in outcomes.names]
    said_hit, should_hit = np.array(meanings, dtype=np.float64)[codes].T
    decided = columns.counted() & ~np.isnan(said_hit)
    confidence = columns.terms["confidence"]
    stands = np.isnan(confidence) | (columns.status == CRASH)
    scores = np.where(stands, np.where(said_hit == 1, math.inf, -math.inf), confidence)
    everything = Decisions(scores, should_hit, columns.case, clusters[columns.case])
    found = {}
    for arm, label in enumerate(columns.arms):
        for model in dict.fromkeys(columns.planned[arm]):
            own = (columns.arm == arm) & (columns.model == model)
            kept = own & decided
            found[label, columns.models[model]] = Series(
                everything.where(kept),
                left_out=int((own & ~decided).sum()),
                lowest_hit=float(scores[kept & (said_hit == 1)].min(initial=math.inf)),
                highest_miss=float(scores[kept & (said_hit == 0)].max(initial=-math.inf)),
            )
    return found
