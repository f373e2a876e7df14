import math

import pytest
from statsmodels.stats.power import NormalIndPower

from paribus.analysis.stats import cases_needed, detectable_difference


def test_reference_value():
    assert cases_needed(0.03, 1 / 9) == cases_needed(-0.03, 1 / 9) == 969


def test_other_levels_match_statsmodels():
    expected = NormalIndPower().solve_power(0.05 / math.sqrt(0.2), alpha=0.01, power=0.9, ratio=0)
    assert cases_needed(0.05, 0.2, alpha=0.01, power=0.9) == math.ceil(expected)


@pytest.mark.parametrize("difference", [0.0, 1e-200])
def test_no_number_of_cases_detects_no_difference(difference):
    assert cases_needed(difference, 0.1) is None


def test_the_two_questions_are_inverses():
    sizes = list(range(1, 300))
    assert [cases_needed(detectable_difference(n, 0.2), 0.2) for n in sizes] == sizes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0, 0.1), "at least 1"), ((9, -1.0), "variance"), ((9, 0.1, 0.05, 1.0), "power")],
)
def test_impossible_figures_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        detectable_difference(*arguments)
