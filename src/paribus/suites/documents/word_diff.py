"""Marks the words in which two texts differ."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import LCSseq

from paribus.suites.documents.comparing.sequences import matching_pieces
from paribus.suites.documents.wording import SEAM, readable

_TOKEN = re.compile(rf"[ {SEAM}]*(?:\w+|[^ {SEAM}])")
_CONTEXT_TOKENS = 8
_CHANGE_CHARACTERS = 240
_CHANGES_OF_A_PASSAGE = 3


def marked_changes(oracle: str, candidate: str) -> Iterator[str]:
    """Passages such as "… at least [-eighteen-] {+sixteen+} years …", in reading order."""
    for one, other in matching_pieces(oracle, candidate):
        if one != other:
            yield from _passages(_TOKEN.findall(one), _TOKEN.findall(other))


def shortened(text: str, limit: int) -> str:
    """Cut the middle out of a long text."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-(limit // 3) :]}"


def _passages(left: list[str], right: list[str]) -> Iterator[str]:
    passage, count = "", 0
    changes = _changes(left, right)
    following = [*(change[0] for change in changes[1:]), len(left)]
    for (start, end, new_start, new_end), next_start in zip(changes, following, strict=False):
        if not passage:
            opening = max(0, start - _CONTEXT_TOKENS) if not count else start
            passage = ("… " if opening else "") + _joined(left[opening:start])
        passage += _marked(left[start:end], "[-", "-]")
        passage += _marked(right[new_start:new_end], "{+", "+}")
        count += 1
        is_near = next_start - end <= 2 * _CONTEXT_TOKENS
        closing = next_start if is_near else end + _CONTEXT_TOKENS
        passage += _marked(left[end:closing], "", "")
        if not is_near or next_start == len(left) or count == _CHANGES_OF_A_PASSAGE:
            yield " ".join(f"{passage}{' …' if closing < len(left) else ''}".split())
            passage, count = "", 0
    if passage:
        yield " ".join(passage.split())


def _changes(left: list[str], right: list[str]) -> list[tuple[int, int, int, int]]:
    """Ranges of tokens. Changes with one token between them read better as one."""
    words = ([token.lstrip(f" {SEAM}") for token in tokens] for tokens in (left, right))
    changes: list[tuple[int, int, int, int]] = []
    for step in LCSseq.opcodes(*words):
        if step.tag == "equal":
            continue
        start, new_start = step.src_start, step.dest_start
        if changes and start - changes[-1][1] <= 1:
            start, _, new_start, _ = changes.pop()
        changes.append((start, step.src_end, new_start, step.dest_end))
    return changes


def _marked(tokens: list[str], opening: str, closing: str) -> str:
    if not tokens:
        return ""
    return f"{' ' if ' ' in tokens[0] else ''}{opening}{_joined(tokens)}{closing}"


def _joined(tokens: list[str]) -> str:
    return shortened(readable("".join(tokens)), _CHANGE_CHARACTERS)
