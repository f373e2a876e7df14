"""Text as small numbers, which is how columns hold it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paribus.contract import Status

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

STATUSES = tuple(Status)
SCORED, UNAVAILABLE, CRASH = (
    STATUSES.index(status) for status in (Status.SCORED, Status.SOURCE_UNAVAILABLE, Status.CRASH)
)


class Labels:
    """Text values as small numbers. Code 0 is no value."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._codes: dict[Any, int] = {None: 0}
        self.encode(names)

    def encode(self, values: Iterable[Any]) -> Ints:
        codes, listed = self._codes, list(values)
        if listed and listed.count(listed[0]) == len(listed):
            return np.full(len(listed), codes.setdefault(listed[0], len(codes)), np.intp)
        for value in dict.fromkeys(listed):
            codes.setdefault(value, len(codes))
        return np.fromiter(map(codes.__getitem__, listed), np.intp, len(listed))

    @property
    def names(self) -> list[Any]:
        return list(self._codes)

    def count(self, codes: Ints) -> dict[str, int]:
        """How often each value occurs, the commonest first."""
        counts = np.bincount(codes, minlength=1).tolist()
        found = [(str(name), n) for name, n in zip(self.names[1:], counts[1:], strict=False) if n]
        return dict(sorted(found, key=lambda item: (-item[1], item[0])))
