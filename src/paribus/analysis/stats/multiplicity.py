"""Correction for comparing several arms with one baseline."""

from collections.abc import Sequence


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values, in the order given. A None is not a test, and stays None."""
    tests = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p, position) in enumerate(tests):
        largest = max(largest, float(p) * (len(tests) - rank))
        adjusted[position] = min(largest, 1.0)
    return adjusted
