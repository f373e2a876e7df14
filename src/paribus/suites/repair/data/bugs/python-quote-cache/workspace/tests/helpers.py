from shop.quotes import Quotes


class Shop:
    def __init__(self):
        self.now = self.lookups = 0
        self.quotes = Quotes(self, lambda: self.now)

    def list_price(self, sku):
        self.lookups += 1
        return {"lamp": 1000, "desk": 20000}[sku]

    def total(self, currency="USD", tier="retail", **basket):
        return self.quotes.total(basket, {"currency": currency, "tier": tier})
