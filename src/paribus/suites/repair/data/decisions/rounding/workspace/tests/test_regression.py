from decimal import Decimal

from pay.rounding import round_cents


def test_amounts_a_cent_apart_stay_a_cent_apart():
    assert round_cents("10.135") - round_cents("10.125") == Decimal("0.01")
