"""Turns computed amounts into whole cents."""

from decimal import Decimal

CENT = Decimal("0.01")


def round_cents(amount):
    """The nearest whole cent to `amount`, a `Decimal` or its text."""
    if isinstance(amount, float):
        raise TypeError("money is never a float")
    return Decimal(amount).quantize(CENT)
