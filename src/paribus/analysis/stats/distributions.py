"""The normal and t distributions, at the one confidence level that paribus reports."""

from scipy import special

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))


def t_critical(degrees: float) -> float:
    return float(special.stdtrit(degrees, 1 - ALPHA / 2))


def t_p_value(statistic: float, degrees: float) -> float:
    return float(2 * special.stdtr(degrees, -abs(statistic)))


def normal_p_value(statistic: float) -> float:
    return float(2 * special.ndtr(-abs(statistic)))
