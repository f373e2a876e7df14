"""Replaces runs of routine lines by markers, and keeps examples of each kind."""

import re
from itertools import accumulate
from typing import NamedTuple

from paribus.suites.compaction.governor.protection import Protection
from paribus.suites.compaction.governor.shapes import Shapes
from paribus.suites.compaction.governor.strategies import Strategy
from paribus.suites.compaction.raw_bytes import to_text
from paribus.suites.compaction.tokens import estimate_tokens

_ID_MASK = bytes(ord("x") if byte in b"0abcdef-" else ord(" ") for byte in range(256))
_ID = re.compile(rb"(xxxxxxxx*+)")  # spelled out, since a literal start is searched for faster
_NUMBER = re.compile(rb"0(?:x[0a-f]++|0*+)")
_WORD = re.compile(rb"[a-z\x80-\xff]{3}|%")
_BAR = re.compile(rb"(?:\xe2[\x94-\x96].|[#=>.])[\x80-\xbf\xe2#=>. -]*+")
_DATA_STARTS, _CODE_ENDS = tuple(bytes([mark]) for mark in b"\"'{}]"), (b";", b"{")
_OMITTED_RUN = re.compile(rb"\0+")
_MARKER_TOKENS = 6
_ENOUGH_TO_COUNT = 256


class Folded(NamedTuple):
    """`only_repeats` says that the text could be rebuilt from its markers alone."""

    data: bytes
    only_repeats: bool


def fold(lines: list[bytes], shapes: Shapes, strategy: Strategy) -> Folded:
    routine = strategy.families_of(shapes.distinct)
    protection = Protection(lines, shapes, routine)
    kinds = list(map(_kinds(shapes, routine).__getitem__, shapes.of_line))
    places = range(len(lines))
    first = dict(zip(reversed(kinds), reversed(places), strict=True))
    last = dict(zip(kinds, places, strict=True))
    for kind, at in first.items():
        protection.keep[at] = 1
        if last[kind] != at:
            protection.keep_once(last[kind])
    if None in first:
        for at in places:
            if kinds[at] is None:
                protection.keep[at] = 1
    return _with_markers(lines, protection.keep)


def _kinds(shapes: Shapes, routine: list[str | None]) -> list[str | bytes | None]:
    """For each shape, its family or else its template. None is for data, which is never folded."""
    others = [shape for shape, family in zip(shapes.distinct, routine, strict=True) if not family]
    templates = _without_long_ids(b"\n".join(others)).split(b"\n")
    kind_of = {template: _template_kind(template) for template in set(templates)}
    template_kinds = map(kind_of.__getitem__, templates)
    return [family or next(template_kinds) for family in routine]


def _without_long_ids(text: bytes) -> bytes:
    """Hashes and UUIDs make every shape differ, so they are blanked in bulk before all else."""
    text = text.replace(b"0000-00-00", b"0")  # the commonest match by far
    edges = [0, *accumulate(map(len, _ID.split(text.translate(_ID_MASK))))]
    return b"0".join([text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)])


def _template_kind(template: bytes) -> bytes | None:
    stripped = template.strip()
    if stripped.startswith(_DATA_STARTS) or stripped.endswith(_CODE_ENDS):
        return None
    if b"0" in template and not _WORD.search(template):
        return None
    if b"%" in stripped:  # a progress bar grows from line to line
        stripped = _BAR.sub(b"", stripped)
    return b" ".join(
        _NUMBER.sub(b"0", stripped).split()
    )  # columns are padded to their numbers' widths


def _with_markers(lines: list[bytes], keep: bytearray) -> Folded:
    parts: list[bytes] = []
    only_repeats, done = True, 0
    for run in _OMITTED_RUN.finditer(keep):
        start, end = run.span()
        omitted = lines[start:end]
        count = len(omitted)
        is_repeat = omitted.count(lines[start - 1]) == count
        noun = b"repeat" if is_repeat else b"routine line"
        marker = b"[%d %s%s omitted]\n" % (count, noun, b"s" * (count > 1))
        if _is_worth_a_marker(omitted, marker):
            parts += lines[done:start]
            parts.append(marker)
            only_repeats, done = only_repeats and is_repeat, end
    parts += lines[done:]
    return Folded(b"".join(parts), only_repeats)


def _is_worth_a_marker(omitted: list[bytes], marker: bytes) -> bool:
    """Each fold saves both bytes and tokens, so the result as a whole does too."""
    text = b"".join(omitted)
    if len(text) <= len(marker):
        return False
    start = text[:_ENOUGH_TO_COUNT]
    if start.isascii() and len(start.split(maxsplit=_MARKER_TOKENS)) > _MARKER_TOKENS:
        return True
    return estimate_tokens(to_text(text)) > _MARKER_TOKENS
