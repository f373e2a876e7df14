"""How many cases an experiment needs, by the normal approximation to a paired test."""

import math

from paribus.analysis.stats.distributions import ALPHA, normal_quantile


def cases_needed(
    difference: float, variance: float, alpha: float = ALPHA, power: float = 0.8
) -> int | None:
    """The cases that detect `difference` with this power, or None if no number would.

    >>> cases_needed(0.03, 1 / 9)
    969
    """
    reach = detectable_difference(1, variance, alpha, power)
    if difference == 0:
        return None
    cases = (reach / difference) * (reach / difference)
    # Rounding must not add a case when the answer is a whole number.
    return max(1, math.ceil(cases * (1 - 1e-12))) if math.isfinite(cases) else None


def detectable_difference(
    cases: int, variance: float, alpha: float = ALPHA, power: float = 0.8
) -> float:
    """The smallest difference that this many cases detect with this power."""
    if cases < 1:
        raise ValueError(f"the number of cases must be at least 1, not {cases}")
    if not 0 <= variance < math.inf:
        raise ValueError(f"the variance must be finite and not negative, not {variance}")
    if not 0 < alpha < power < 1:
        raise ValueError(f"0 < alpha < power < 1 must hold, but alpha is {alpha} and power {power}")
    return (normal_quantile(power) - normal_quantile(alpha / 2)) * math.sqrt(variance / cases)
