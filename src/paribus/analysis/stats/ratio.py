"""A sum over a sum, linearised. A mean is the case in which every denominator is 1."""

import math
from collections.abc import Sequence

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

    def shifts(self, found: Sequence[Clusters]) -> list[Floats] | None:
        """For each partition, how far the ratio falls without each of its clusters.

        None if one cluster holds the whole denominator, as nothing is left to compare it with.
        """
        shifts = []
        for clusters in found:
            remaining = 1 - clusters.totals(self.denominators) / self.total
            if remaining.min() < 1e-9:
                return None
            shifts.append(clusters.totals(self.influences) / remaining)
        return shifts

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


def crossed(shifts: Sequence[Floats], influences: Floats) -> list[Floats]:
    """Stretch each partition's shifts by the variance that clustering in the other ways adds.

    Cases and models both vary, so even the wider of their two intervals would be too narrow.
    """
    if len(shifts) == 1:
        return list(shifts)
    variances = [jackknife_variance(each) for each in shifts]
    independent = sum_of_squares(influences)
    excesses = [max(variance - independent, 0.0) for variance in variances]
    return [
        each * math.sqrt(1 + (sum(excesses) - excess) / variance) if excess else each
        for each, variance, excess in zip(shifts, variances, excesses, strict=True)
    ]
