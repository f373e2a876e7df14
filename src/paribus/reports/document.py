"""A report's content, apart from how it is drawn. Every string is plain text, never markup."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

# Escape sequences could redraw a terminal, and direction overrides reorder what is read.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class Paragraph(Struct, frozen=True):
    text: str
    tone: Literal["plain", "strong", "quiet", "better", "worse"] = "plain"


class Verbatim(Struct, frozen=True):
    """Text whose lines are kept, such as a traceback."""

    text: str


class Table(Struct, frozen=True):
    """The first `text_columns` are aligned left, and the figures after them right."""

    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


Block = Paragraph | Verbatim | Table


def printable(text: str) -> str:
    """Show control characters instead of obeying them."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
