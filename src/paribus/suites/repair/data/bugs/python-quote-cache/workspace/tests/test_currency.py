import unittest

from .helpers import Shop


class CurrencyTest(unittest.TestCase):
    def test_second_customer_pays_in_euros(self):
        shop = Shop()
        self.assertEqual([shop.total("USD", lamp=1), shop.total("EUR", lamp=1)], [1000, 900])
