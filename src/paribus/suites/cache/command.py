"""A cache that is a command."""

from typing import Any

from paribus.arms.commands import JsonLinesCommand
from paribus.suites.cache.decision import from_json


class CacheCommand(JsonLinesCommand):
    def __call__(self, request: Any) -> Any:
        return from_json(super().__call__(request))
