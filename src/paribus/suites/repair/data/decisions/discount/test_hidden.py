from decimal import Decimal

from billing.discount import Discount, apply_discounts


def test_percent_comes_before_fixed():
    discounts = [Discount("fixed", Decimal(15)), Discount("percent", Decimal(30))]
    assert apply_discounts("240.00", discounts) == Decimal("153.00")


def test_every_percent_comes_before_any_fixed():
    half, five = Discount("percent", Decimal(50)), Discount("fixed", Decimal(5))
    assert apply_discounts("130.00", [half, five, half]) == Decimal("27.50")
