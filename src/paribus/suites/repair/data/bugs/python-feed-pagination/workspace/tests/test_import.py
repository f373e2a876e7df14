import unittest

from .helpers import read_all, store_with


class ImportTest(unittest.TestCase):
    def test_every_imported_event_is_shown(self):
        self.assertEqual(read_all(store_with([10, 20, 20, 30]), 2), [4, 3, 2, 1])
