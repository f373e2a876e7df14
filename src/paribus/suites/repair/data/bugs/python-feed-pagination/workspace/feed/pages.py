from dataclasses import dataclass

from . import cursor


@dataclass(frozen=True)
class Page:
    events: list
    next: str | None


def read_page(store, size, after=None):
    """Return up to `size` events, newest first. Events may be added between two calls."""
    events = store.newest_first()
    if after is not None:
        position = cursor.decode(after)
        events = [event for event in events if event.at < position["at"]]
    shown = events[:size]
    if len(events) <= size:
        return Page(shown, None)
    return Page(shown, cursor.encode({"at": shown[-1].at}))
