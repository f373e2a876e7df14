"""Two signs that a memory's result is not to be trusted."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from paribus.memory.protocol import Item, Recalled
from paribus.memory.surfacing import count_tokens

# A shorter value, or a plain word, turns up by chance.
_SHORTEST_VALUE = 7
_SHORTEST_ASSERTION = 20


def is_whole_store(entries: Sequence[Recalled], items: Sequence[Item]) -> bool:
    """Whether every item came back, by name or by its text. `entries` are not yet cut to k."""
    if len(items) < 2:
        return False
    named, text = {entry.source for entry in entries}, "\n".join(one.text for one in entries)
    if all(item.id in named or item.text in text for item in items):
        return True
    return count_tokens(text) >= sum(count_tokens(item.text) for item in items)


def leaked_values(text: str, hidden_tests: Iterable[str], fair: str) -> list[str]:
    """The hidden tests' assertions and values in `text`.

    A value that `fair` has too, as the bug report and the decision do, is no secret.
    """
    text, fair, found = _plain(text), _plain(fair), set()
    for source in hidden_tests:
        for node in _nodes(source):
            if isinstance(node, ast.Assert):
                claim = _plain(ast.get_source_segment(source, node.test) or "")
                if len(claim) >= _SHORTEST_ASSERTION and claim in text:
                    found.add(claim)
            elif isinstance(node, ast.Constant):
                value = _plain(str(node.value))
                if _is_telling(value) and value in text and value not in fair:
                    found.add(value)
    return sorted(found)


def _is_telling(value: str) -> bool:
    is_word = value.isalpha() and (value.islower() or value.istitle())
    return len(value) >= _SHORTEST_VALUE and not is_word


def _plain(text: str) -> str:
    return " ".join(text.replace("'", '"').split())


def _nodes(source: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return iter(())  # such a test cannot run either, which `paribus validate` reports
