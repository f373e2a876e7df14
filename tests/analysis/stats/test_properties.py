"""What must hold of every estimate and comparison, whatever the data."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from paribus.analysis.stats import compare_ratios, estimate_ratio


@st.composite
def experiments(draw):
    """Numerators and denominators of two arms, their groupings, and the metric's bounds."""
    units = draw(st.integers(0, 60))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    repeats = draw(st.sampled_from([1, 3]))
    rates = st.sampled_from([0, 0.1, 0.5, 0.9, 1])
    is_mean = draw(st.booleans())
    columns = []
    for _ in range(2):
        counted = random.binomial(repeats, 1 if is_mean else draw(rates), units)
        columns += [random.binomial(counted, draw(rates)) / repeats, counted / repeats]
    sizes = draw(st.lists(st.sampled_from([1, 2, 8, 40]), max_size=2))
    groupings = [random.integers(0, size, units) for size in sizes]
    return columns, groupings, draw(st.sampled_from([(0, 1), None]))


def results(columns, groupings, bounds):
    estimate = estimate_ratio(*columns[:2], groupings, bounds)
    return astuple(estimate) + astuple(compare_ratios(*columns, groupings, bounds))


@given(experiments())
def test_results_are_plain_finite_values(experiment):
    for field in results(*experiment):
        assert type(field) in (float, int, str, type(None))
        assert not isinstance(field, float) or math.isfinite(field)


@given(experiments())
def test_a_verdict_never_contradicts_its_interval(experiment):
    columns, groupings, bounds = experiment
    test = compare_ratios(*columns, groupings, bounds)
    if test.p is not None:
        assert test.low <= test.difference <= test.high
        assert 0.05 <= test.p <= 1 or not test.low <= 0 <= test.high
        assert bounds is None or -1 <= test.low < test.high <= 1


@given(experiments())
def test_the_order_of_units_and_the_values_of_labels_do_not_matter(experiment):
    columns, groupings, bounds = experiment
    order = np.random.default_rng(0).permutation(columns[0].size)
    relabelled = [(50 - labels[order]) * 10**12 for labels in reversed(groupings)]
    shuffled = results([column[order] for column in columns], relabelled, bounds)
    assert shuffled == pytest.approx(results(*experiment), abs=1e-7)


@given(experiments())
def test_a_grouping_of_lone_units_changes_nothing(experiment):
    columns, groupings, bounds = experiment
    alone = np.arange(columns[0].size)
    assert results(columns, [alone, *groupings], bounds) == results(*experiment)


@given(experiments())
def test_swapping_the_arms_mirrors_the_result(experiment):
    columns, groupings, bounds = experiment
    test = compare_ratios(*columns, groupings, bounds)
    swapped = compare_ratios(*columns[2:], *columns[:2], groupings, bounds)
    assert swapped.p == pytest.approx(test.p)
    if test.p is not None:
        assert (-swapped.high, -swapped.low) == pytest.approx((test.low, test.high), abs=1e-7)
