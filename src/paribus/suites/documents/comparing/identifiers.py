"""Two documents as sets of element ids."""

from collections.abc import Hashable, Iterator

from paribus.suites.documents.comparing.differences import (
    EXTRA,
    ID_CHANGED,
    MISSING,
    RELABELLED,
    Comparison,
    Difference,
    similarity,
)
from paribus.suites.documents.tree import Document, Node, Unit
from paribus.suites.documents.wording import Wording


class IdentifierSets:
    """`oracle` and `candidate` map each id to its first node. Quoted elements have none.

    An element with no id borrows that of its counterpart of the same number, so leaving ids out
    costs nothing. Two such elements that both lack one share an id that is made up for them.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._partners = comparison.partners
        self.oracle = self._identify(comparison.oracle)
        self.candidate = self._identify(comparison.candidate)
        self.shared = [key for key in self.oracle if key in self.candidate]
        self._elements = {*self.oracle.values(), *self.candidate.values()}
        self._shared_nodes = {side[key] for side in self._sides() for key in self.shared}

    def differences(self) -> list[Difference]:
        """Why ids are not shared. An element that is lost with the one around it is not listed."""
        found = []
        for node in self._unshared(self.oracle):
            partner = self._partners.get(node)
            if partner is None:
                found.append(Difference(MISSING, node, None))
            else:
                kind = ID_CHANGED if partner.label == node.label else RELABELLED
                found.append(Difference(kind, node, partner))
        listed = {one.candidate for one in found}
        for node in self._unshared(self.candidate):
            if node not in listed:
                found.append(Difference(EXTRA, None, node))
        return found

    def text_similarity(self) -> float:
        return similarity(
            (self._own_wording(self.oracle[key]), self._own_wording(self.candidate[key]))
            for key in self.shared
        )

    def is_compared(self, node: Node) -> bool:
        """Whether a node's text belongs to a shared element."""
        while node not in self._elements and not isinstance(node, Unit):
            assert node.parent is not None
            node = node.parent
        return node in self._shared_nodes

    def _sides(self) -> tuple[dict[Hashable, Node], ...]:
        return self.oracle, self.candidate

    def _identify(self, document: Document) -> dict[Hashable, Node]:
        nodes = [node for node in document.nodes() if not node.quoted]
        stated = {node.identifier for node in nodes}
        found: dict[Hashable, Node] = {}
        for node in nodes:
            if key := node.identifier or self._stand_in(node, stated):
                found.setdefault(key, node)
        return found

    def _stand_in(self, node: Node, stated: set[str | None]) -> Hashable | None:
        partner = self._partners.get(node)
        if partner is not None and partner.label == node.label and not partner.quoted:
            if partner.identifier and partner.identifier not in stated:
                return partner.identifier
            if not partner.identifier and node.label:
                return frozenset((node, partner))
        return node if node.label else None

    def _unshared(self, side: dict[Hashable, Node]) -> Iterator[Node]:
        unshared = [node for node in side.values() if node not in self._shared_nodes]
        among = set(unshared)
        for node in unshared:
            goes_with_parent = node.parent in among and not isinstance(node, Unit)
            is_paired = node in self._partners
            if not goes_with_parent or is_paired != (node.parent in self._partners):
                yield node

    def _own_wording(self, element: Node) -> Wording:
        """An element's text, without that of the elements inside it that have an id."""

        def pieces(node: Node) -> Iterator[str]:
            yield node.heading
            for part in node.content:
                if isinstance(part, str):
                    yield part
                elif part not in self._elements:
                    yield f"({part.label})" if part.label else ""
                    yield from pieces(part)

        return Wording(" ".join(pieces(element)))
