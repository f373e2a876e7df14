"""A sum over a sum, linearised. A mean is the case in which every denominator is 1."""

import numpy as np

from paribus.analysis.stats.arrays import effective_count, subtract, sum_of_squares
from paribus.analysis.stats.clusters import Clusters
from paribus.analysis.stats.records import Floats, Interval
from paribus.analysis.stats.score import BoundedMean


class Ratio:
    """`influences` holds each unit's share of the sampling error of `value`."""

    def __init__(self, numerators: Floats, denominators: Floats) -> None:
        self.numerators = numerators
        self.denominators = denominators
        self.total = float(denominators.sum())
        self.value = float(numerators.sum()) / self.total
        self.influences = self.deviations_from(self.value)

    @classmethod
    def mean(cls, values: Floats) -> "Ratio":
        return cls(values, np.ones(values.size))

    def deviations_from(self, value: float) -> Floats:
        """Each unit's share of the distance from `value` to this ratio."""
        return subtract(self.numerators, value * self.denominators) / self.total

    def shifts(self, clusters: Clusters) -> Floats | None:
        """How far the ratio falls without each cluster; None if one holds the whole denominator."""
        remaining = 1 - clusters.totals(self.denominators) / self.total
        if remaining.min() < 1e-9:
            return None
        return clusters.totals(self.influences) / remaining

    def bounded(self, clusters: Clusters, shifts: Floats, bounds: Interval) -> BoundedMean:
        size = effective_count(self.denominators)
        effect = clusters.design_effect(
            self.influences, self.denominators, jackknife_variance(shifts)
        )
        variance = size * sum_of_squares(self.influences)
        return BoundedMean(self.value, variance, size / effect, bounds)


def jackknife_variance(shifts: Floats) -> float:
    """The cluster-robust variance.

    It equals the usual sandwich estimate for clusters of one size. The sandwich is too small when
    a few clusters are large, because they pull the estimate towards themselves.
    """
    return sum_of_squares(shifts) * (shifts.size - 1) / shifts.size


def robust_variance(shifts: Floats, influences: Floats) -> float:
    """The jackknife variance, but never less than if the units were independent."""
    return max(jackknife_variance(shifts), sum_of_squares(influences))
