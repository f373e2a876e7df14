"""Pairs the nodes of two lists, from the surest evidence to the weakest."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Sequence

from rapidfuzz.distance import Indel

from paribus.suites.documents.tree import Node

Key = Callable[[Node], Hashable | None]

_ALIKE = 0.5
_LOOK_AHEAD = 8
_SAMPLED_CHARACTERS = 3_000
_WORD = re.compile(r"\w+")


class Matching:
    """`partner[i]` is the position in `right` of the node that `left[i]` is paired with."""

    def __init__(self, left: Sequence[Node], right: Sequence[Node]) -> None:
        self._left, self._right = left, right
        self._partner: dict[int, int] = {}
        self._taken: set[int] = set()

    def pairs(self) -> list[tuple[Node, Node]]:
        return [(self._left[i], self._right[j]) for i, j in sorted(self._partner.items())]

    def by(self, key: Key) -> None:
        """Pair free nodes of equal key. None is no key."""
        if self._is_complete():
            return
        lefts = _grouped(self._left, self._partner.keys(), key)
        rights = _grouped(self._right, self._taken, key)
        repeated: list[tuple[int, Hashable]] = []
        for value, positions in lefts.items():
            if len(positions) == len(rights.get(value, ())) == 1:
                self._pair(positions[0], rights[value][0])
            elif value in rights:
                repeated += [(position, value) for position in positions]
        self._pair_repeated(sorted(repeated, key=lambda entry: entry[0]), rights)

    def _pair_repeated(
        self, lefts: list[tuple[int, Hashable]], rights: dict[Hashable, deque[int]]
    ) -> None:
        """Of several with one key, prefer the one that has the same neighbour."""
        key_at = {j: value for value in {value for _, value in lefts} for j in rights[value]}
        for step, ordered in ((1, lefts), (-1, lefts[::-1])):
            edges = {-1: -1, len(self._left): len(self._right)}
            for i, value in ordered:
                neighbour = self._partner.get(i - step, edges.get(i - step))
                if neighbour is not None and i not in self._partner:
                    j = neighbour + step
                    if j not in self._taken and key_at.get(j) == value:
                        self._pair(i, j)
        for i, value in lefts:
            waiting = rights[value]
            while waiting and i not in self._partner:
                if (j := waiting.popleft()) not in self._taken:
                    self._pair(i, j)

    def by_likeness(self) -> None:
        """Pair free nodes that stand in the same place and share half of their words."""
        for lefts, rights in self._gaps():
            words = {j: _words(self._right[j]) for j in rights}
            start = 0
            for i in lefts:
                own = _words(self._left[i])
                scores = [
                    Indel.normalized_similarity(own, words[j]) if own else 0.0
                    for j in rights[start : start + _LOOK_AHEAD]
                ]
                if scores and max(scores) >= _ALIKE:
                    start += scores.index(max(scores)) + 1
                    self._pair(i, rights[start - 1])

    def by_position(self, can_pair: Callable[[Node, Node], bool]) -> None:
        """Pair free nodes in order, where both sides have as many in the same place."""
        for lefts, rights in self._gaps():
            if len(lefts) == len(rights):
                for i, j in zip(lefts, rights, strict=True):
                    if can_pair(self._left[i], self._right[j]):
                        self._pair(i, j)

    def _gaps(self) -> list[tuple[list[int], list[int]]]:
        """The runs of free nodes that follow the two nodes of one pair."""
        if self._is_complete():
            return []
        gaps = []
        for i, j in [(-1, -1), *self._partner.items()]:
            lefts = _free_run(i + 1, len(self._left), self._partner.keys())
            if lefts and (rights := _free_run(j + 1, len(self._right), self._taken)):
                gaps.append((lefts, rights))
        return gaps

    def _pair(self, i: int, j: int) -> None:
        self._partner[i] = j
        self._taken.add(j)

    def _is_complete(self) -> bool:
        return len(self._partner) == min(len(self._left), len(self._right))


def _grouped(nodes: Sequence[Node], used: Container[int], key: Key) -> dict[Hashable, deque[int]]:
    groups: dict[Hashable, deque[int]] = defaultdict(deque)
    for position, node in enumerate(nodes):
        if position not in used and (value := key(node)) is not None:
            groups[value].append(position)
    return groups


def _free_run(start: int, size: int, used: Container[int]) -> list[int]:
    end = start
    while end < size and end not in used:
        end += 1
    return list(range(start, end))


def _words(node: Node) -> list[str]:
    return _WORD.findall(node.wording.key[:_SAMPLED_CHARACTERS])
