from decimal import Decimal

import pytest
from billing.discount import Discount, apply_discounts


def test_one_discount_of_each_kind():
    assert apply_discounts(80, [Discount("fixed", Decimal(5))]) == 75
    assert apply_discounts(80, [Discount("percent", Decimal(25))]) == 60


def test_no_discount():
    assert apply_discounts("19.99", []) == Decimal("19.99")


def test_nothing_is_ever_owed_to_the_customer():
    assert apply_discounts(3, [Discount("fixed", Decimal(5))]) == 0


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError):
        apply_discounts(3, [Discount("points", Decimal(5))])
