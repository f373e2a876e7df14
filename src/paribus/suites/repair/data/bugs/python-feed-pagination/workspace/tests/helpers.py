from feed.pages import read_page
from feed.store import EventStore


def store_with(times):
    store = EventStore()
    for at in times:
        store.add(at, f"at {at}")
    return store


def read_all(store, size, after=None):
    ids = []
    for _ in range(100):
        page = read_page(store, size, after)
        ids += [event.id for event in page.events]
        if page.next is None:
            return ids
        after = page.next
    raise AssertionError("the feed never ends")
