from decimal import Decimal

from billing.discount import Discount, apply_discounts


def test_the_sequence_of_entry_does_not_matter():
    one, other = Discount("fixed", Decimal(10)), Discount("percent", Decimal(20))
    assert apply_discounts(100, [one, other]) == apply_discounts(100, [other, one])
