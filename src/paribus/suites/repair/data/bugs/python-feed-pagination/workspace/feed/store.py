from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    id: int
    at: int
    text: str


class EventStore:
    def __init__(self):
        self._events = []

    def add(self, at, text):
        event = Event(len(self._events) + 1, at, text)
        self._events.append(event)
        return event

    def newest_first(self):
        return sorted(self._events, key=lambda event: (event.at, event.id), reverse=True)
