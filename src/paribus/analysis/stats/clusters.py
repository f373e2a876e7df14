"""Groups of related units, and what their relatedness costs in precision."""

from dataclasses import dataclass

import numpy as np

from paribus.analysis.stats.arrays import effective_count, sum_of_squares
from paribus.analysis.stats.records import Floats, Groupings, Labels

# How many informative units' worth of belief goes to "a cluster's units all behave alike".
_PRIOR_UNITS = 0.5


@dataclass(frozen=True)
class Clusters:
    """A partition of the units. `index` runs from 0 to `count` - 1, or is None if all are alone."""

    count: int
    index: Labels | None = None

    @property
    def independent(self) -> bool:
        return self.index is None

    def totals(self, values: Floats) -> Floats:
        if self.index is None:
            return values
        return np.bincount(self.index, weights=values).astype(np.float64, copy=False)

    def degrees_of_freedom(self, weights: Floats) -> float:
        """Clusters - 1 if they weigh the same, and fewer if a few of them dominate the variance."""
        return max(1.0, effective_count(self.totals(weights)) * (self.count - 1) / self.count)

    def design_effect(self, influences: Floats, weights: Floats, robust_variance: float) -> float:
        """The factor, at least 1, by which clustering multiplies an estimate's variance.

        A handful of events cannot show whether events come in bunches, so the measured factor is
        drawn towards that of perfectly alike clusters, the more so the fewer units inform it.
        """
        if self.independent:
            return 1.0
        if_alike = effective_count(weights) / effective_count(self.totals(weights))
        squares = np.square(influences)
        informative = effective_count(squares)
        if informative == 0:
            return if_alike
        measured = max(1.0, robust_variance / sum_of_squares(influences))
        return (informative * measured + _PRIOR_UNITS * if_alike) / (informative + _PRIOR_UNITS)


def partitions(groupings: Groupings, units: int) -> list[Clusters]:
    """One partition for each grouping that relates any units, or else that of independent units."""
    found = [_partition(np.asarray(labels), units) for labels in groupings]
    return [clusters for clusters in found if clusters.count < units] or [Clusters(units)]


def _partition(labels: Labels, units: int) -> Clusters:
    if labels.shape != (units,):
        raise ValueError("every grouping needs exactly one label for each unit")
    if units and labels.max() < 4 * units:
        # Counting is several times faster than the sort in np.unique.
        rank = np.cumsum(np.bincount(labels.astype(np.intp, copy=False)) > 0)
        return Clusters(int(rank[-1]), rank[labels] - 1)
    distinct, index = np.unique(labels, return_inverse=True)
    return Clusters(distinct.size, index)
