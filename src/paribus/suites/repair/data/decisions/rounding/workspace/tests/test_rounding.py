from decimal import Decimal

import pytest
from pay.rounding import round_cents


def test_the_nearest_cent_is_taken():
    assert round_cents("4.121") == Decimal("4.12")
    assert round_cents("4.128") == Decimal("4.13")


def test_there_are_always_two_places():
    assert str(round_cents("4")) == "4.00"


def test_floats_are_refused():
    with pytest.raises(TypeError):
        round_cents(4.1)
