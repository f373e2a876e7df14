from .cache import remembered
from .rates import convert, discounted


class Quotes:
    def __init__(self, catalogue, clock):
        self.catalogue, self.clock = catalogue, clock
        self.cache = {}

    @remembered(seconds=60)
    def unit_price(self, sku, *, currency="USD", tier="retail"):
        return convert(discounted(self.catalogue.list_price(sku), tier), currency)

    def total(self, basket, customer):
        return sum(
            count * self.unit_price(sku, currency=customer["currency"], tier=customer["tier"])
            for sku, count in basket.items()
        )
