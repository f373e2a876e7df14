"""Exact tests of the hypothesis that either arm was as likely to come out ahead."""

import numpy as np

from paribus.analysis.stats.records import Floats


def mcnemar_p_value(wins: int, losses: int) -> float:
    from scipy import special

    if wins == losses:
        return 1.0
    return min(1.0, float(2 * special.bdtr(min(wins, losses), wins + losses, 0.5)))


def sign_flip_p_value(totals: Floats) -> float:
    """The share of all ways of signing `totals` whose sum is at least as far from 0 as theirs."""
    # Sums that tie with the observed one must count, however they were rounded.
    threshold = abs(totals.sum()) - 1e-9 * np.abs(totals).sum()
    if threshold <= 0:
        return 1.0
    # Matching two halves takes 2^(n/2) steps where listing every sum would take 2^n.
    half = totals.size // 2
    left, right = _signed_sums(totals[:half]), np.sort(_signed_sums(totals[half:]))
    at_least = int((right.size - np.searchsorted(right, threshold - left)).sum())
    return 2 * at_least / (left.size * right.size)


def _signed_sums(totals: Floats) -> Floats:
    bits = (np.arange(1 << totals.size)[:, None] >> np.arange(totals.size)) & 1
    sums: Floats = (2.0 * bits - 1) @ totals
    return sums
