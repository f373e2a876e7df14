"""Draws a document in at most 100 columns."""

import io
from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from paribus.reports.document import Block, Paragraph, Table, printable

WIDTH = 100
_STYLES = {"strong": "bold", "quiet": "dim", "better": "bold green", "worse": "bold red"}


def print_document(blocks: Iterable[Block], file: TextIO) -> None:
    console = Console(file=file, highlight=False, force_jupyter=False)
    console.width = min(WIDTH, console.width) if console.is_terminal else WIDTH
    with console.capture() as drawn:
        previous = None
        for block in blocks:
            if previous and not (isinstance(block, Paragraph) and _runs_on(previous, block)):
                console.print()
            _draw(block, console)
            previous = block
    file.write("".join(f"{line.rstrip()}\n" for line in drawn.get().splitlines()))


def as_text(blocks: Iterable[Block]) -> str:
    file = io.StringIO()
    print_document(blocks, file)
    return file.getvalue()


def _runs_on(previous: Block, block: Paragraph) -> bool:
    return isinstance(previous, Paragraph) and previous.tone == block.tone == "quiet"


def _draw(block: Block, console: Console) -> None:
    if isinstance(block, Table):
        if block.title:
            console.print(Text(printable(block.title), style="bold"))
        table = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        table.show_header = any(block.head)
        for at, name in enumerate(block.head):
            is_text = at < block.text_columns
            table.add_column(
                Text(printable(name)), justify="left" if is_text else "right", overflow="fold"
            )
        for row in block.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(table)
    else:
        style = _STYLES.get(block.tone, "") if isinstance(block, Paragraph) else ""
        console.print(Text(printable(block.text), style=style), overflow="fold")
