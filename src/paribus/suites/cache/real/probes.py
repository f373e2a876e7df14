"""Two pairs that any cache gets right, unless its threshold is taken in the wrong unit."""

from collections.abc import Callable
from typing import NamedTuple

from paribus.errors import InputError
from paribus.suites.cache.decision import Pair, Verdict

_QUERY = "How long should an egg be boiled?"
_PROBES = (
    ("two identical queries", Pair(_QUERY, _QUERY), True),
    ("two unrelated queries", Pair(_QUERY, "Which treaty ended the Crimean War?"), False),
)


class ThresholdUnit(NamedTuple):
    setting: str
    meaning: str
    lowest: float
    highest: float

    def __str__(self) -> str:
        return f"{self.setting} is {self.meaning}, from {self.lowest:g} to {self.highest:g}"

    def checked(self, threshold: float) -> float:
        if not self.lowest <= threshold <= self.highest:
            raise InputError(f"{self}, so it cannot be {threshold}")
        return threshold


def probe(decide: Callable[[Pair], Verdict], unit: ThresholdUnit, threshold: float) -> None:
    for name, pair, should_hit in _PROBES:
        if decide(pair).is_hit != should_hit:
            raise InputError(
                f"with {unit.setting}={threshold:g} it gives a {'miss' if should_hit else 'hit'} "
                f"for {name}; {unit}"
            )
