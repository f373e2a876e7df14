"""Finds which node of one document stands for which of another.

Units are paired first, across the whole document, and then the nodes inside each pair.
"""

import re
from collections import Counter
from collections.abc import Hashable

from paribus.suites.documents.comparing.matching import Matching
from paribus.suites.documents.tree import Document, Node, Unit
from paribus.suites.documents.wording import Wording

#: Each paired node of either document, to its counterpart in the other.
Partners = dict[Node, Node]

_HAS_WORDS = re.compile(r"\w")


def align(oracle: Document, candidate: Document) -> Partners:
    partners: Partners = {}
    roots = (oracle.units[0], candidate.units[0])
    for left, right in (roots, *_pair_units(oracle.units[1:], candidate.units[1:])):
        _pair_inside(left, right, partners)
        _pair_strays(left, right, partners)
    return partners


def _pair_units(left: list[Unit], right: list[Unit]) -> list[tuple[Node, Node]]:
    paths, numbers = _paths(left) | _paths(right), _unique_numbers(left) | _unique_numbers(right)

    def side(node: Node) -> bool:
        return node.unit.in_schedule

    matching = Matching(left, right)
    matching.by(lambda node: (paths[node], node.wording.letters))
    matching.by(lambda node: _all(numbers.get(node), (node.wording.letters,)))
    # Wording comes before numbers, so that renumbering is not taken for rewriting every section.
    matching.by(lambda node: _all(_letters(node), (side(node), node.kind, node.label)))
    matching.by(lambda node: _all(_letters(node), (side(node), node.kind)))
    matching.by(lambda node: paths[node] if node.label or node.heading else None)
    matching.by(numbers.get)
    matching.by(lambda node: _all(_letters(node), (side(node),)))
    matching.by(lambda node: _all(_heading(node), (side(node), node.kind)))
    _pair_by_weaker_signs(matching)
    return matching.pairs()


def _pair_by_weaker_signs(matching: Matching) -> None:
    matching.by_likeness()
    # Many identifiers only count positions, which any insertion shifts.
    matching.by(lambda node: node.identifier)
    matching.by_position(_looks_rewritten)


def _looks_rewritten(one: Node, other: Node) -> bool:
    if one.label or other.label:
        return one.label == other.label
    return one.kind == other.kind and not (one.heading and other.heading)


def _pair_inside(left: Node, right: Node, partners: Partners) -> None:
    partners[left], partners[right] = right, left
    lefts = [node for node in left.children if node not in partners]
    rights = [node for node in right.children if node not in partners]
    if not lefts or not rights:
        return
    pairs = list(zip(lefts, rights, strict=False))
    if len(lefts) != len(rights) or not all(_is_plainly_same(*pair) for pair in pairs):
        matching = Matching(lefts, rights)
        matching.by(lambda node: (node.label, node.wording.letters))
        matching.by(_letters)
        matching.by(lambda node: node.label or None)
        _pair_by_weaker_signs(matching)
        pairs = matching.pairs()
    for pair in pairs:
        _pair_inside(*pair, partners)


def _is_plainly_same(one: Node, other: Node) -> bool:
    """A shortcut for the commonest case, which needs no text to be normalised."""
    if (one.label, one.heading, len(one.content)) != (
        other.label,
        other.heading,
        len(other.content),
    ):
        return False
    for left, right in zip(one.content, other.content, strict=True):
        if isinstance(left, str) or isinstance(right, str):
            if left != right:
                return False
        elif not _is_plainly_same(left, right):
            return False
    return True


def _pair_strays(left: Node, right: Node, partners: Partners) -> None:
    """Pair what moved to another parent within one unit."""
    lefts = [node for node in left.descendants() if node not in partners]
    rights = [node for node in right.descendants() if node not in partners] if lefts else []
    if not rights:
        return
    matching = Matching(lefts, rights)
    matching.by(_letters)
    for one, other in matching.pairs():
        if one not in partners and other not in partners:
            _pair_inside(one, other, partners)


def _paths(units: list[Unit]) -> dict[Node, Hashable]:
    """Each unit's kind and number, after those of the units around it."""
    paths: dict[Node, Hashable] = {}
    for unit in units:
        above = paths.get(unit.parent) if unit.parent else None
        paths[unit] = (above, unit.kind, unit.label or _heading(unit))
    return paths


def _unique_numbers(units: list[Unit]) -> dict[Node, Hashable]:
    """The numbers that name one unit wherever it stands, in the body or in one schedule."""
    schedules: dict[Node | None, str] = {}
    numbers: dict[Node, Hashable] = {}
    for unit in units:
        within = schedules.get(unit.parent, "")
        schedules[unit] = f"{within}/{unit.label}" if unit.kind == "schedule" else within
        if unit.label:
            numbers[unit] = (within, unit.kind, unit.label)
    uses = Counter(numbers.values())
    return {unit: number for unit, number in numbers.items() if uses[number] == 1}


def _letters(node: Node) -> str | None:
    """A repealed section may be empty or a row of dots, which says nothing of which it is."""
    wording = node.wording
    return wording.letters if _HAS_WORDS.search(wording.key) else None


def _heading(node: Node) -> str | None:
    return Wording(node.heading).letters if _HAS_WORDS.search(node.heading) else None


def _all(*parts: Hashable) -> tuple[Hashable, ...] | None:
    """A key made of parts, or none if a part is missing."""
    return parts if all(parts) else None
