from decimal import Decimal

from pay.rounding import round_cents


def test_half_a_cent_goes_down():
    assert round_cents("1842.675") == Decimal("1842.67")


def test_half_a_cent_of_a_reversal_goes_toward_zero():
    assert round_cents("-1842.675") == Decimal("-1842.67")


def test_more_than_half_a_cent_goes_up():
    assert round_cents("1842.6751") == Decimal("1842.68")
