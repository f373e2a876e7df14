"""What a cache would have decided at other thresholds, from the confidences that a run stored.

A pair hits when its confidence is at least the threshold. A decision with no confidence stands
at every threshold, and so does a crash, which was stored as the wrong decision.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paribus.analysis.labels import Floats, Ints, Labels
from paribus.analysis.stats import Estimate, estimate_ratio
from paribus.contract import Result, Status
from paribus.errors import InputError, unknown_name
from paribus.store.reader import RunReader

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


class Series:
    """One arm's trials with one model, gathered as they are read."""

    def __init__(self) -> None:
        self.scores: list[float] = []
        self.should_hit: list[bool] = []
        self.cases: list[str] = []
        self.clusters: list[str] = []
        self.left_out = 0
        self.lowest_hit, self.highest_miss = math.inf, -math.inf

    def add(self, row: Result, cluster: str | None) -> None:
        outcome = _OUTCOMES.get(str(row.measures.get("outcome")))
        if outcome is None or row.status not in (Status.SCORED, Status.CRASH):
            self.left_out += 1
            return
        said_hit, should_hit = outcome
        score = row.measures.get("confidence")
        if score is None or row.status is Status.CRASH:
            score = math.inf if said_hit else -math.inf
        elif said_hit:
            self.lowest_hit = min(self.lowest_hit, score)
        else:
            self.highest_miss = max(self.highest_miss, score)
        self.scores.append(score)
        self.should_hit.append(should_hit)
        self.cases.append(row.unit_id)
        self.clusters.append(f"cluster {cluster}" if cluster else f"case {row.unit_id}")

    @property
    def has_confidences(self) -> bool:
        return math.isfinite(self.lowest_hit) or math.isfinite(self.highest_miss)

    def decisions(self) -> Decisions:
        return Decisions(
            np.array(self.scores, dtype=np.float64),
            np.array(self.should_hit, dtype=np.float64),
            Labels().encode(self.cases),
            Labels().encode(self.clusters),
        )


def read_decisions(run: RunReader, cluster: str | None) -> dict[tuple[str, str | None], Series]:
    if cluster not in (None, "cluster", "none"):
        tags = {tag for _, case in run.labelled_cases() for tag in case.tags}
        if cluster not in tags:
            raise InputError(unknown_name("tag", str(cluster), tags))
    found: dict[tuple[str, str | None], Series] = defaultdict(Series)
    for row in run.results():
        own = row.cluster if cluster in (None, "cluster") else row.tags.get(str(cluster))
        found[row.arm, row.model].add(row, None if cluster == "none" else own)
    return found
