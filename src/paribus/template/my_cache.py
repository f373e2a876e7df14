"""A cache to start from. Put your own lookup in __call__."""

from difflib import SequenceMatcher

from paribus import Pair, Verdict


class MyCache:
    def __init__(self, threshold: float = 0.8) -> None:
        self.threshold = threshold

    def __call__(self, pair: Pair) -> Verdict:
        """May the answer cached for query_a be served for query_b?"""
        similarity = SequenceMatcher(None, pair.query_a.lower(), pair.query_b.lower()).ratio()
        return Verdict(similarity >= self.threshold, confidence=similarity)
