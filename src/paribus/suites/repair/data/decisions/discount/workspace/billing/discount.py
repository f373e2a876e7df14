"""Works out what an order costs after its discounts."""

from decimal import Decimal
from typing import NamedTuple

KINDS = ("fixed", "percent")


class Discount(NamedTuple):
    kind: str
    value: Decimal


def apply_discounts(subtotal, discounts):
    """The amount to pay, which is never below zero."""
    total = Decimal(subtotal)
    for discount in discounts:
        if discount.kind not in KINDS:
            raise ValueError(f"unknown kind of discount: {discount.kind!r}")
        if discount.kind == "fixed":
            total -= discount.value
        else:
            total -= total * discount.value / 100
    return max(total, Decimal(0))
