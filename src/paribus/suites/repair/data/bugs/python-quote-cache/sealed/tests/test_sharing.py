import unittest

from .helpers import Shop


class SharingTest(unittest.TestCase):
    def test_discount_stays_with_its_tier(self):
        shop = Shop()
        totals = [shop.total(tier=tier, lamp=1) for tier in ("partner", "retail", "trade")]
        self.assertEqual(totals, [750, 1000, 900])

    def test_each_currency_is_still_cached(self):
        shop = Shop()
        for currency in ("EUR", "GBP", "EUR", "GBP"):
            shop.total(currency, lamp=1)
        self.assertLessEqual(shop.lookups, 2)
