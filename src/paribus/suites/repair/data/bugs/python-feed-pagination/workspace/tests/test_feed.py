import unittest

from feed.pages import read_page

from .helpers import read_all, store_with


class FeedTest(unittest.TestCase):
    def test_newest_comes_first(self):
        self.assertEqual(read_all(store_with([10, 20, 30]), 2), [3, 2, 1])

    def test_full_last_page_has_no_cursor(self):
        self.assertIsNone(read_page(store_with([1, 2]), 2).next)

    def test_bad_cursor_is_refused(self):
        with self.assertRaises(ValueError):
            read_page(store_with([1]), 2, "???")
