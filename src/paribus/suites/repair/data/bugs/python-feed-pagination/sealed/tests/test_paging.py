import unittest

from feed.pages import read_page

from .helpers import read_all, store_with


class PagingTest(unittest.TestCase):
    def test_one_second_spans_many_pages(self):
        self.assertEqual(read_all(store_with([5] * 9), 2), list(range(9, 0, -1)))

    def test_new_events_do_not_shift_later_pages(self):
        store = store_with([10, 20, 20, 20, 30])
        first = read_page(store, 2)
        store.add(40, "late")
        self.assertEqual(read_all(store, 2, first.next), [3, 2, 1])

    def test_ids_need_not_follow_time(self):
        self.assertEqual(read_all(store_with([30, 20, 20, 10]), 1), [1, 3, 2, 4])
