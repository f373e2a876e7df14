import unittest

from .helpers import Shop


class QuotesTest(unittest.TestCase):
    def test_total_of_a_basket(self):
        self.assertEqual(Shop().total("EUR", "trade", lamp=2, desk=1), 17820)

    def test_price_is_kept_for_a_minute(self):
        shop = Shop()
        for now, lookups in [(0, 1), (59, 1), (60, 2)]:
            shop.now = now
            shop.total(lamp=1)
            self.assertEqual(shop.lookups, lookups)
