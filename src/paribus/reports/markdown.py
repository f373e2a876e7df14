"""Writes a document as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from paribus.reports.document import Block, Table, Verbatim, printable

# An underscore inside a word is no emphasis, and stays readable unescaped.
_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;", "\n": " "})


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def escaped(text: str) -> str:
    """Text that shows as typed: no emphasis, link, image, HTML or table cell comes of it."""
    text = re.sub(r"(?<=\w):(?=//)", "\0", printable(text))
    text = _MARKUP.sub(r"\\\g<0>", text)
    return text.replace("\0", "\\:").translate(_ENTITIES)


def _block(block: Block) -> str:
    if isinstance(block, Verbatim):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}text\n{printable(block.text)}\n{fence}"
    if isinstance(block, Table):
        rule = ["---" if at < block.text_columns else "---:" for at in range(len(block.head))]
        lines = [_row(block.head), f"| {' | '.join(rule)} |", *map(_row, block.rows)]
        title = f"### {escaped(block.title)}\n\n" if block.title else ""
        return title + "\n".join(lines)
    text = escaped(block.text).strip()
    return text if block.tone in ("plain", "quiet") else f"**{text}**"


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"
